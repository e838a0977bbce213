import { setTimeout as sleep } from "node:timers/promises";
import { systemClock } from "../base/clock.ts";
import type { Config } from "../base/config.ts";
import { frozenHub, hasCode, LinkError } from "../base/errors.ts";
import { checkRuntime } from "../base/runtime.ts";
import type { HostEvents } from "../client/connector.ts";
import { watchLease } from "../client/lease-watch.ts";
import type { Lease } from "../protocol/wire.ts";
import { requestHandover } from "./dial.ts";
import { portOf } from "./endpoint.ts";
import { readLease } from "./lease.ts";
import { type Served, serve } from "./serve.ts";

const TAKEOVER_TRIES = 20;
const RETRY_MS = 10;

interface HubEvents extends Pick<HostEvents, "warning"> {
  listening(hub: Served): void;
}

/**
 * Runs a hub that belongs to no terminal until `signal` fires. It takes over from a terminal, at the start and
 * again whenever it has been replaced, as after Ctrl+Z.
 */
export async function runHub(
  config: Config,
  signal: AbortSignal,
  { listening, warning }: HubEvents,
): Promise<void> {
  checkRuntime(process.versions.bun);
  if (config.tunnel)
    throw new LinkError(
      "usage",
      "With PI_LINK_URL, the hub runs at the other end. Unset it to run one here.",
    );
  while (!signal.aborted) {
    const { promise: ended, resolve: stopped } = Promise.withResolvers<LinkError | undefined>();
    const hub = await takeOver(config, { stopped, warning });
    signal.addEventListener("abort", hub.stop);
    if (signal.aborted) hub.stop();
    else listening(hub);
    const fault = await ended;
    signal.removeEventListener("abort", hub.stop);
    if (fault) throw fault;
  }
}

async function takeOver(config: Config, events: HostEvents): Promise<Served> {
  let failure: unknown = new LinkError("hub_running", "Other hubs keep being elected first. Try again.");
  for (let tries = 0; tries < TAKEOVER_TRIES; tries++) {
    const lease = readLease(config);
    const stale = lease && (await askToStepDown(config, lease));
    try {
      const hub = await serve(config, stale ?? lease, undefined, events);
      if (hub) return hub;
    } catch (error) {
      if (!hasCode(error, "store_locked")) throw error;
      if (stale && tries > 0) throw frozenHub(stale);
      failure = error;
      // A hub from before there were leases has only the port.
      if (!lease) await requestHandover(config, portOf(config));
    }
    if (tries > 0) await sleep(RETRY_MS);
  }
  throw failure;
}

/** Resolves once that hub has gone, or to its lease once that is stale. */
async function askToStepDown(config: Config, lease: Lease): Promise<Lease | undefined> {
  const patience = new AbortController();
  let stale: Lease | undefined;
  const cancelWatch = watchLease(systemClock, () => readLease(config), lease, {
    moved: () => patience.abort(),
    stale(seen) {
      stale = seen;
      patience.abort();
    },
  });
  await requestHandover(config, lease, patience.signal).finally(cancelWatch);
  return stale;
}
