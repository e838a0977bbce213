import { setTimeout as sleep } from "node:timers/promises";
import { JetStreamApiError } from "@nats-io/jetstream";
import type { KV, KvEntry } from "@nats-io/kv";
import { systemClock, within } from "../base/clock.ts";
import { idSequence } from "../base/ids.ts";
import type { Client } from "../client/client.ts";
import type { AnyMessage } from "../protocol/messages.ts";
import { type Nats, onDenied } from "./connection.ts";
import { explain, isDenied } from "./faults.ts";
import { checkLoginsLater } from "./login-check.ts";
import { isMachine } from "./machine-name.ts";
import { MailReader, type StoredBatch } from "./mail-reader.ts";
import type { OutboundQueues } from "./outbound-queues.ts";
import { PresenceWriter } from "./presence-writer.ts";
import type { RemoteRosters } from "./remote-rosters.ts";
import { deleteIfStuck, mailSubject, openBucket, openConsumer, senderOf, watchBucket } from "./resources.ts";
import { pack, unpack } from "./wire-batch.ts";

const HEARTBEAT_MS = 2000;
/** Changes to the roster that come faster than this share one presence record. */
const PRESENCE_SPACING_MS = 100;
const REFUSED_RETRY_MS = 1000;
const SIGN_OFF_MS = 1000;

/** What outlasts any one connection to NATS. */
export interface RelayHost {
  readonly machine: string;
  readonly hub: Client;
  readonly queues: OutboundQueues;
  readonly remotes: RemoteRosters;
  /** Mail can flow. */
  linked(server: string): void;
  warn(message: string): void;
}

/** One connection's work. It mends nothing: any fault ends it, and the next starts from what is stored. */
export class Relay {
  private readonly host: RelayHost;
  private readonly nats: Nats;
  private readonly bucket: KV;
  private readonly presence: PresenceWriter;
  private readonly failure = Promise.withResolvers<never>();
  private readonly ended = new AbortController();
  private readonly newId = idSequence();
  private rosterChanged = Promise.withResolvers<void>();
  private isLinked = false;

  /** Runs until the connection fails, or signs off when `signal` fires. */
  static async run(host: RelayHost, nats: Nats, signal: AbortSignal): Promise<void> {
    const { promise: stopped, resolve } = Promise.withResolvers<undefined>();
    const stop = (): void => resolve(undefined);
    signal.addEventListener("abort", stop);
    try {
      if (signal.aborted) return;
      const bucket = await Promise.race([openBucket(nats), stopped]);
      if (bucket) await new Relay(host, nats, bucket).until(stopped);
    } finally {
      signal.removeEventListener("abort", stop);
      await nats.connection.close();
    }
  }

  private constructor(host: RelayHost, nats: Nats, bucket: KV) {
    this.host = host;
    this.nats = nats;
    this.bucket = bucket;
    this.presence = new PresenceWriter(nats.line, bucket, host.machine, () => host.remotes.ownTerminals());
  }

  private async until(stopped: Promise<unknown>): Promise<void> {
    const { hub, queues } = this.host;
    const noteChange = (): void => this.rosterChanged.resolve();
    hub.on("roster", noteChange);
    this.dependOn(this.nats.connection.closed().then((error) => error && Promise.reject(error)));
    this.dependOn(this.nats.line.watch(this.ended.signal));
    // Once mail flows, a subject that is denied need not stop the rest.
    void onDenied(this.nats.connection, (error) =>
      this.isLinked ? this.host.warn(explain(error).message) : this.failure.reject(error),
    );
    checkLoginsLater(this.nats.unchecked, this.ended.signal).catch(this.failure.reject);
    this.dependOn(this.start());
    try {
      await Promise.race([this.failure.promise, stopped]);
    } finally {
      this.ended.abort();
      hub.off("roster", noteChange);
      queues.close();
    }
    await within(systemClock, SIGN_OFF_MS, this.presence.signOff()).catch(() => {});
  }

  /** The relay ends when `task` does. */
  private dependOn(task: Promise<unknown>): void {
    task.then(() => this.failure.reject(new Error("the connection was lost")), this.failure.reject);
  }

