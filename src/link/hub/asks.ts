import { LinkError } from "../base/errors.ts";
import { LIMITS } from "../base/limits.ts";
import { groupOf, inGroup } from "../base/names.ts";
import { openingOf } from "../base/text.ts";
import type { OfType, OpenAsk, Request } from "../protocol/frames.ts";
import { type Ask, isStop } from "../protocol/messages.ts";
import { isControllable, type Route, USER } from "../protocol/values.ts";
import type { Mailbox } from "../store/mailboxes.ts";
import type { Store } from "../store/store.ts";
import { HELD_BY, type Task } from "../store/tasks.ts";
import type { Deadlines } from "./deadlines.ts";
import { cwdShown, type Directory, type OnlineMember } from "./directory.ts";
import type { Messages } from "./messages.ts";
import type { Router } from "./router.ts";
import type { Tasks } from "./tasks.ts";

type AskRequest = OfType<Request, "ask">;

/** Stands for the asker's human among the recipients. */
const HUMAN = { id: HELD_BY.user, name: USER, machine: null } as Mailbox;

interface Dependencies {
  store: Store;
  directory: Directory;
  router: Router;
  messages: Messages;
  tasks: Tasks;
  deadlines: Deadlines;
  now(): number;
}

/** Turns an ask into one task for each recipient. */
export class Asks {
  private readonly deps: Dependencies;

  constructor(deps: Dependencies) {
    this.deps = deps;
  }

  /** Asks all of the recipients or, if one cannot take it, none. */
  open(asker: Mailbox, request: AskRequest): Route[] {
    const { router, messages, store, directory, deadlines, now } = this.deps;
    const { type, id: ask, text, hops = 1, more, timeout, fresh, schema } = request;
    const resolve = (name: string): Mailbox =>
      type === "ask" && this.meansHuman(asker, name) ? HUMAN : router.resolve(asker, name);
    messages.once(`${ask}.0`, text, () => {
      const { boxes, parent, blocks } = this.plan(asker, request, resolve);
      const deadline = timeout === undefined ? null : now() + timeout;
      const common = { type, ask, at: now(), hops, text, more, blocks, fresh, schema };
      for (const [index, box] of boxes.entries()) {
        this.give(asker, box, { ...common, id: `${ask}.${index}` }, { parent, deadline });
      }
      // Only now that all tasks exist can one of them be known as the last to end.
      for (const [index, box] of boxes.entries()) this.endIfOffline(box, `${ask}.${index}`);
      if (deadline !== null) deadlines.watch(deadline);
      return [];
    });
    return store.tasks.of(ask).map(({ id, holder }) => {
      const route = messages.routeOf(id);
      if (route.state === "withdrawn") return { to: route.to, state: "gone" };
      return { ...route, keepsContext: keepsContext(directory.online.get(holder), request) };
    });
  }

  /** Whom an ask is for, and where it stands among the tasks. Throws if one of them cannot take it. */
  plan(
    asker: Mailbox,
    request: AskRequest,
    resolve: (name: string) => Mailbox,
  ): { boxes: Mailbox[]; parent: string | null; blocks: string[] } {
    const { type, text, within, each } = request;
    if (each && (type !== "ask" || Buffer.byteLength(text) > LIMITS.briefBytes)) {
      throw new LinkError("bad_frame", `A pool is an ask whose text has at most ${LIMITS.briefBytes} bytes.`);
    }
    const parent = this.parentOf(asker, request);
    const inherited = parent?.state === "ended" ? [] : (parent?.blocks ?? []);
    const blocks = within === undefined ? [...inherited] : [...inherited, within];
    const boxes = [...new Map(request.to.map(resolve).map((box) => [box.id, box])).values()];
    for (const box of boxes.filter((box) => box !== HUMAN)) {
      if (type === "compact_request" && this.isOffline(box)) throw this.deps.router.notFound(asker, box.name);
      this.check(box, text, blocks);
    }
    return { boxes, parent: parent?.id ?? null, blocks };
  }

  /** How a member of a pool stands. */
  routeTo(box: Mailbox, request: AskRequest): Route {
    const { router, directory } = this.deps;
    if (this.isOffline(box)) return { to: box.name, state: "gone" };
    return { ...router.route(box), keepsContext: keepsContext(directory.online.get(box.id), request) };
  }

  /** Takes a task from another machine, whose hub keeps its parent and its deadline. */
  accept(asker: Mailbox, message: Ask): void {
    const { type, id, ask, to, at, hops, text, more, blocks = [], fresh, schema, item } = message;
    if (this.deps.store.tasks.get(id)) return;
    const box = this.deps.router.resolve(asker, to);
    this.check(box, text, blocks);
    this.give(asker, box, { type, id, ask, at, hops, text, more, blocks, fresh, schema, item });
    this.endIfOffline(box, id);
  }

