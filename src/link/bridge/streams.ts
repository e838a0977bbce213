import type { JetStreamManager } from "@nats-io/jetstream";
import { CODES, hasApiCode } from "./faults.ts";

/** Holds a few of the largest batches. */
const LEAST_BYTES = 1024 * 1024;
const UNLIMITED = -1;

interface StreamPlan {
  readonly name: string;
  /** In an account with limits, the stream takes at most these bytes and this share of the storage. */
  readonly bytes: number;
  readonly share: number;
  create(replicas: number, maxBytes: number): Promise<unknown>;
}

/** Creates a missing stream to fit the account. One that exists stays as it is, so an operator may tune it. */
export async function ensureStream(manager: JetStreamManager, plan: StreamPlan): Promise<void> {
  if (await exists(manager, plan.name)) return;
  try {
    await createWithin(manager, plan, 3).catch((error) => {
      if (!hasApiCode(error, CODES.NotClustered, CODES.NoTier)) throw error;
      return createWithin(manager, plan, 1);
    });
  } catch (error) {
    // Another hub may have been first.
    if (!(await exists(manager, plan.name))) throw error;
  }
}

async function exists(manager: JetStreamManager, name: string): Promise<boolean> {
  try {
    await manager.streams.info(name);
    return true;
  } catch (error) {
    if (hasApiCode(error, CODES.StreamNotFound)) return false;
    throw error;
  }
}

/** Halves the size until it fits, as 2.9 does not tell what other streams have reserved. */
async function createWithin(manager: JetStreamManager, plan: StreamPlan, replicas: number): Promise<unknown> {
  for (let bytes = await sizeFor(manager, plan, replicas); ; bytes = atLeastMinimum(bytes / 2)) {
    try {
      return await plan.create(replicas, bytes);
    } catch (error) {
      const mayFit = hasApiCode(error, CODES.NoStorage, CODES.InsufficientResources, CODES.NoPeers);
      if (!mayFit || bytes <= LEAST_BYTES) throw error;
    }
  }
}

/** Any limit on storage calls for a size: mail that filled the account would leave no room for presence. */
async function sizeFor(manager: JetStreamManager, plan: StreamPlan, replicas: number): Promise<number> {
  const account = await manager.getAccountInfo();
  const tier = account.tiers?.[`R${replicas}`];
  const { max_storage, storage_max_stream_bytes, max_bytes_required } = (tier ?? account).limits;
  // A tier's limit counts each message once, and an account's counts every replica.
  const share = (max_storage * plan.share) / (tier ? 1 : replicas);
  const bounds = [share, storage_max_stream_bytes].filter((bytes) => bytes > 0);
  return bounds.length > 0 || max_bytes_required
    ? atLeastMinimum(Math.min(plan.bytes, ...bounds))
    : UNLIMITED;
}

function atLeastMinimum(bytes: number): number {
  return Math.max(LEAST_BYTES, Math.floor(bytes));
}
