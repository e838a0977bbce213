import { type ErrorCode, LinkError } from "../base/errors.ts";
import { groupOf, readingsOf } from "../base/names.ts";
import { misfitOf } from "../protocol/checked.ts";
import type { OfType, Request } from "../protocol/frames.ts";
import { describeOwed, type Route } from "../protocol/values.ts";
import type { Mailbox } from "../store/mailboxes.ts";
import type { Store } from "../store/store.ts";
import type { Task } from "../store/tasks.ts";
import type { Directory } from "./directory.ts";
import type { Messages } from "./messages.ts";
import type { Outcomes } from "./outcomes.ts";
import type { Router } from "./router.ts";
import type { Ending } from "./task-states.ts";
import type { Tasks } from "./tasks.ts";

interface Dependencies {
  store: Store;
  directory: Directory;
  router: Router;
  messages: Messages;
  tasks: Tasks;
  outcomes: Outcomes;
  now(): number;
}

/** Takes a holder's answer to its task, in time or late. */
export class Answers {
  private readonly deps: Dependencies;

  constructor(deps: Dependencies) {
    this.deps = deps;
  }

  /** An `answer` frame, which names the ask rather than the task. */
  receive(holder: Mailbox, { id, ask, to, outcome, text, hops = 1 }: OfType<Request, "answer">): Route[] {
    const { store, messages, directory, router, now } = this.deps;
    return messages.once(id, text, () => {
      const task = store.tasks.of(ask).find((task) => task.holder === holder.id);
      if (!task) throw this.refusal(holder, "unknown_ask", `You were not sent an ask ${ask}.`);
      const late = task.state === "ended";
      if (to !== undefined) this.checkAsker(holder, task, to);
      if (!late && outcome !== "failed") refuseMisfit(task, text);
      this.take(task, { outcome, text, sent: { id, at: now(), hops } });
      const asker = directory.box(task.asker);
      if (!asker) return [];
      // The holder may have meant an open task and used an old id, so the route lists what it owes.
      return [late ? { ...router.route(asker), late, owed: router.owed(holder) } : router.route(asker)];
    });
  }

  /** Ends the task. If it has ended, a reply is passed on as late, and so is a final text that was missed. */
  take(task: Task, ending: Ending): void {
    const { store, tasks, outcomes, messages, directory, router } = this.deps;
    if (task.state !== "ended") {
      tasks.end(task.id, ending);
      return;
    }
    const wasMissed = task.outcome === "timeout" || task.outcome === "gone";
    const isWanted = ending.outcome === "answered" || (ending.outcome === "finished" && wasMissed);
    if (!isWanted || task.type !== "ask") return;
    const asker = directory.box(task.asker);
    if (!asker) {
      if (!ending.sent) return;
      const holder = directory.box(task.holder);
      const cause = `"${task.askerName}" has left and no longer waits for this.`;
      throw new LinkError("not_found", [cause, ...describeOwed(holder ? router.owed(holder) : [])].join(" "));
    }
    if (ending.sent) messages.checkRoom(asker, ending.text);
    // Marked, so that the run's final text is not sent as a second late answer.
    store.tasks.save({ ...task, marked: true });
    outcomes.sendLate(task, ending, asker);
  }

  private checkAsker(holder: Mailbox, { ask, asker, askerName, state }: Task, to: string): void {
    const box = this.deps.directory.box(asker);
    const isAsker = (name: string): boolean =>
      name === box?.name || [name, `${box?.machine}/${name}`].includes(askerName);
    // The ask's id names the asker, so the name is only a check, and is never ambiguous.
    if (readingsOf(to, groupOf(holder.name)).some(isAsker)) return;
    const name = box?.name ?? askerName;
    const cause = `Ask ${ask} came from "${name}", not "${to}"`;
    if (state === "ended") throw this.refusal(holder, "wrong_recipient", `${cause}, and has ended.`);
    throw new LinkError("wrong_recipient", `${cause}. Reply to "${name}".`);
  }

  /** For an answer with the wrong id: the cure is one of the right ones. */
  private refusal(holder: Mailbox, code: ErrorCode, cause: string): LinkError {
    const [cure = "No ask is open: send without reply_to."] = describeOwed(this.deps.router.owed(holder));
    return new LinkError(code, `${cause} ${cure}`);
  }
}

export function refuseMisfit({ ask, terms }: Task, text: string): void {
  const misfit = misfitOf(terms, text);
  if (!misfit) return;
  throw new LinkError(
    "bad_answer",
    `Not sent, as it does not fit the schema of ask ${ask}: ${misfit}. Answer again.`,
  );
}
