import * as Flags from "@oclif/core/flags";
import { LinkCommand } from "../cli/command.ts";
import { type Config, readConfig } from "../link/base/config.ts";
import { printable } from "../link/base/text.ts";

export default class Status extends LinkCommand {
  static override summary = "Show who is connected right now.";
  static override description =
    "Asks the hub, without joining the link. A ? means unknown, which is not idle. " +
    "Exits 2 if no hub answers, and 1 if the answer cannot be read.";
  static override examples = [
    { description: "Keep the whole team on one screen", command: "<%= config.bin %> status --watch" },
    { description: "The hub's answer, for a script", command: "<%= config.bin %> status --json" },
  ];
  static override flags = {
    watch: Flags.boolean({ char: "w", summary: "Stay, and show each change. With --json, a line for each." }),
  };

  async run(): Promise<void> {
    const { flags } = await this.parse(Status);
    const config = readConfig(process.env);
    if (!flags.watch) return this.report(config);
    const { watchStatus } = await import("../cli/status-watch.ts");
    await watchStatus(config, this.jsonEnabled());
  }

  private async report(config: Config): Promise<void> {
    const { fetchStatus } = await import("../link/net/status.ts");
    const { body, status, stranger } = await fetchStatus(config);
    if (this.jsonEnabled()) process.stdout.write(process.stdout.isTTY ? `${printable(body)}\n` : body);
    else {
      const { renderStatus } = await import("../cli/status-table.ts");
      this.log(renderStatus(status.terminals).join("\n"));
    }
    if (stranger) this.note(stranger.message);
  }
}
