import type { Client } from "../client/client.ts";
import { splitAddress } from "../names.ts";
import type { Mail } from "../protocol/mail.ts";

/** Receipts and confirmations gather for this long, to cost little and to be in no letter's way. */
const BOOKKEEPING_MS = 20;

/** Sends a first part of `waiting`, and resolves to those letters once NATS has stored them. */
export type Carrier = (machine: string, waiting: Iterable<Mail>) => Promise<Mail[]>;

interface Service {
  readonly carry: Carrier;
  readonly failed: (error: unknown) => void;
  readonly busy: Set<string>;
}

/**
 * The hub's outbound mail, in one lane for each machine so that none holds up another.
 *
 * A lane has one parcel in flight, which starts at its oldest unconfirmed letter. Whatever is lost, late or
 * sent again, the first copies of the letters thus reach the stream in order, and the receiving hub drops
 * the other copies by their ids. Parcels grow while they wait, so a burst costs few round trips.
 */
export class Lanes {
  private readonly hub: Client;
  private readonly lanes = new Map<string, Map<string, Mail>>();
  private service: Service | undefined;
  /** In NATS, which the hub is yet to hear. */
  private readonly stored: string[] = [];
  private bookkeeping: NodeJS.Timeout | undefined;

  constructor(hub: Client) {
    this.hub = hub;
    hub.on("mail", (mail) => this.add(mail));
    hub.on("withdrawn", (ids) => {
      for (const lane of this.lanes.values()) for (const id of ids) lane.delete(id);
    });
    hub.on("welcome", () => {
      for (const lane of this.lanes.values()) lane.clear();
    });
  }

  /** Moves the mail with `carry` until `close`. */
  open(carry: Carrier, failed: (error: unknown) => void): void {
    this.service = { carry, failed, busy: new Set() };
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
    for (const [machine, lane] of this.lanes) void this.drain(machine, lane);
  }

  private catchUpSoon(): void {
    this.bookkeeping ??= setTimeout(() => this.catchUp(), BOOKKEEPING_MS);
  }

  private add(mail: Mail): void {
    const { machine } = splitAddress(mail.to);
    const lane = this.lanes.get(machine) ?? new Map<string, Mail>();
    this.lanes.set(machine, lane.set(mail.id, mail));
    if (mail.type === "receipt") this.catchUpSoon();
    else void this.drain(machine, lane);
  }

  private async drain(machine: string, lane: Map<string, Mail>): Promise<void> {
    const { service } = this;
    if (!service || service.busy.has(machine)) return;
    service.busy.add(machine);
    try {
      while (lane.size > 0 && this.service === service) {
        for (const { id } of await service.carry(machine, lane.values())) {
          lane.delete(id);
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