  private async start(): Promise<void> {
    const { host, nats, presence } = this;
    const consumer = await openConsumer(nats.manager, host.machine);
    this.ended.signal.throwIfAborted();
    await presence.claim(nats.connection);
    // A watch that starts while the connection closes leaves a timer in the client, and the hub never exits.
    this.ended.signal.throwIfAborted();
    this.dependOn(this.readPresence());
    // Mail waits until we know the other machines and NATS's clock.
    await presence.echo();
    host.remotes.review();
    this.ended.signal.throwIfAborted();
    this.dependOn(this.receive(new MailReader(nats, host.machine)));
    this.dependOn(deleteIfStuck(consumer, this.ended.signal));
    // By now the server has denied the first pull, if it is going to.
    await nats.line.flush();
    this.ended.signal.throwIfAborted();
    this.isLinked = true;
    host.queues.open((machine, waiting) => this.send(machine, waiting), this.failure.reject);
    host.linked(nats.connection.getServer());
    await this.writePresence();
  }

  private async writePresence(): Promise<never> {
    const { signal } = this.ended;
    for (;;) {
      await sleep(PRESENCE_SPACING_MS, undefined, { signal });
      await within(systemClock, HEARTBEAT_MS, this.rosterChanged.promise, signal);
      signal.throwIfAborted();
      this.rosterChanged = Promise.withResolvers();
      await this.presence.write();
      await this.presence.echo();
    }
  }

  private async readPresence(): Promise<void> {
    for await (const entry of await watchBucket(this.nats, this.bucket)) {
      this.read(entry);
      this.presence.seen(entry.revision);
    }
  }

  private read(entry: KvEntry): void {
    const fault = this.host.remotes.read(entry);
    if (fault) this.host.warn(`Ignoring the presence record of the machine "${entry.key}": ${fault}.`);
  }

  private async send(machine: string, waiting: Iterable<AnyMessage>): Promise<AnyMessage[]> {
    const { messages, payload } = pack(waiting, Date.now());
    // Whoever gets a message may reply at once, so a new terminal's name must be out before its mail is.
    const isNew = ({ from }: AnyMessage): boolean =>
      this.host.hub.roster.has(from) && !this.presence.lists(from);
    // Nor may a receipt come ahead of the news that its message has set a terminal to work.
    const isAhead = messages.some(({ type }) => type === "receipt") && this.presence.hasWoken();
    if (isAhead || messages.some(isNew)) await this.presence.write();
    const { jetstream, line } = this.nats;
    try {
      await line.upload(payload.length, () =>
        jetstream.publish(mailSubject(machine, this.host.machine), payload),
      );
      return messages;
    } catch (error) {
      // A full stream empties only if mail is still taken out of it, so the relay goes on.
      if (error instanceof JetStreamApiError) {
        this.host.warn(`NATS refuses mail for "${machine}", so it waits here. ${explain(error).message}`);
      } else if (!isDenied(error)) throw error;
      await sleep(REFUSED_RETRY_MS, undefined, { signal: this.ended.signal });
      return [];
    }
  }

  private async receive(reader: MailReader): Promise<never> {
    const store = async (batch: StoredBatch): Promise<unknown> => {
      const messages = await this.open(batch);
      return Promise.all(
        messages.map((mail) => this.host.hub.request({ type: "relay", id: this.newId(), mail })),
      );
    };
    for (;;) await reader.next(store);
  }

  private async open({ subject, data, stored }: StoredBatch): Promise<AnyMessage[]> {
    const { hub, remotes } = this.host;
    const machine = senderOf(subject);
    const { messages, fault } = isMachine(machine)
      ? unpack(data, machine, remotes.localTime(stored))
      : { messages: [], fault: "that is no machine name" };
    if (fault) this.host.warn(`Dropped mail from the machine "${machine}": ${fault}.`);
    // The watch may be a moment behind the mail.
    if (
      messages.some(
        ({ type, from }) =>
          type !== "receipt" && type !== "probe" && type !== "usage" && !hub.roster.has(from),
      )
    ) {
      const entry = await this.nats.line.answer(this.bucket.get(machine));
      if (entry) this.read(entry);
    }
    return messages;
  }
}
