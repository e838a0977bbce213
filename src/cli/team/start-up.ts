import { once } from "node:events";
import { systemClock, within } from "../../link/base/clock.ts";
import type { Config } from "../../link/base/config.ts";
import { faultOf } from "../../link/client/client.ts";
import { openWatcher } from "../../link/net/open.ts";
import type { Peer } from "../../link/protocol/values.ts";
import type { TeamMember } from "./file.ts";
import type { Pane, TmuxSession } from "./tmux.ts";

/** tmux does not tell us of a death. */
const POLL_MS = 500;
/** A dialog that comes before our code has loaded shows only as a screen that stays the same. */
const STILL_MS = 6000;
const LAST_LINES = 12;

export type Arrival = { member: TeamMember } & ({ peer: Peer } | { cause: string; lines: string[] });

/** Yields each member as it joins the link, dies, or turns out to wait. */
export async function* watchStartUp(
  config: Config,
  session: TmuxSession,
  members: readonly TeamMember[],
  seconds: number,
): AsyncGenerator<Arrival> {
  const client = openWatcher(config);
  const pending = new Set(members);
  const start = Date.now();
  let [panes, polled] = [session.panes(), start];
  let [screens, changed] = ["", start];

  const causeOf = (pane: Pane | undefined, peer: Peer | undefined): string | undefined => {
    if (!pane || pane.isDead) return "It ended before it joined.";
    if (peer?.status === "waiting") return "It waits at a dialog.";
    if (client.state.is === "blocked") return faultOf(client.state)?.message;
    if (Date.now() - start > seconds * 1000) return `It has not joined in ${seconds} s.`;
    const isStill = Date.now() - changed > STILL_MS && session.capture(pane).length > 0;
    return isStill ? "It has not joined, and seems to wait at a dialog." : undefined;
  };

  try {
    while (pending.size > 0) {
      await within(systemClock, POLL_MS, once(client, "roster"));
      if (Date.now() - polled >= POLL_MS) {
        [panes, polled] = [session.panes(), Date.now()];
        // On a busy machine, one that draws nothing may only be waiting for the others.
        const shown = [...pending]
          .flatMap(({ name }) => panes.get(name) ?? [])
          .map((pane) => session.capture(pane));
        if (JSON.stringify(shown) !== screens) [screens, changed] = [JSON.stringify(shown), Date.now()];
      }
      for (const member of pending) {
        const [pane, peer] = [panes.get(member.name), client.roster.get(member.address)];
        const cause = peer && peer.status !== "waiting" ? undefined : causeOf(pane, peer);
        if (cause) yield { member, cause, lines: pane ? session.capture(pane).slice(-LAST_LINES) : [] };
        else if (peer) yield { member, peer };
        if (cause || peer) pending.delete(member);
      }
    }
  } finally {
    await client.close();
  }
}
