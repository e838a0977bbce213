import { type Answer, isStop, partNumber } from "../protocol/messages.ts";
import type { Mailbox } from "../store/mailboxes.ts";
import type { Queued } from "../store/messages.ts";
import type { Store } from "../store/store.ts";
import { HELD_BY, type Task } from "../store/tasks.ts";
import { cwdShown, type Directory } from "./directory.ts";
import type { Messages } from "./messages.ts";
import { AWAITING_SIBLINGS, type Queues } from "./queues.ts";
import { type Ending, subjectFor } from "./task-states.ts";

interface Dependencies {
  store: Store;
  directory: Directory;
  queues: Queues;
  messages: Messages;
}

/** Brings outcomes to their asker: those of one ask together, and addressed to the task that asked. */
export class Outcomes {
  private readonly deps: Dependencies;

  constructor(deps: Dependencies) {
    this.deps = deps;
  }

  /** Sends the outcome of a task that has just ended, and returns the id of its message. */
  send(task: Task, ending: Ending): string | null {
    const { store, directory, queues, messages } = this.deps;
    const asker = directory.box(task.asker);
    if (!asker) return null;
    // An answer adds no hop: it brings its asker back to where it was when it asked.
    const answer = { ...this.compose(task, ending, asker), hops: Math.max(0, task.hops - 1) };
    const sender = this.senderOf(task, ending);
    const hasOpenSiblings = !asker.machine && store.tasks.isOpen(task.ask);
    if (asker.machine) messages.put(answer, sender, asker);
    else if (task.holder === HELD_BY.pool || hasOpenSiblings) {
      queues.put(AWAITING_SIBLINGS, answer, { sender: sender?.id ?? null, task: task.parent });
      if (!hasOpenSiblings) this.releaseInOrder(task, answer.id, asker, ending);
    } else {
      const address = { ...this.addressOf(task, ending), to: asker.name };
      const siblings = store.tasks.of(task.ask).flatMap(({ answer }) => answer ?? []);
      for (const entry of store.messages.queued(siblings)) queues.moveToBack(entry, asker.id, address);
      messages.put({ ...answer, ...address, last: true }, sender, asker, task.parent);
    }
    return answer.id;
  }

  /** Passes on a result for a task that had ended without it. Its parent does not wait for that. */
  sendLate(task: Task, ending: Ending, asker: Mailbox): void {
    const { store, directory, messages } = this.deps;
    const item = task.pool ? store.tasks.get(task.parent ?? "") : undefined;
    const [own, end] = item ? [item, { ...ending, by: directory.box(task.holder) }] : [task, ending];
    const answer = { ...this.compose(own, end, asker), ...this.addressOf(own, end), late: true };
    messages.put(answer, this.senderOf(own, end), asker);
  }

  /** The results of a pool come in the order of its items, whichever has ended `last`. */
  private releaseInOrder(last: Task, lastAnswer: string, asker: Mailbox, ending: Ending): void {
    const { store, queues } = this.deps;
    const places = new Map(store.tasks.of(last.ask).map(({ id, answer }) => [answer, partNumber(id)]));
    const placeOf = ({ id }: Queued): number => places.get(id) ?? partNumber(last.id);
    const ids = [...places.keys()].filter((id) => id !== null);
    const entries = store.messages.queued([...ids, lastAnswer]).sort((a, b) => placeOf(a) - placeOf(b));
    const address = { ...this.addressOf(last, ending), to: asker.name };
    for (const entry of entries) {
      queues.moveToBack(entry, asker.id, { ...address, last: entry === entries.at(-1) || undefined });
    }
  }

  private compose(task: Task, ending: Ending, asker: Mailbox): Answer {
    const { directory, messages } = this.deps;
    const { outcome, text, sent, by = directory.box(task.holder), via, isStoppedByHuman } = ending;
    return {
      type: task.type === "ask" ? "answer" : "compact_response",
      ...messages.envelope(by?.name ?? task.holderName, asker, text),
      ...sent,
      cwd: cwdShown(by, asker),
      ask: task.ask,
      part: task.id,
      outcome,
      opening: task.opening,
      pooled: task.holder === HELD_BY.pool || undefined,
      stopped: isStoppedByHuman,
      via,
    };
  }

  private senderOf({ holder }: Task, { sent, by }: Ending): Mailbox | undefined {
    return sent && (by ?? this.deps.directory.box(holder));
  }

  /** Once the parent has ended, its children answer to the agent's conversation. */
  private addressOf(task: Task, { quiet }: Ending): Pick<Answer, "subject" | "quiet"> {
    const { store, directory } = this.deps;
    const parent = task.parent === null ? undefined : store.tasks.get(task.parent);
    if (!parent || parent.state === "ended") return { quiet: isStop(parent?.outcome) || quiet };
    const from = directory.box(parent.asker)?.name ?? parent.askerName;
    return { subject: subjectFor(parent, from), quiet };
  }
}
