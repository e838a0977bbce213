import * as Args from "@oclif/core/args";
import * as Flags from "@oclif/core/flags";
import { addressesOf } from "../cli/address.ts";
import { LinkCommand } from "../cli/command.ts";
import { describeWait, timeoutFlag, waitFor } from "../cli/waiting.ts";
import { readConfig } from "../link/base/config.ts";
import { LinkError } from "../link/base/errors.ts";
import type { Client } from "../link/client/client.ts";
import { resolveName } from "../link/client/resolve.ts";
import { openWatcher } from "../link/net/open.ts";
import { projectOf } from "../link/net/project.ts";
import { type TerminalStatus, terminalStatus } from "../link/protocol/status.ts";
import type { Peer } from "../link/protocol/values.ts";

export default class Wait extends LinkCommand {
  static override summary = "Wait until terminals are online, or idle.";
  static override description = "Prints nothing, and does not join the link. It waits for a hub too.";
  static override usage = "wait NAME... [--idle] [--timeout SECONDS] [--json]";
  static override examples = [
    {
      description: "Until both have started",
      command: "<%= config.bin %> wait builder reviewer --timeout 30",
    },
    { description: "Until its work is done", command: "<%= config.bin %> wait builder --idle && npm test" },
  ];
  static override args = {
    names: Args.string({
      description: "The terminals to wait for.",
      multiple: true,
      required: true,
      ignoreStdin: true,
    }),
  };
  static override flags = {
    idle: Flags.boolean({ summary: "Until all are idle with no mail waiting. Exits 1 if a run has failed." }),
    timeout: timeoutFlag({ summary: "Exit 3 after this long." }),
  };

  async run(): Promise<{ terminals: TerminalStatus[] }> {
    const { args, flags } = await this.parse(Wait);
    const { idle, timeout: seconds } = flags;
    const names = addressesOf(args.names);
    const client = openWatcher(readConfig(process.env));
    const isReady = (peer?: Peer): peer is Peer => peer !== undefined && (!idle || isAtRest(peer));
    let late = names;
    const progress = (): string => describeWait(client, late);
    const allReady = async (): Promise<Peer[]> => {
      const project = projectOf(process.cwd());
      for (;;) {
        const changed = nextChange(client);
        const found = await Promise.all(
          names.map(async (name) => (await resolveName(client, name, project)) ?? name),
        );
        late = found.filter((name) => !isReady(client.roster.get(name)));
        if (late.length === 0) return found.map((name) => client.roster.get(name) as Peer);
        await changed;
      }
    };
    try {
      const peers = await waitFor(allReady(), { seconds, progress });
      if (!peers) throw new LinkError("timeout", `Timed out after ${seconds}s. ${progress()}`);
      const failed = idle && peers.find(({ status }) => status === "error");
      if (failed)
        throw new LinkError("failed", `The last run of "${failed.name}" failed. Its terminal shows why.`);
      return { terminals: peers.map((peer) => terminalStatus(peer, Date.now())) };
    } finally {
      await client.close();
    }
  }
}

/** A terminal whose run has failed would never turn idle by itself. */
function isAtRest({ status, waiting }: Peer): boolean {
  return (status === "idle" || status === "error") && !waiting;
}

function nextChange(client: Client): Promise<void> {
  return new Promise((resolve) => {
    const changed = (): void => {
      client.off("state", changed).off("roster", changed);
      resolve();
    };
    client.on("state", changed).on("roster", changed);
  });
}
