import { splitAddress } from "../base/names.ts";
import type { Client } from "../client/client.ts";
import type { AnyMessage } from "../protocol/messages.ts";

/** Receipts and confirmations gather for this long, to cost little and to be in no message's way. */
const BOOKKEEPING_MS = 20;

/** Sends a first part of `waiting`, and resolves to those messages once NATS has stored them. */
type Publisher = (machine: string, waiting: Iterable<AnyMessage>) => Promise<AnyMessage[]>;

interface Service {
  readonly publish: Publisher;
  readonly failed: (error: unknown) => void;
  readonly busy: Set<string>;
}

/**
 * The hub's outbound mail, in one queue for each machine so that none holds up another.
 *
 * A queue has one batch in flight, which starts at its oldest unconfirmed message. Whatever is lost, late or
 * sent again, the first copies of the messages thus reach the stream in order, and the receiving hub drops
 * the other copies by their ids. Batches grow while they wait, so a burst costs few round trips.
 */
export class OutboundQueues {
  private readonly hub: Client;
  private readonly queues = new Map<string, Map<string, AnyMessage>>();
  private service: Service | undefined;
  /** In NATS, which the hub is yet to hear. */
  private readonly stored: string[] = [];
  private bookkeeping: NodeJS.Timeout | undefined;

  constructor(hub: Client) {
    this.hub = hub;
    hub.on("message", (mail) => this.add(mail));
    hub.on("withdrawn", (ids) => {
      for (const queue of this.queues.values()) for (const id of ids) queue.delete(id);
    });
    hub.on("welcome", () => {
      for (const queue of this.queues.values()) queue.clear();
    });
  }

  /** Moves the mail with `publish` until `close`. */
  open(publish: Publisher, failed: (error: unknown) => void): void {
    this.service = { publish, failed, busy: new Set() };
    this.catchUp();
  }

  close(): void {
    this.service = undefined;
    this.catchUp();
  }

  private catchUp(): void {
    clearTimeout(this.bookkeeping);
    this.bookkeeping = undefined;
    this.hub.acknowledge(this.stored.splice(0));
    for (const [machine, queue] of this.queues) void this.drain(machine, queue);
  }

  private catchUpSoon(): void {
    this.bookkeeping ??= setTimeout(() => this.catchUp(), BOOKKEEPING_MS);
  }

  private add(mail: AnyMessage): void {
    const { machine } = splitAddress(mail.to);
    const queue = this.queues.get(machine) ?? new Map<string, AnyMessage>();
    this.queues.set(machine, queue.set(mail.id, mail));
    if (mail.type === "receipt") this.catchUpSoon();
    else void this.drain(machine, queue);
  }

  private async drain(machine: string, queue: Map<string, AnyMessage>): Promise<void> {
    const { service } = this;
    if (!service || service.busy.has(machine)) return;
    service.busy.add(machine);
    try {
      while (queue.size > 0 && this.service === service) {
        for (const { id } of await service.publish(machine, queue.values())) {
          queue.delete(id);
          this.stored.push(id);
        }
        this.catchUpSoon();
      }
      service.busy.delete(machine);
    } catch (error) {
      service.failed(error);
    }
  }
}
