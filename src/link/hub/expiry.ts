import type { Cancel } from "../base/clock.ts";
import { TIMES } from "../base/limits.ts";
import type { Mailbox } from "../store/mailboxes.ts";
import type { Queued } from "../store/messages.ts";
import type { Store } from "../store/store.ts";
import type { Deadlines } from "./deadlines.ts";
import type { Directory } from "./directory.ts";
import type { GroupCommit } from "./group-commit.ts";
import type { Messages } from "./messages.ts";
import { AWAITING_REMOTE_ACK, OUTBOUND, type Queues } from "./queues.ts";
import type { Runs } from "./runs.ts";
import type { Tasks } from "./tasks.ts";

/** The first sweep waits until the terminals of the last hub are back and talking. */
const FIRST_SWEEP_MS = 1000;
const ASKER_LEFT = { outcome: "cancelled", text: "Its asker has left." } as const;

interface Dependencies {
  store: Store;
  commits: GroupCommit;
  directory: Directory;
  queues: Queues;
  messages: Messages;
  tasks: Tasks;
  runs: Runs;
  deadlines: Deadlines;
  shrink(): void;
}

/** Ends what has waited too long, so that nothing waits forever and nothing vanishes unreported. */
export class Expiry {
  private readonly deps: Dependencies;
  private cancelPrune: Cancel | undefined;

  constructor(deps: Dependencies) {
    this.deps = deps;
  }

  start(): void {
    const { store, directory, deadlines, commits } = this.deps;
    for (const box of store.mailboxes.expected()) directory.expect(box);
    deadlines.check();
    commits.after(FIRST_SWEEP_MS, () => this.sweep());
  }

  absent(box: Mailbox): void {
    this.deps.tasks.abandon(box.id);
    if (box.kind !== "chosen" && !box.machine && !this.deps.directory.isReserved(box)) this.close(box);
  }

  /** Removes a mailbox to which nobody can return. */
  close(box: Mailbox): void {
    const { store, tasks, directory, queues } = this.deps;
    tasks.abandon(box.id);
    for (const { id } of store.tasks.openAskedBy(box.id)) tasks.end(id, ASKER_LEFT);
    this.giveUp(store.messages.expiring(box.id, Number.MAX_SAFE_INTEGER), "it left the link");
    queues.detach(box.id);
    directory.delete(box);
  }

  expire(queue: number): void {
    const reason =
      queue === AWAITING_REMOTE_ACK || queue === OUTBOUND
        ? "its machine did not confirm delivery within 24 hours"
        : "it did not take its mail within 24 hours";
    this.giveUp(this.deps.store.messages.expiring(queue, this.deps.commits.now()), reason);
  }

  /** Reports messages that will never be delivered: an ask fails its task, and all else gets a notice. */
  giveUp(entries: readonly Queued[], reason: string): void {
    const { store, messages, tasks, runs } = this.deps;
    if (entries.length === 0) return;
    messages.settle(entries, "expired", reason);
    for (const { id, task: subject } of entries) {
      const task = subject === null ? undefined : store.tasks.get(subject);
      if (task?.id === id)
        tasks.end(id, { outcome: "failed", text: `The ask was not delivered: ${reason}.` });
      else if (task) runs.remindIfStranded(task);
    }
    messages.sendNotices(
      entries.filter(({ id, task }) => id !== task),
      reason,
    );
  }

  /** Under heavy traffic, the history would outgrow its limit between two sweeps. */
  pruneIfGrown(): void {
    if (this.deps.store.messages.hasGrown) this.prune();
  }

  private sweep(): void {
    const { store, directory, deadlines, commits } = this.deps;
    const now = commits.now();
    store.mailboxes.touch([...directory.online.keys()], now);
    // Timers stand still while the machine sleeps.
    deadlines.check();
    for (const queue of store.messages.boxesExpiring(now)) this.expire(queue);
    // A name outlives its last mail by a day, in which the notices about what it sent can reach it.
    for (const box of store.mailboxes.abandoned(now - 2 * TIMES.mail)) {
      const owned = directory.online.has(box.id) || directory.isExpected(box) || directory.isReserved(box);
      if (!owned) this.close(box);
    }
    store.tasks.prune(now - TIMES.history);
    store.pools.prune();
    this.prune();
    commits.between(this.deps.shrink);
    commits.after(TIMES.sweep, () => this.sweep());
  }

  private prune(): void {
    const { store, commits } = this.deps;
    this.cancelPrune?.();
    const hasMore = store.messages.prune(commits.now() - TIMES.history);
    this.cancelPrune = hasMore ? commits.after(1, () => this.prune()) : undefined;
  }
}