  /** What a mailbox holds, and its own asks until it has taken their outcomes, oldest first. */
  openAsks(box: number): OpenAsk[] {
    const { tasks } = this.deps.store;
    const held = tasks.openHeldBy(box).filter(({ type }) => type === "ask");
    return [...held, ...tasks.unsettledAsks(box)]
      .sort((a, b) => a.seq - b.seq)
      .map((entry) =>
        "state" in entry
          ? { ask: entry.ask, part: entry.id, delivered: entry.state !== "queued" }
          : { ask: entry.ask },
      );
  }

  /** Those of these asks whose outcomes will never reach this mailbox, as when the store was replaced. */
  unknown(box: number, asks: readonly string[]): string[] {
    return asks.filter((ask) => this.deps.store.tasks.askerOf(ask) !== box);
  }

  give(
    asker: Mailbox,
    holder: Mailbox,
    draft: Omit<Ask, "from" | "to" | "blocks"> & Pick<Task, "blocks">,
    place: Partial<Pick<Task, "parent" | "deadline" | "pool">> = {},
  ): void {
    const { store, directory, messages, tasks } = this.deps;
    const { id, ask, type, at, hops, text, blocks, fresh, schema, item } = draft;
    const message = {
      ...draft,
      from: asker.name,
      cwd: holder === HUMAN ? undefined : cwdShown(asker, holder),
      to: holder.name,
      fromWorker: store.tasks.owes(asker.id, holder.id) || undefined,
      blocks: blocks.length > 0 ? [...blocks] : undefined,
    };
    const seq = holder === HUMAN ? messages.record(message) : messages.put(message, asker, holder, id);
    const between = { asker: asker.id, askerName: asker.name, holder: holder.id, holderName: holder.name };
    tasks.create({
      ...{ id, seq, ask, type, at, hops, blocks, ...between },
      ...{ parent: null, deadline: null, pool: null, opening: openingOf(item ?? text), ...place },
      terms: { fresh, schema, pooled: item !== undefined || undefined },
      session: holder === HUMAN ? directory.online.get(asker.id)?.presence.session : undefined,
      // The ask's route tells the asker that the holder is paused, so no notice is needed.
      told: directory.online.get(holder.id)?.presence.paused !== undefined,
    });
  }

  /** A command cannot ask the human: a question is shown through the roster, which lists no commands. */
  private meansHuman(asker: Mailbox, name: string): boolean {
    const namesake = this.deps.directory.listed.get(inGroup(USER, groupOf(asker.name)));
    return name === USER && asker.kind !== "guest" && (!namesake || namesake.box.id === asker.id);
  }

  /** Refuses an ask that was on its way when its parent was stopped, as nothing else would cancel it. */
  private parentOf(asker: Mailbox, { parent: id }: AskRequest): Task | undefined {
    const parent = id === undefined ? undefined : this.deps.store.tasks.get(id);
    if (parent?.holder !== asker.id) return undefined;
    if (!isStop(parent.outcome)) return parent;
    throw new LinkError(
      "task_ended",
      `Ask ${parent.ask}, for which you ask this, was stopped. Do no more for it.`,
    );
  }

  private check(box: Mailbox, text: string, blocks: readonly string[]): void {
    this.deps.messages.checkRoom(box, text);
    if (blocks.length === 0 || !this.isBlocked(box.id, this.withWaiters(blocks))) return;
    throw new LinkError(
      "deadlock",
      `"${box.name}" cannot take this: a \`pi-link ask\` in one of its tools is waiting for this very work. ` +
        "Go on without it, and put any question into your answer.",
    );
  }

  /** These sessions, and all whose commands wait for one of them in turn. */
  private withWaiters(sessions: readonly string[]): Set<string> {
    const blocked = new Set(sessions);
    const tasks = this.deps.store.tasks.openBlocking();
    for (let size = 0; size < blocked.size; ) {
      size = blocked.size;
      for (const { holder, blocks } of tasks) {
        if (this.isBlocked(holder, blocked)) for (const session of blocks) blocked.add(session);
      }
    }
    return blocked;
  }

  /** A member that is idle has left its command running in the background. */
  private isBlocked(box: number, sessions: ReadonlySet<string>): boolean {
    const { session, status } = this.deps.directory.online.get(box)?.presence ?? {};
    return session !== undefined && sessions.has(session) && status !== "idle";
  }

  private endIfOffline(box: Mailbox, task: string): void {
    if (box !== HUMAN && this.isOffline(box))
      this.deps.tasks.end(task, { outcome: "gone", text: "It was offline." });
  }

  private isOffline(box: Mailbox): boolean {
    const { directory } = this.deps;
    return !directory.online.has(box.id) && !directory.isReturning(box);
  }
}

function keepsContext(member: OnlineMember | undefined, { fresh }: AskRequest): true | undefined {
  return (fresh && member && (member.presence.keepsContext || !isControllable(member.presence))) || undefined;
}
