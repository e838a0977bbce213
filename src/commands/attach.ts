import * as Args from "@oclif/core/args";
import { LinkCommand } from "../cli/command.ts";
import { attachTo } from "../cli/team/attach.ts";
import { addressIn, readRecord } from "../cli/team/record.ts";
import { TmuxSession, windowOf } from "../cli/team/tmux.ts";
import { readConfig } from "../link/base/config.ts";
import { LinkError } from "../link/base/errors.ts";

export default class Attach extends LinkCommand {
  static override enableJsonFlag = false;
  static override summary = "Show this project's team, with a window for its live task tree.";
  static override description =
    "It is a tmux session: Ctrl+B and then w lists its windows, and Ctrl+B and then d leaves it running.";
  static override examples = [
    { description: "Go to the lead's window", command: "<%= config.bin %> attach lead" },
  ];
  static override args = { name: Args.string({ description: "The member to show.", ignoreStdin: true }) };

  async run(): Promise<void> {
    const { args } = await this.parse(Attach);
    const config = readConfig(process.env);
    const team = readRecord(config);
    const session = team && new TmuxSession(config, team);
    const panes = session?.panes();
    if (!team || !session || !panes?.size)
      throw new LinkError("not_found", "This project has no team in tmux. Start it with: pi-link up");
    const pane = panes.get(windowOf(addressIn(team, args.name ?? "") ?? ""));
    if (args.name !== undefined && !pane) {
      const names = Object.keys(team.members)
        .map(windowOf)
        .filter((name) => panes.has(name));
      throw new LinkError("not_found", `"${args.name}" has no window. These have: ${names.join(", ")}`);
    }
    await attachTo(config, session, pane);
  }
}
