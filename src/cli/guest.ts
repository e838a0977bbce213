import * as Args from "@oclif/core/args";
import * as Flags from "@oclif/core/flags";
import { within } from "../link/base/clock.ts";
import { readConfig } from "../link/base/config.ts";
import { LinkError } from "../link/base/errors.ts";
import { TIMES } from "../link/base/limits.ts";
import { checkName, groupOf, inGroup } from "../link/base/names.ts";
import { cut } from "../link/base/text.ts";
import { faultOf } from "../link/client/client.ts";
import type { Member, Pending } from "../link/client/member.ts";
import { resolveName } from "../link/client/resolve.ts";
import { newIdentity, openMember } from "../link/net/open.ts";
import type { Route } from "../link/protocol/values.ts";
import { interruptible } from "./interrupt.ts";
import { waitFor } from "./waiting.ts";

/** How long a hub may take to store a message, unless `--timeout` says otherwise. */
export const CONFIRM_SECONDS = 10;

export const textArg = Args.string({
  description: "The message. A - among the words stands for stdin.",
  multiple: true,
  ignoreStdin: true,
});

export const askArg = Args.string({
  description: "The ask's id, from `pi-link tasks`.",
  required: true,
  ignoreStdin: true,
});

export const asFlag = Flags.string({ helpValue: "NAME", summary: "The sender's name, instead of cli." });

/**
 * Runs `work` as a guest in the group of `target`. A guest is on no roster, hosts a hub if there is none,
 * and takes its open asks with it when it leaves, which it does even on Ctrl+C.
 */
export function asGuest<T>(
  { as = "cli", target }: { as?: string; target: string },
  work: (guest: Member, signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const own = checkName(as);
  const nameFor = (address: string): string => inGroup(own, groupOf(address));
  const identity = newIdentity("guest", nameFor(target.replace(/^@/, "")), process.cwd());
  return interruptible(async (signal) => {
    const guest = openMember(readConfig(process.env), { identity });
    try {
      // `@x` may be a mention of `x`, or a member's exact name in the group `x`. Only the hub can tell.
      if (target.startsWith("@")) {
        const found = await within(guest.clock, TIMES.stall, resolveName(guest.client, target), signal);
        if (found && nameFor(found) !== identity.name) guest.rename(nameFor(found));
      }
      return await work(guest, signal);
    } finally {
      await guest.close("leave");
    }
  });
}

/** The session of the agent in whose tool this command runs. Pi and Codex each set a variable. */
export function enclosingSession(): string | undefined {
  const { PI_SESSION_ID, CODEX_THREAD_ID } = process.env;
  return cut(PI_SESSION_ID ?? CODEX_THREAD_ID ?? "", 200) || undefined;
}

/** Makes one request that names no member, and returns the hub's ruling. */
export function request(make: (guest: Member) => Pending): Promise<Route[]> {
  return asGuest({ target: "" }, async (guest, signal) => {
    const progress = (): string => faultOf(guest.client.state)?.message ?? "Waiting for the hub";
    const routes = await waitFor(make(guest).routes, { seconds: CONFIRM_SECONDS, signal, progress });
    if (!routes) throw unconfirmed(guest, "hub");
    return routes;
  });
}

export function unconfirmed({ client }: Member, to: string): LinkError {
  const cure = faultOf(client.state)?.message ?? "Run `pi-link doctor`.";
  return new LinkError(
    "timeout",
    `The message to "${to}" is unconfirmed: the hub is not responding, and may or may not deliver it. ` +
      `${cure} Look at \`pi-link log\` before you send it again.`,
  );
}
