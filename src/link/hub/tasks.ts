import type { Log } from "../base/log.ts";
import { isResult, isStop } from "../protocol/messages.ts";
import type { Mailbox } from "../store/mailboxes.ts";
import type { Store } from "../store/store.ts";
import type { NewTask, Task } from "../store/tasks.ts";
import type { Directory } from "./directory.ts";
import type { Messages } from "./messages.ts";
import type { Outcomes } from "./outcomes.ts";
import type { Queues } from "./queues.ts";
import { type Ending, type TaskEvent, TRANSITIONS } from "./task-states.ts";

const LEFT: Ending = { outcome: "gone", text: "It left before it answered." };

interface Dependencies {
  store: Store;
  directory: Directory;
  queues: Queues;
  messages: Messages;
  outcomes: Outcomes;
  now(): number;
  log: Log;
}

interface TaskEvents {
  /** For the first time. */
  claimed(task: Task): void;
  ended(task: Task, ending: Ending): void;
}

/** The only writer of a task's state. Each task ends exactly once, and both sides are told. */
export class Tasks {
  private readonly deps: Dependencies;
  private readonly events: TaskEvents;

  constructor(deps: Dependencies, events: TaskEvents) {
    this.deps = deps;
    this.events = events;
  }

  create(task: NewTask): void {
    this.deps.store.tasks.add(task);
    this.deps.log("task", { task: task.id, to: "queued" });
    this.showChange(task);
  }

  /** Saves the task in its next state. The caller checks that the event is possible. */
  transition(task: Task, event: TaskEvent, changes: Partial<Task> = {}): void {
    const state = TRANSITIONS[task.state][event];
    if (!state) throw new Error(`The task ${task.id} is ${task.state}, and cannot ${event}`);
    this.deps.log("task", { task: task.id, from: task.state, to: state, cause: changes.outcome ?? event });
    const isFirstClaim = event === "claim" && task.started === null;
    if (isFirstClaim) task.started = this.deps.now();
    this.deps.store.tasks.save(Object.assign(task, changes, { state }));
    this.deps.directory.changed(task.holder);
    if (isFirstClaim) this.events.claimed(task);
  }

  /** Does nothing to a task that has ended, as one may in the course of ending another. */
  end(id: string, ending: Ending): void {
    const { store, outcomes, now } = this.deps;
    const task = store.tasks.get(id);
    if (!task || task.state === "ended") return;
    const wasClaimed = task.state !== "queued";
    this.transition(task, "end", { outcome: ending.outcome, ended: now() });
    this.takeBackMessages(task, wasClaimed || (ending.sent !== undefined && ending.outcome === "answered"));
    this.tellHolder(task, ending, wasClaimed);
    // The outcome of an attempt is for its pool to pass on.
    if (!ending.isRecall && !task.pool) store.tasks.save({ ...task, answer: outcomes.send(task, ending) });
    this.showChange(task);
    // Only a result is progress. Asking someone who is gone, again and again, must not keep a task open.
    if (task.parent !== null && isResult(ending.outcome)) store.tasks.resetReminders(task.parent);
    for (const child of isStop(ending.outcome) ? store.tasks.openChildren(id) : []) {
      this.end(child.id, {
        outcome: "cancelled",
        text: "The task that asked was stopped.",
        spares: ending.spares,
      });
    }
    this.events.ended(task, ending);
  }

  /** Ends what a mailbox holds, as its owner is not coming back to it. */
  abandon(box: number): void {
    for (const { id } of this.deps.store.tasks.openHeldBy(box)) this.end(id, LEFT);
  }

  /** Whoever takes over a name gets its asks, and the tasks that it had not begun. Nobody may end up holding a task of its own ask. */
  transferTasks(from: number, to: number): void {
    const { tasks } = this.deps.store;
    // A reply names only the ask, so nobody may hold two of its tasks.
    const isShared = (ask: string): boolean => tasks.of(ask).some(({ holder }) => holder === to);
    for (const { id, ask, asker, holder, state } of [...tasks.openHeldBy(from), ...tasks.openHeldBy(to)]) {
      if (asker === from || asker === to)
        this.end(id, { outcome: "gone", text: "Its name and its asker's became one." });
      else if (holder === from && (state !== "queued" || isShared(ask))) this.end(id, LEFT);
    }
    tasks.transfer(from, to);
  }

  /** Makes those who deal with this mailbox show its new name. */
  renamed(box: number): void {
    const { tasks } = this.deps.store;
    for (const task of [...tasks.openHeldBy(box), ...tasks.openAskedBy(box)]) this.showChange(task);
  }

  private takeBackMessages({ id }: Task, wasRead: boolean): void {
    const { store, messages } = this.deps;
    messages.settle(store.messages.queued([id]), wasRead ? "delivered" : "withdrawn");
    messages.settle(store.messages.reminders(id), "withdrawn");
  }

  private tellHolder(task: Task, ending: Ending, wasClaimed: boolean): void {
    const { directory, queues, messages } = this.deps;
    const { outcome, sent, spares } = ending;
    const holder = directory.box(task.holder);
    if (!holder) return;
    const spared = (spares !== undefined && spares === task.session) || undefined;
    if (!holder.machine) queues.tell(holder.id, { type: "task_ended", task: task.id, outcome, spared });
    // Its model will not remember a fresh task.
    if (sent || (outcome === "finished" && task.terms.fresh)) return;
    if (holder.machine) {
      messages.write(task.askerName, holder, { type: "recall", text: ending.text, part: task.id, outcome });
    } else if (wasClaimed && task.type === "ask") {
      const text = describeEnd(task, ending, directory.box(task.asker));
      messages.write(task.askerName, holder, { type: "notice", text });
    }
  }

  private showChange({ asker, holder }: NewTask): void {
    this.deps.directory.changed(asker);
    this.deps.directory.changed(holder);
  }
}

function describeEnd(
  { ask, askerName }: Task,
  { outcome, text }: Ending,
  asker: Mailbox | undefined,
): string {
  const ends: Partial<Record<Ending["outcome"], string>> = {
    finished: "has ended. Your final text was its answer.",
    timeout: "timed out. Finish it if you can: a late result is still delivered.",
    gone: "ended while you were out of reach.",
    cancelled: "was cancelled. Do no more for it.",
  };
  const end = ends[outcome] ?? `has failed: ${JSON.stringify(text)}`;
  const takesMore = outcome !== "cancelled" && asker?.kind !== "guest";
  const late = takesMore ? ` To add a late answer, use link_send with reply_to ${ask}.` : "";
  return `Ask ${ask} from "${asker?.name ?? askerName}" ${end}${late}`;
}
