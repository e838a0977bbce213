import * as Args from "@oclif/core/args";
import * as Flags from "@oclif/core/flags";
import { readConfig } from "../link/base/config.ts";
import { LinkError } from "../link/base/errors.ts";
import { groupOf } from "../link/base/names.ts";
import { printableLine } from "../link/base/text.ts";
import { control } from "../link/client/control.ts";
import { fetchStatus } from "../link/net/status.ts";
import type { Action } from "../link/protocol/frames.ts";
import { type TerminalStatus, terminalStatus } from "../link/protocol/status.ts";
import { isControllable } from "../link/protocol/values.ts";
import { addressesOf } from "./address.ts";
import { LinkCommand } from "./command.ts";
import { asGuest } from "./guest.ts";

const DONE: Record<Action, string> = { stop: "Stopped", resume: "Resumed" };

/** What `stop` and `resume` share. */
export abstract class ControlCommand extends LinkCommand {
  static override args = {
    names: Args.string({ description: "The terminals.", multiple: true, ignoreStdin: true }),
  };
  static override flags = { all: Flags.boolean({ summary: "Every agent on the link, in all groups." }) };

  protected abstract readonly action: Action;

  /** One that fails keeps no other from being done. */
  async run(): Promise<{ terminals: TerminalStatus[] }> {
    const { args, flags } = await this.parse({
      args: ControlCommand.args,
      flags: ControlCommand.flags,
      enableJsonFlag: true,
    });
    const { action } = this;
    const given = addressesOf(args.names ?? []);
    if (given.length > 0 === Boolean(flags.all)) {
      throw new LinkError("usage", `Give either names or --all, as in: pi-link ${action} builder`);
    }
    const groups = Map.groupBy(flags.all ? await allAgents() : given, groupOf).values();
    const results = await Promise.all(
      [...groups].map((names) =>
        asGuest({ target: names[0] ?? "" }, (guest) =>
          Promise.allSettled(names.map((name) => control(guest, action, name))),
        ),
      ),
    );
    const peers = results.flat().flatMap((result) => (result.status === "fulfilled" ? [result.value] : []));
    const [failure, ...others] = results.flat().filter((result) => result.status === "rejected");
    for (const { name, paused } of peers) {
      const still = action === "resume" && paused ? `, but it is still paused: ${paused}` : "";
      this.log(printableLine(`${DONE[action]} "${name}"${still}`));
    }
    for (const { reason } of others) this.note(reason.message);
    if (failure) throw failure.reason;
    return { terminals: peers.map((peer) => terminalStatus(peer, Date.now())) };
  }
}

async function allAgents(): Promise<string[]> {
  const { status, stranger } = await fetchStatus(readConfig(process.env));
  if (stranger) throw stranger;
  return status.terminals.filter(isControllable).map(({ name }) => name);
}
