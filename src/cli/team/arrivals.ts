import { spawnSync } from "node:child_process";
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
export async function* watchArrivals(
  config: Config,
  session: TmuxSession,
  members: readonly TeamMember[],
  seconds: number,
): AsyncGenerator<Arrival> {
  const client = openWatcher(config);
  const pending = new Set(members);
  const start = Date.now();
  let [panes, polled] = [session.panes(), start];
  let [screens, looked, changed] = ["", start, start];

  const causeOf = (
    { name }: TeamMember,
    pane: Pane | undefined,
    peer: Peer | undefined,
  ): string | undefined => {
    if (!pane || pane.isDead) return "It ended before it joined.";
    if (peer?.status === "waiting") return `It waits at a dialog. See: pi-link attach ${name}`;
    if (client.state.is === "blocked") return faultOf(client.state)?.message;
    if (Date.now() - start > seconds * 1000) return `It has not joined in ${seconds} s.`;
    const isStill = looked - changed >= STILL_MS && session.capture(pane).length > 0;
    return isStill
      ? `It is not on the link by that name, and may wait at a dialog. See: pi-link attach ${name}`
      : undefined;
  };

  try {
    while (pending.size > 0) {
      await within(systemClock, POLL_MS, once(client, "roster"));
      if (Date.now() - polled >= POLL_MS) [panes, polled] = [session.panes(), Date.now()];
      if (Date.now() - looked >= STILL_MS / 3) {
        const waiting = [...pending].flatMap(({ name }) => panes.get(name) ?? []);
        const shown = JSON.stringify(waiting.map((pane) => session.capture(pane)));
        looked = Date.now();
        if (shown !== screens || isAnyBusy(waiting)) [screens, changed] = [shown, looked];
      }
      for (const member of pending) {
        const [pane, peer] = [panes.get(member.name), client.roster.get(member.address)];
        const cause = peer && peer.status !== "waiting" ? undefined : causeOf(member, pane, peer);
        if (cause) yield { member, cause, lines: pane ? session.capture(pane).slice(-LAST_LINES) : [] };
        else if (peer) yield { member, peer };
        if (cause || peer) pending.delete(member);
      }
    }
  } finally {
    await client.close();
  }
}

/** One that draws nothing may be compiling, or waiting for a core or for the disk. */
function isAnyBusy(panes: readonly Pane[]): boolean {
  const { stdout } = spawnSync("ps", ["-o", "stat=", "-p", panes.map(({ pid }) => pid).join()], {
    encoding: "utf8",
  });
  return /^\s*[RDU]/m.test(stdout ?? "");
}
