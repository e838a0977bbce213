import * as Args from "@oclif/core/args";
import { LinkCommand } from "../cli/command.ts";
import { attachTo } from "../cli/team/attach.ts";
import { requireMember } from "../cli/team/file.ts";
import { currentTeam } from "../cli/team/record.ts";
import { TmuxSession } from "../cli/team/tmux.ts";
import { readConfig } from "../link/base/config.ts";
import { LinkError } from "../link/base/errors.ts";

export default class Attach extends LinkCommand {
  static override enableJsonFlag = false;
  static override summary = "Show this project's team, with a window for its live task tree.";
  static override description =
    "It is a tmux session: Ctrl+B and then W lists its windows, and Ctrl+B and then D leaves it running.";
  static override examples = [
    { description: "Go to the lead's window", command: "<%= config.bin %> attach lead" },
  ];
  static override args = { name: Args.string({ description: "The member to show.", ignoreStdin: true }) };

  async run(): Promise<void> {
    const { args } = await this.parse(Attach);
    const config = readConfig(process.env);
    const team = await currentTeam(config);
    const session = team && new TmuxSession(config, team);
    const panes = session?.panes();
    if (!team || !session || !panes?.size)
      throw new LinkError("not_found", "This project has no team in tmux. Start it with: pi-link up");
    const name = args.name === undefined ? undefined : requireMember(team, args.name).name;
    if (name !== undefined && !panes.has(name))
      throw new LinkError("not_found", `"${name}" has no window. Start it with: pi-link up ${name}`);
    await attachTo(config, session, panes.get(name ?? ""));
  }
}
