import { setTimeout as sleep } from "node:timers/promises";
import {
  type ConsumerMessages,
  JetStreamApiError,
  type JetStreamClient,
  type JsMsg,
} from "@nats-io/jetstream";
import type { KV, KvEntry } from "@nats-io/kv";
import type { Client } from "../client/client.ts";
import { systemClock, within } from "../clock.ts";
import { idSequence } from "../ids.ts";
import type { Mail } from "../protocol/mail.ts";
import { isMachine } from "./address.ts";
import { Beacon } from "./beacon.ts";
import type { Nats } from "./connection.ts";
import type { Lanes } from "./lanes.ts";
import type { Neighbours } from "./neighbours.ts";
import { pack, unpack } from "./parcel.ts";
import { deleteIfStuck, mailSubject, openBucket, openMailbag, senderOf } from "./resources.ts";

const HEARTBEAT_MS = 2000;
/** Changes to the roster that come faster than this share one card. */
const CARD_SPACING_MS = 100;
const REFUSED_RETRY_MS = 1000;
const SIGN_OFF_MS = 1000;

/** What outlasts any one connection to NATS. */
export interface Home {
  readonly machine: string;
  readonly hub: Client;
  readonly lanes: Lanes;
  readonly neighbours: Neighbours;
  /** Mail can flow. */
  linked(server: string): void;
  warn(message: string): void;
}

/** One connection's work. It mends nothing: any fault ends it, and the next starts from what is stored. */
export class Session {
  private readonly home: Home;
  private readonly nats: Nats;
  private readonly jetstream: JetStreamClient;
  private readonly bucket: KV;
  private readonly beacon: Beacon;
  private readonly failure = Promise.withResolvers<never>();
  private readonly ended = new AbortController();
  private readonly newId = idSequence();
  private rosterChanged = Promise.withResolvers<void>();

  /** Runs until the connection fails, or signs off when `signal` fires. */
  static async run(home: Home, nats: Nats, signal: AbortSignal): Promise<void> {
    const { promise: stopped, resolve } = Promise.withResolvers<undefined>();
    const stop = (): void => resolve(undefined);
    signal.addEventListener("abort", stop);
    try {
      if (signal.aborted) return;
      const bucket = await Promise.race([openBucket(nats.manager), stopped]);
      if (bucket) await new Session(home, nats, bucket).until(stopped);
    } finally {
      signal.removeEventListener("abort", stop);
      await nats.connection.close();
    }
  }

  private constructor(home: Home, nats: Nats, bucket: KV) {
    this.home = home;
    this.nats = nats;
    this.jetstream = nats.manager.jetstream();
    this.bucket = bucket;
    this.beacon = new Beacon(bucket, home.machine, () => home.neighbours.ownTerminals());
  }

  private async until(stopped: Promise<unknown>): Promise<void> {
    const { hub, lanes } = this.home;
    const noteChange = (): void => this.rosterChanged.resolve();
    hub.on("roster", noteChange);
    this.dependOn(this.nats.connection.closed().then((error) => error && Promise.reject(error)));
    this.dependOn(this.start());
    try {
      await Promise.race([this.failure.promise, stopped]);
    } finally {
      this.ended.abort();
      hub.off("roster", noteChange);
      lanes.close();
    }
    await within(systemClock, SIGN_OFF_MS, this.beacon.signOff()).catch(() => {});
  }

  /** The session lasts only as long as `task` does. */
  private dependOn(task: Promise<unknown>): void {
    task.then(() => this.failure.reject(new Error("the connection was lost")), this.failure.reject);
  }

  private async start(): Promise<void> {
    const { home, nats, beacon } = this;
    const mailbag = await openMailbag(nats.manager, home.machine);
    this.ended.signal.throwIfAborted();
    await beacon.claim(nats.connection);
    this.dependOn(this.readCards());
    // Mail waits until we know the other machines and NATS's clock.
    await beacon.echo();
    home.neighbours.review();
    const parcels = await mailbag.consume({ max_messages: 16, idle_heartbeat: HEARTBEAT_MS });
    this.ended.signal.throwIfAborted();
    this.dependOn(this.receive(parcels));
    this.dependOn(supervise(parcels));
    this.dependOn(deleteIfStuck(mailbag, this.ended.signal));
    home.lanes.open((machine, waiting) => this.send(machine, waiting), this.failure.reject);
    home.linked(nats.connection.getServer());
    await this.writeCards();
  }

  private async writeCards(): Promise<never> {
    const { signal } = this.ended;
    for (;;) {
      await sleep(CARD_SPACING_MS, undefined, { signal });
      await within(systemClock, HEARTBEAT_MS, this.rosterChanged.promise, signal);
      signal.throwIfAborted();
      this.rosterChanged = Promise.withResolvers();
      await this.beacon.write();
      await this.beacon.echo();
    }
  }

  private async readCards(): Promise<void> {
    for await (const entry of await this.bucket.watch()) {
      this.read(entry);
      this.beacon.seen(entry.revision);
    }
  }

  private read(entry: KvEntry): void {
    const fault = this.home.neighbours.read(entry);
    if (fault) this.home.warn(`Ignoring the card of the machine "${entry.key}": ${fault}.`);
  }

  private async send(machine: string, waiting: Iterable<Mail>): Promise<Mail[]> {
    const { letters, payload } = pack(waiting, Date.now());
    // Whoever gets a letter may reply at once, so a new terminal's name must be out before its mail is.
    const isNew = ({ from }: Mail): boolean => this.home.hub.roster.has(from) && !this.beacon.lists(from);
    if (letters.some(isNew)) await this.beacon.write();
    try {
      await this.jetstream.publish(mailSubject(machine, this.home.machine), payload);
      return letters;
    } catch (error) {
      // A full stream empties only if mail is still taken out of it, so the session goes on.
      if (!(error instanceof JetStreamApiError)) throw error;
      this.home.warn(`NATS refuses mail for "${machine}", so it waits here: ${error.message}.`);
      await sleep(REFUSED_RETRY_MS, undefined, { signal: this.ended.signal });
      return [];
    }
  }

  private async receive(parcels: ConsumerMessages): Promise<void> {
    for await (const parcel of parcels) {
      const letters = await this.open(parcel);
      await Promise.all(
        letters.map((mail) => this.home.hub.request({ type: "relay", id: this.newId(), mail })),
      );
      parcel.ack();
    }
  }

  private async open({ subject, data, time }: JsMsg): Promise<Mail[]> {
    const { hub, neighbours } = this.home;
    const machine = senderOf(subject);
    const { letters, fault } = isMachine(machine)
      ? unpack(data, machine, neighbours.localTime(time.getTime()))
      : { letters: [], fault: "that is no machine name" };
    if (fault) this.home.warn(`Dropped mail from the machine "${machine}": ${fault}.`);
    // The watch may be a moment behind the mail.
    if (letters.some(({ type, from }) => type !== "receipt" && !hub.roster.has(from))) {
      const entry = await this.bucket.get(machine);
      if (entry) this.read(entry);
    }
    return letters;
  }
}

/** The client would wait for a lost consumer for ever, whereas a new session makes one. */
async function supervise(parcels: ConsumerMessages): Promise<void> {
  for await (const { type } of parcels.status()) {
    if (type === "heartbeats_missed" || type === "consumer_deleted")
      throw new Error("the stream has gone silent");
  }
}
