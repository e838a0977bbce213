import type { OfType } from "../protocol/frames.ts";
import type { Answer, AnyMessage } from "../protocol/messages.ts";
import type { Mailbox } from "../store/mailboxes.ts";
import type { Store } from "../store/store.ts";
import type { Answers } from "./answers.ts";
import type { Directory } from "./directory.ts";
import type { Messages } from "./messages.ts";
import { OUTBOUND, type Queues } from "./queues.ts";
import type { Tasks } from "./tasks.ts";

/** Keeps a probe far below what NATS takes in one message. */
const TASKS_PER_PROBE = 1000;

interface Dependencies {
  store: Store;
  directory: Directory;
  queues: Queues;
  messages: Messages;
  tasks: Tasks;
  answers: Answers;
}

/** A task across machines has a record on each: the holder's hub owns its state, and the asker's its outcome. */
export class RemoteTasks {
  private readonly deps: Dependencies;

  constructor(deps: Dependencies) {
    this.deps = deps;
  }

  answered(sender: Mailbox, { id, at, hops, outcome, text, part, stopped }: Answer): void {
    const task = this.deps.store.tasks.get(part);
    if (!task || !this.isOn(sender, task.holder)) return;
    this.deps.answers.take(task, { outcome, text, sent: { id, at, hops }, isStoppedByHuman: stopped });
  }

  charged(sender: Mailbox, { part, usage }: OfType<AnyMessage, "usage">): void {
    const task = this.deps.store.tasks.get(part);
    if (task && this.isOn(sender, task.holder)) this.deps.store.tasks.save({ ...task, ...usage });
  }

  recalled(sender: Mailbox, { part, outcome = "cancelled", text }: OfType<AnyMessage, "recall">): void {
    const task = this.deps.store.tasks.get(part);
    if (task && this.isOn(sender, task.asker)) this.deps.tasks.end(part, { outcome, text, isRecall: true });
  }

  /** NATS may have lost an ask or its answer, and neither hub would know. */
  probe(): void {
    const { store, directory, messages } = this.deps;
    for (const [holder, tasks] of Map.groupBy(store.tasks.openRemote(), ({ holder }) => holder)) {
      const box = directory.online.get(holder)?.box;
      while (box && tasks.length > 0) {
        const parts = tasks.splice(0, TASKS_PER_PROBE).map(({ id }) => id);
        messages.write("hub", box, { type: "probe", parts });
      }
    }
  }

  /** A probe travels behind the asks that it names, so one that is unknown here was lost. */
  probed(sender: Mailbox, { parts, to }: OfType<AnyMessage, "probe">): void {
    const { store, queues, messages } = this.deps;
    for (const part of parts) {
      const task = store.tasks.get(part);
      if (task && (task.state !== "ended" || !this.isOn(sender, task.asker))) continue;
      const [unconfirmed] = store.messages.queued(task?.answer ? [task.answer] : []);
      if (unconfirmed) {
        if (unconfirmed.box !== OUTBOUND) queues.moveToBack(unconfirmed, OUTBOUND);
        continue;
      }
      const text = "The ask or its answer was lost between the machines. Ask again if you still need it.";
      const ask = part.replace(/\.\d+$/, "");
      messages.write(to, sender, { type: "answer", text, ask, part, outcome: "failed" });
    }
  }

  private isOn({ machine }: Mailbox, box: number): boolean {
    return this.deps.directory.box(box)?.machine === machine;
  }
}
