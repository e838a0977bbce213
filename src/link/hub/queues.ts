import { LIMITS, TIMES } from "../base/limits.ts";
import type { HubFrame } from "../protocol/frames.ts";
import { type Answer, type AnyMessage, isAnswer } from "../protocol/messages.ts";
import type { DeliveryState } from "../protocol/values.ts";
import type { Mailbox } from "../store/mailboxes.ts";
import type { Load, MessageTable, Queued } from "../store/messages.ts";
import type { Channel } from "./channel.ts";
import type { GroupCommit } from "./group-commit.ts";

// Three queues belong to no mailbox, and so have numbers that no mailbox can.
/** For other machines. */
export const OUTBOUND = 0;
/** Taken by the bridge, and not yet confirmed by the other machine. */
export const AWAITING_REMOTE_ACK = -1;
/** Outcomes of an ask that has other tasks open. */
export const AWAITING_SIBLINGS = -2;

const PAGE_MESSAGES = 500;

/** A queue's reader, who has been sent everything up to `cursor`. */
interface Feed {
  readonly channel: Channel;
  cursor: number;
  /** What was sent as it came. Its acknowledgement, which is seldom far behind, then needs no lookup. */
  readonly sentLive: Map<string, Queued>;
  /** `live` has been sent all, `paging` is catching up, and `congested` waits for its wire to drain. */
  pace: "live" | "paging" | "congested";
}

export function queueOf(box: Mailbox): number {
  return box.machine === null ? box.id : OUTBOUND;
}

/** The waiting mail of each mailbox, pushed in order to its reader as fast as that reads. */
export class Queues {
  private readonly messages: MessageTable;
  private readonly commits: GroupCommit;
  private readonly changed: (queue: number) => void;
  private readonly feeds = new Map<number, Feed>();
  private readonly loads = new Map<number, Load>();
  /** At most this much waits for each remote address. It only grows, and is counted anew when it seems full. */
  private readonly remoteLoads = new Map<string, Load>();

  constructor(messages: MessageTable, commits: GroupCommit, changed: (queue: number) => void) {
    this.messages = messages;
    this.commits = commits;
    this.changed = changed;
  }

  load(queue: number): Load {
    let load = this.loads.get(queue);
    if (!load) {
      load = this.messages.load(queue);
      this.loads.set(queue, load);
    }
    return load;
  }

  hasRoom(box: Mailbox, text: string): boolean {
    const fits = ({ count, bytes }: Load): boolean =>
      count < LIMITS.mailboxMessages && bytes + Buffer.byteLength(text) <= LIMITS.mailboxBytes;
    if (box.machine === null) return fits(this.load(box.id));
    const bound = this.remoteLoads.get(box.name);
    const load =
      bound && fits(bound) ? bound : this.messages.loadFor(box.name, [OUTBOUND, AWAITING_REMOTE_ACK]);
    this.remoteLoads.set(box.name, load);
    return fits(load);
  }

  isSendingTo({ name }: Mailbox): boolean {
    return this.messages.hasTalkFor(name, [OUTBOUND, AWAITING_REMOTE_ACK]);
  }

  /** Stores a message and returns its sequence number. */
  put(queue: number, message: AnyMessage, { sender, task }: Pick<Queued, "sender" | "task">): number {
    const { id, type, to, text } = message;
    const frame = JSON.stringify(message);
    const bytes = Buffer.byteLength(text);
    this.adjust(queue, 1, bytes);
    const bound = this.remoteLoads.get(to);
    if (bound) this.remoteLoads.set(to, { count: bound.count + 1, bytes: bound.bytes + bytes });
    const seq = this.messages.add(message, frame, sender);
    const entry = { seq, id, type, box: queue, bytes, sender, task };
    this.messages.enqueue(entry, this.expiryOf(queue, message));

    const feed = this.feeds.get(queue);
    if (feed?.pace === "live" && feed.channel.congested) this.pageLater(queue, feed);
    if (feed?.pace === "live") {
      feed.channel.sendEncoded(frame);
      feed.cursor = seq;
      feed.sentLive.set(id, entry);
    }
    return seq;
  }

