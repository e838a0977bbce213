import { LinkError } from "../base/errors.ts";
import { idSequence } from "../base/ids.ts";
import { LIMITS } from "../base/limits.ts";
import { openingOf, plural } from "../base/text.ts";
import type { OfType, Request } from "../protocol/frames.ts";
import type { AnyMessage } from "../protocol/messages.ts";
import type { DeliveryState, Route } from "../protocol/values.ts";
import type { Mailbox } from "../store/mailboxes.ts";
import type { Queued } from "../store/messages.ts";
import type { Store } from "../store/store.ts";
import type { Channel } from "./channel.ts";
import { cwdShown, type Directory } from "./directory.ts";
import { AWAITING_REMOTE_ACK, OUTBOUND, type Queues, queueOf } from "./queues.ts";
import type { Router } from "./router.ts";

interface Dependencies {
  store: Store;
  now(): number;
  directory: Directory;
  router: Router;
  queues: Queues;
}

type Envelope = Pick<AnyMessage, "id" | "from" | "to" | "at" | "hops" | "text">;

/** A message of any type, whose envelope is yet to be filled in. */
type Draft<Message = AnyMessage> = Message extends unknown
  ? Omit<Message, keyof Envelope> & Partial<Envelope>
  : never;

/** Takes each message once, and tells its sender what became of it. */
export class Messages {
  private readonly deps: Dependencies;
  /** Senders who wait to hear that a message has arrived. They ask again after a change of hub. */
  private readonly watchers = new Map<string, { channel: Channel; to: string }>();
  private readonly newId = idSequence();

  constructor(deps: Dependencies) {
    this.deps = deps;
  }

  chat(sender: Mailbox, request: OfType<Request, "chat">, at = this.deps.now()): Route {
    const { id, text, hops = 1, more, typed } = request;
    const { router, store } = this.deps;
    const [route] = this.once(id, text, () => {
      const box = router.resolve(sender, request.to);
      this.checkRoom(box, text);
      const parties = { from: sender.name, cwd: cwdShown(sender, box), to: box.name };
      this.put({ type: "chat", id, ...parties, at, hops, text, more, typed }, sender, box);
      // The index rules out most senders without reading their tasks.
      const owed = store.tasks.owes(sender.id, box.id) ? router.owed(sender, ({ id }) => id === box.id) : [];
      return [owed.length > 0 ? { ...router.route(box), owed } : router.route(box)];
    });
    return route as Route;
  }

  /**
   * Runs `accept` unless `id` already has a verdict, which it then gets again. Refusals are remembered too:
   * accepting one on a resend would put it behind the sender's later messages.
   * `accept` must refuse before it changes anything.
   */
  once(id: string, text: string, accept: () => Route[]): Route[] {
    const earlier = this.deps.store.messages.find(id)?.frame;
    if (earlier?.type === "error") throw new LinkError(earlier.code, earlier.message);
    if (earlier?.text === text) return [this.routeOf(id)];
    if (earlier) throw new LinkError("id_reused", `The id ${id} belongs to another message. Use a new one.`);
    try {
      return accept();
    } catch (error) {
      if (error instanceof LinkError) {
        const { code, message } = error;
        this.deps.store.messages.addRefusal(id, this.deps.now(), { type: "error", code, message });
      }
      throw error;
    }
  }

  /** Where a stored message stands now. */
  routeOf(id: string): Route {
    const { frame, state } = this.deps.store.messages.find(id) ?? {};
    const to = frame && "to" in frame ? frame.to : id;
    if (state !== "queued") return { to, state: state ?? "expired" };
    const box = this.deps.router.resolver.exact(to);
    return box ? this.deps.router.route(box) : { to, state: "sent" };
  }

