import { setTimeout as sleep } from "node:timers/promises";
import {
  AckPolicy,
  type Consumer,
  type ConsumerConfig,
  DiscardPolicy,
  type JetStreamManager,
  RetentionPolicy,
} from "@nats-io/jetstream";
import { type KV, type KvEntry, Kvm } from "@nats-io/kv";
import { nanos } from "@nats-io/transport-node";
import { TIMES } from "../base/limits.ts";
import type { Nats } from "./connection.ts";
import { CODES, hasApiCode } from "./faults.ts";
import { PATIENCE_MS } from "./line.ts";
import { ensureStream } from "./streams.ts";

const STREAM = "pi-link-mail";
const BUCKET = "pi-link-machines";
const BUCKET_STREAM = `KV_${BUCKET}`;
const MiB = 1024 * 1024;

export const mailSubject = (to: string, from: string): string => `pi-link.mail.${to}.${from}`;
export const senderOf = (subject: string): string => subject.slice(subject.lastIndexOf(".") + 1);
/** The live hub of a machine answers here. */
export const hubSubject = (machine: string): string => `pi-link.hub.${machine}`;
export const pullSubject = (machine: string): string => `$JS.API.CONSUMER.MSG.NEXT.${STREAM}.${machine}`;

/** Holds each machine's presence record. Its requests need `line.answer`. */
export async function openBucket({ manager, jetstream }: Nats): Promise<KV> {
  // Direct reads may come from a replica that is behind.
  const options = { ttl: TIMES.mail, allow_direct: false };
  await ensureStream(manager, {
    name: BUCKET_STREAM,
    bytes: 16 * MiB,
    share: 1 / 8,
    create: (replicas, max_bytes) =>
      new Kvm(manager.jetstream()).create(BUCKET, { ...options, replicas, max_bytes }),
  });
  return new Kvm(jetstream).open(BUCKET, options);
}

/** Every record, and then every change. */
export async function watchBucket({ manager, line }: Nats, bucket: KV): Promise<AsyncIterable<KvEntry>> {
  try {
    return await line.answer(bucket.watch());
  } catch (error) {
    if (!hasApiCode(error, CODES.TooManyConsumers)) throw error;
  }
  // Each watch is a consumer, which NATS keeps for five minutes after its connection has gone.
  for await (const { name, config, push_bound } of manager.consumers.list(BUCKET_STREAM)) {
    if (!config.durable_name && config.deliver_subject && !push_bound) {
      await manager.consumers.delete(BUCKET_STREAM, name);
    }
  }
  return line.answer(bucket.watch());
}

/** The mail for one machine. What exists already stays as it is, so that an operator may tune it. */
export async function openConsumer(
  manager: JetStreamManager,
  machine: string,
  extra: Partial<ConsumerConfig> = {},
): Promise<Consumer> {
  const { consumers } = manager.jetstream();
  try {
    return await consumers.get(STREAM, machine);
  } catch (error) {
    if (hasApiCode(error, CODES.StreamNotFound)) await ensureMailStream(manager);
    else if (!hasApiCode(error, CODES.ConsumerNotFound)) throw error;
  }
  const created = await manager.consumers.add(STREAM, {
    durable_name: machine,
    filter_subject: mailSubject(machine, "*"),
    ack_policy: AckPolicy.Explicit,
    ack_wait: nanos(PATIENCE_MS),
    // With one batch out at a time, none can overtake one that has to be delivered again.
    max_ack_pending: 1,
    ...extra,
  });
  return consumers.getConsumerFromInfo(created);
}

/**
 * A server that is killed can come back waiting for the acknowledgement of a batch that it has already
 * removed, and then delivers nothing more. This resolves once it has deleted a consumer in that state;
 * the mail stays in the stream, for a new one.
 */
export async function deleteIfStuck(consumer: Consumer, signal: AbortSignal): Promise<void> {
  for (let earlier: number | undefined; ; ) {
    // A sound consumer repeats an unacknowledged batch well within this time, which counts as a delivery.
    await sleep(2 * PATIENCE_MS, undefined, { signal });
    const info = await consumer.info().catch(() => undefined);
    const outstanding = info?.num_ack_pending ? info.delivered.consumer_seq : undefined;
    if (outstanding !== undefined && outstanding === earlier) return void (await consumer.delete());
    earlier = outstanding;
  }
}

/** Removes what a machine has in NATS, as far as NATS allows. What is left expires. */
export async function removeMachine(
  { consumers, streams }: JetStreamManager,
  machine: string,
): Promise<void> {
  await Promise.allSettled([
    consumers.delete(STREAM, machine),
    streams.purge(STREAM, { filter: mailSubject(machine, "*") }),
    streams.purge(BUCKET_STREAM, { filter: `$KV.${BUCKET}.${machine}` }),
  ]);
}

function ensureMailStream(manager: JetStreamManager): Promise<void> {
  return ensureStream(manager, {
    name: STREAM,
    bytes: 256 * MiB,
    share: 1 / 2,
    create: (num_replicas, max_bytes) =>
      manager.streams.add({
        name: STREAM,
        subjects: [mailSubject("*", "*")],
        retention: RetentionPolicy.Workqueue,
        discard: DiscardPolicy.New,
        max_age: nanos(TIMES.mail),
        num_replicas,
        max_bytes,
      }),
  });
}
