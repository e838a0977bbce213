import { LinkCommand } from "../cli/command.ts";
import { readConfig } from "../link/config.ts";
import { LOOPBACK } from "../link/net/handshake.ts";
import { runHub } from "../link/net/standalone.ts";

export default class Hub extends LinkCommand {
  static override enableJsonFlag = false;
  static override summary = "Run a hub that belongs to no terminal.";
  static override description =
    "It takes over from a terminal that hosts the hub, and runs until Ctrl+C. A terminal then takes over again.";

  async run(): Promise<void> {
    await this.parse(Hub);
    const config = readConfig(process.env);
    const stop = new AbortController();
    for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => stop.abort());
    await runHub(config, stop.signal, () => this.log(`Hub listening on ${LOOPBACK}:${config.port}.`));
  }
}