  /** A reader is only ever sent what is newer than all before, so a message that moves is stored anew. */
  moveToBack(entry: Queued, queue: number, changes: Partial<Answer> = {}): void {
    const message = this.messages.get(entry.seq);
    this.remove([entry], "delivered");
    this.messages.delete(entry.seq);
    this.put(queue, Object.assign(message, changes), entry);
  }

  /** Says something to a queue's reader, if it is connected. It is not stored. */
  tell(queue: number, frame: HubFrame): void {
    this.feeds.get(queue)?.channel.send(frame);
  }

  /** Those of these messages that wait in this queue. */
  find(queue: number, ids: readonly string[]): Queued[] {
    const sentLive = this.feeds.get(queue)?.sentLive;
    const known = [...new Set(ids)].map((id) => sentLive?.get(id));
    if (known.every((entry) => entry !== undefined)) return known;
    return this.messages.queued(ids).filter(({ box }) => box === queue);
  }

  remove(entries: readonly Queued[], fate: DeliveryState): void {
    for (const [queue, gone] of Map.groupBy(entries, ({ box }) => box)) {
      this.adjust(queue, -gone.length, -gone.reduce((sum, { bytes }) => sum + bytes, 0));
      const feed = this.feeds.get(queue);
      for (const { id } of gone) feed?.sentLive.delete(id);
      if (fate !== "delivered") feed?.channel.send({ type: "withdrawn", ids: gone.map(({ id }) => id) });
    }
    this.messages.dequeue(entries, fate);
  }

  /** The mail is on its way to another machine, and stays queued until that one says what became of it. */
  awaitRemoteAck({ seq, id, bytes }: Queued): void {
    this.feeds.get(OUTBOUND)?.sentLive.delete(id);
    this.adjust(OUTBOUND, -1, -bytes);
    this.adjust(AWAITING_REMOTE_ACK, 1, bytes);
    this.messages.requeue(seq, AWAITING_REMOTE_ACK);
  }

  merge(from: number, into: number): void {
    this.messages.transfer(from, into);
    this.loads.delete(from);
    this.loads.delete(into);
  }

  /** Starts from the oldest waiting message: a reader drops what it already has. */
  attach(queue: number, channel: Channel): void {
    const feed: Feed = { channel, cursor: 0, sentLive: new Map(), pace: "paging" };
    this.feeds.set(queue, feed);
    this.page(queue, feed);
  }

  detach(queue: number): void {
    this.feeds.delete(queue);
    this.loads.delete(queue);
  }

  drained(queue: number): void {
    const feed = this.feeds.get(queue);
    if (feed?.pace === "congested") this.page(queue, feed);
  }

  private page(queue: number, feed: Feed): void {
    const waiting = this.messages.page(queue, feed.cursor, PAGE_MESSAGES);
    let room: number = LIMITS.congestionBytes;
    let last = feed.cursor;
    for (const { seq, bytes } of waiting) {
      last = seq;
      room -= bytes;
      if (room <= 0) break;
    }
    for (const frame of this.messages.frames(queue, feed.cursor, last)) feed.channel.sendEncoded(frame);
    feed.cursor = last;
    if (room > 0 && waiting.length < PAGE_MESSAGES) feed.pace = "live";
    else this.pageLater(queue, feed);
  }

  private pageLater(queue: number, feed: Feed): void {
    feed.pace = "paging";
    this.commits.run(() => {
      if (this.feeds.get(queue) !== feed) return;
      if (feed.channel.draining) feed.pace = "congested";
      else if (feed.channel.congested) this.pageLater(queue, feed);
      else this.page(queue, feed);
    });
  }

  private expiryOf(queue: number, message: AnyMessage): number {
    if (queue === AWAITING_SIBLINGS) return Number.MAX_SAFE_INTEGER;
    return isAnswer(message) ? this.commits.now() + TIMES.outcome : message.at + TIMES.mail;
  }

  private adjust(queue: number, count: number, bytes: number): void {
    const load = this.load(queue);
    load.count += count;
    load.bytes += bytes;
    this.changed(queue);
  }
}
