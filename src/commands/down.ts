import { setTimeout as sleep } from "node:timers/promises";
import { LinkCommand } from "../cli/command.ts";
import { asGuest } from "../cli/guest.ts";
import { readRecord, type TeamRecord } from "../cli/team/record.ts";
import { membersOnline } from "../cli/team/running.ts";
import { type Pane, TmuxSession, windowOf } from "../cli/team/tmux.ts";
import { within } from "../link/base/clock.ts";
import { type Config, readConfig } from "../link/base/config.ts";
import { LinkError } from "../link/base/errors.ts";
import { TIMES } from "../link/base/limits.ts";

const POLL_MS = 50;

export default class Down extends LinkCommand {
  static override summary = "End this project's team, and its open tasks.";
  static override description = "Sessions, worktrees and waiting messages stay, and `up` brings all back.";
  static override examples = ["<%= config.bin %> down"];

  async run(): Promise<{ ended: string[] }> {
    await this.parse(Down);
    const config = readConfig(process.env);
    const record = readRecord(config);
    const ended = record ? await takeDown(config, record) : [];
    this.log(ended.length > 0 ? `Ended ${ended.join(", ")}` : "This project has no team running.");
    return { ended };
  }
}

/** Returns the members that were running. */
async function takeDown(config: Config, record: TeamRecord): Promise<string[]> {
  const session = new TmuxSession(config, record);
  const panes = session.panes();
  const { ours: running, others } = await membersOnline(config, record);
  const names = [...new Set([...running, ...Object.keys(record.members)])].filter(
    (name) => !others.includes(name),
  );
  const wasRunning = (name: string): boolean =>
    running.includes(name) || panes.get(windowOf(name))?.isDead === false;
  const quitting = (): Pane[] => {
    const now = session.panes();
    return running.flatMap((name) => now.get(windowOf(name)) ?? []).filter(({ isDead }) => !isDead);
  };
  try {
    const left = names.length > 0 ? await dismiss(names, () => quitting().length === 0) : [];
    for (const { pid } of quitting()) kill(pid);
    const outside = left.filter((name) => !panes.has(windowOf(name)));
    if (outside.length > 0)
      throw new LinkError(
        "timeout",
        `${outside.join(", ")} did not quit, and may be frozen. Close each by hand.`,
      );
  } finally {
    session.close(session.panes().values());
  }
  return names.filter(wasRunning).sort();
}

/**
 * Ends their tasks and has them quit, again and again: one may be between two hubs, or ask something as it goes.
 * Returns those that are still there when the time is up.
 */
function dismiss(to: string[], areWindowsClosed: () => boolean): Promise<string[]> {
  return asGuest({ target: to[0] ?? "" }, async (guest, signal) => {
    let left = to;
    for (
      const deadline = Date.now() + TIMES.grace;
      Date.now() < deadline && !signal.aborted;
      await sleep(POLL_MS)
    ) {
      const { routes } = guest.submit({ type: "dismiss", id: guest.newId(), to });
      const ruling = await within(guest.clock, TIMES.stall, routes, signal);
      left = ruling?.filter(({ cause }) => cause !== "offline").map((route) => route.to) ?? left;
      if (left.length === 0 && areWindowsClosed()) break;
    }
    return left;
  });
}

/** A frozen program would outlive its window. */
function kill(pid: number): void {
  try {
    process.kill(-pid, "SIGKILL");
  } catch {
    // It has just ended.
  }
}