  checkRoom(box: Mailbox, text: string): void {
    if (this.deps.queues.hasRoom(box, text)) return;
    const limits = `${LIMITS.mailboxMessages} messages or ${LIMITS.mailboxBytes / 2 ** 20} MiB`;
    throw new LinkError(
      "mailbox_full",
      `Too much mail is waiting for "${box.name}" (the limit is ${limits}). Send again once it has caught up.`,
    );
  }

  /** `task` is the recipient's task that the message belongs to. */
  put(message: AnyMessage, sender: Mailbox | undefined, box: Mailbox, task: string | null = null): number {
    if (box.machine) this.deps.directory.changed(box.id);
    return this.deps.queues.put(queueOf(box), message, { sender: sender?.id ?? null, task });
  }

  /** Queues a message that the hub writes itself, on behalf of `from`. */
  write(from: string, to: Mailbox, draft: Draft, task: string | null = null): void {
    this.put({ ...this.envelope(from, to), ...draft }, undefined, to, task);
  }

  /** Stores a message that goes into no queue. */
  record(message: AnyMessage): number {
    return this.deps.store.messages.add(message, JSON.stringify(message), null);
  }

  envelope(from: string, to: Mailbox, text = ""): Envelope {
    return { id: this.newId(), from, to: to.name, at: this.deps.now(), hops: 0, text };
  }

  watch(id: string, channel: Channel, { to, state }: Route): void {
    if (state === "sent" || state === "queued") this.watchers.set(id, { channel, to });
  }

  forget(channel: Channel): void {
    for (const [id, watcher] of this.watchers) if (watcher.channel === channel) this.watchers.delete(id);
  }

  /** Returns those that were waiting. */
  acknowledge(box: Mailbox, ids: readonly string[]): Queued[] {
    const entries = this.deps.queues.find(box.id, ids);
    this.settle(entries, "delivered");
    return entries;
  }

  /** Takes messages off their queues, and tells the watchers and the other machines that care. */
  settle(entries: readonly Queued[], fate: DeliveryState, reason = ""): void {
    this.deps.queues.remove(entries, fate);
    if (entries.some(({ box }) => box === OUTBOUND || box === AWAITING_REMOTE_ACK)) {
      for (const { box } of this.deps.directory.online.values())
        if (box.machine) this.deps.directory.changed(box.id);
    }
    for (const { id } of this.watchers.size > 0 ? entries : []) {
      const watcher = this.watchers.get(id);
      watcher?.channel.send({ type: "accepted", id, routes: [{ to: watcher.to, state: fate }] });
      this.watchers.delete(id);
    }
    for (const [sender, sent] of this.bySender(entries)) {
      const ids = sent.map(({ id }) => id);
      if (sender.machine) this.sendReceipt(sender, ids, fate, reason);
    }
  }

  sendReceipt(sender: Mailbox, ids: string[], fate: DeliveryState, reason: string): void {
    this.write("hub", sender, { type: "receipt", text: reason, ids, fate });
  }

  /** Tells this machine's senders, once per recipient, that these messages will never arrive. */
  sendNotices(entries: readonly Queued[], reason: string): void {
    for (const [sender, sent] of this.bySender(entries)) {
      if (sender.machine || sender.kind === "guest") continue;
      const lost = sent.map(({ seq }) => {
        const { to, text } = this.deps.store.messages.get(seq);
        return { to, opening: JSON.stringify(openingOf(text)) };
      });
      for (const [to, messages] of Map.groupBy(lost, (message) => message.to)) {
        const text =
          `${plural(messages.length, "message")} to "${to}" expired undelivered: ${reason}. ` +
          `${messages.length > 1 ? "The first" : "It"} began: ${messages[0]?.opening}`;
        this.write(to, sender, { type: "notice", text });
      }
    }
  }

  private *bySender(entries: readonly Queued[]): Iterable<[Mailbox, Queued[]]> {
    for (const [id, sent] of Map.groupBy(entries, ({ sender }) => sender)) {
      const sender = id === null ? undefined : this.deps.directory.box(id);
      if (sender) yield [sender, sent];
    }
  }
}
