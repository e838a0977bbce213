import { LinkError, noSuchAsk } from "../base/errors.ts";
import { TIMES } from "../base/limits.ts";
import type { OfType, Request } from "../protocol/frames.ts";
import type { AnyMessage } from "../protocol/messages.ts";
import type { Route } from "../protocol/values.ts";
import type { Mailbox } from "../store/mailboxes.ts";
import type { Store } from "../store/store.ts";
import { HELD_BY, type Task } from "../store/tasks.ts";
import { refuseMisfit } from "./answers.ts";
import type { Directory } from "./directory.ts";
import type { Messages } from "./messages.ts";
import type { Queues } from "./queues.ts";
import { viewerOf } from "./resolver.ts";
import type { Router } from "./router.ts";
import type { Holder } from "./runs.ts";
import type { Tasks } from "./tasks.ts";

interface Dependencies {
  store: Store;
  directory: Directory;
  router: Router;
  queues: Queues;
  messages: Messages;
  tasks: Tasks;
  now(): number;
}

/** Stepping into work that is under way: cancelling it, stopping a member, and answering for the human. */
export class Controls {
  private readonly deps: Dependencies;

  constructor(deps: Dependencies) {
    this.deps = deps;
  }

  /** A member may cancel its own asks, and a command any. The routes name those whose tasks were cancelled. */
  cancel({ box, session }: Holder, { id, ask, within = session }: OfType<Request, "cancel">): Route[] {
    const { store, messages, tasks } = this.deps;
    messages.once(id, ask, () => {
      const isCommand = box.kind === "guest";
      const all = store.tasks.of(ask).filter(({ asker }) => isCommand || asker === box.id);
      if (all.length === 0) throw this.unknownAsk(box, ask);
      if (all.every(({ state }) => state === "ended")) throw hasEnded(ask);
      const text = isCommand ? "It was cancelled from the command line." : "Its asker cancelled it.";
      for (const task of all) tasks.end(task.id, { outcome: "cancelled", text, spares: within });
      // It is stored only so that a resend is known for one.
      messages.record({
        ...messages.envelope("hub", box, ask),
        type: "receipt",
        id,
        ids: [],
        fate: "delivered",
      });
      return [];
    });
    const cancelled = store.tasks.of(ask).filter(({ outcome }) => outcome === "cancelled");
    return cancelled.map(({ holderName }) => ({ to: holderName, state: "withdrawn" }));
  }

  /** It is not stored, as it must not take effect later. Its sender sees on the roster whether it did. */
  control(sender: Mailbox, { to, action }: OfType<Request, "control">): Route[] {
    const { router, directory, queues, messages } = this.deps;
    const box = router.resolve(sender, to);
    if (!directory.online.has(box.id)) throw router.notFound(sender, to);
    if (box.machine) messages.write(sender.name, box, { type: "order", action });
    else queues.tell(box.id, { type: "control", action });
    return [{ to: box.name, state: "sent" }];
  }

  /** Cancels all that these members hold or have asked, without waking them, and has them quit. Safe to repeat. */
  dismiss(sender: Mailbox, { to }: OfType<Request, "dismiss">): Route[] {
    const { store, router, queues, tasks } = this.deps;
    const found = to.flatMap((name) => router.resolver.find(viewerOf(sender), name) ?? []);
    const boxes = found.filter(({ machine }) => !machine);
    const ending = { outcome: "cancelled", text: "Its team was taken down." } as const;
    for (const { id } of boxes.flatMap((box) => store.tasks.openAskedBy(box.id)))
      tasks.end(id, { ...ending, quiet: true });
    for (const { id } of boxes.flatMap((box) => store.tasks.openHeldBy(box.id))) tasks.end(id, ending);
    for (const { id } of boxes) queues.tell(id, { type: "dismiss" });
    return boxes.map((box) => router.route(box));
  }

  /** The human's answer. Only the terminal that asked can vouch that its human typed it. */
  reply(sender: Mailbox, { id, ask, text }: OfType<Request, "reply">): Route[] {
    const { store, directory, messages, tasks, now } = this.deps;
    return messages.once(id, text, () => {
      const task = store.tasks.of(ask).find(({ holder }) => holder === HELD_BY.user);
      if (!task) return [this.passOn(sender, { id, ask, text })];
      if (task.state === "ended") throw hasEnded(ask);
      refuseMisfit(task, text);
      this.markParent(task);
      const via = task.asker === sender.id ? "prompt" : "command";
      tasks.end(task.id, { outcome: "answered", text, sent: { id, at: now(), hops: 0 }, via });
      return [{ to: directory.box(task.asker)?.name ?? task.askerName, state: "sent" }];
    });
  }

  /** An order from another machine. */
  obey(sender: Mailbox, { id, to, action, ask, text, at }: OfType<AnyMessage, "order">): void {
    if (action === "reply") this.reply(sender, { type: "reply", id, ask: ask ?? "", text });
    else if (this.deps.now() - at < TIMES.grace) this.control(sender, { type: "control", id, to, action });
  }

  private passOn(sender: Mailbox, { id, ask, text }: { id: string; ask: string; text: string }): Route {
    const { directory, messages, router } = this.deps;
    const { box } =
      [...directory.online.values()].find(({ presence }) => presence.question?.ask === ask) ?? {};
    if (!box || sender.machine) {
      throw new LinkError(
        "unknown_ask",
        `No ask ${ask} is a question for you. \`pi-link tasks\` shows those that are.`,
      );
    }
    messages.write(sender.name, box, { type: "order", id, text, action: "reply", ask });
    return router.route(box);
  }

  /** The agent's next words are likely meant for its human. */
  private markParent({ parent }: Task): void {
    const task = this.deps.store.tasks.get(parent ?? "");
    if (task) this.deps.store.tasks.save({ ...task, marked: true });
  }

  private unknownAsk(box: Mailbox, ask: string): LinkError {
    if (box.kind === "guest") return noSuchAsk(ask);
    const open = this.deps.store.tasks.unsettledAsks(box.id).map((each) => each.ask);
    const cure = open.length > 0 ? `Yours are: ${open.slice(0, 20).join(", ")}.` : "None of yours is open.";
    return new LinkError("unknown_ask", `You have made no ask ${ask}. ${cure}`);
  }
}

function hasEnded(ask: string): LinkError {
  return new LinkError("task_ended", `Ask ${ask} has already ended, so nothing was done.`);
}
