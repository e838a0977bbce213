import { setTimeout as sleep } from "node:timers/promises";
import { LinkCommand } from "../cli/command.ts";
import { request } from "../cli/guest.ts";
import { readRecord, type TeamRecord } from "../cli/team/record.ts";
import { membersOnline } from "../cli/team/running.ts";
import { type Pane, TmuxSession, windowOf } from "../cli/team/tmux.ts";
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
    // This may run in one of the windows that it closes.
    process.on("SIGHUP", () => {});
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
  const online = async (): Promise<string[]> => (await membersOnline(config, record)).ours;
  const dismiss = async (): Promise<unknown> =>
    names[0] && request((guest) => guest.submit({ type: "dismiss", id: guest.newId(), to: names }), names[0]);

  const isQuitting = ([name, { isDead }]: [string, Pane]): boolean =>
    !isDead && running.map(windowOf).includes(name);

  // It ends their tasks before they quit, or a pool would pass the item of one on to the next.
  await dismiss().catch((error: unknown) => {
    session.close(panes.values());
    throw error;
  });
  let quitting = [...panes].filter(isQuitting);
  for (const deadline = Date.now() + TIMES.grace; Date.now() < deadline; await sleep(POLL_MS)) {
    quitting = [...session.panes()].filter(isQuitting);
    if (quitting.length === 0 && (await online()).length === 0) break;
  }
  for (const [, { pid }] of quitting) kill(pid);
  session.close(session.panes().values());
  // One of them may have asked something meanwhile.
  await dismiss();

  const left = await online();
  if (left.length > 0)
    throw new LinkError("timeout", `${left.join(", ")} did not quit, and may be frozen. Close each by hand.`);
  return names.filter((name) => running.includes(name) || panes.get(windowOf(name))?.isDead === false).sort();
}

/** A frozen program would outlive its window. */
function kill(pid: number): void {
  try {
    process.kill(-pid, "SIGKILL");
  } catch {
    // It has just ended.
  }
}
