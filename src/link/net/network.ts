import type { Config } from "../base/config.ts";
import { hasCode, LinkError } from "../base/errors.ts";
import { checkRuntime } from "../base/runtime.ts";
import type { Network } from "../client/connector.ts";
import { type Endpoint, portOf } from "./endpoint.ts";
import { noHub, olderHub } from "./handshake.ts";
import { readLease } from "./lease.ts";
import { holdLock } from "./process-lock.ts";
import { readSecret } from "./secret.ts";

/** Late enough to stay out of Pi's start-up. */
const PRELOAD_MS = 300;

/** The hub and its store load only in a process that comes to need them. */
export const loadHub = (): Promise<typeof import("./serve.ts")> => import("./serve.ts");

async function loadDial(): Promise<typeof import("./dial.ts")> {
  checkRuntime(process.versions.bun);
  return import("./dial.ts");
}

/** A member needs a hub that is as new as itself. A watcher does not. */
export function networkOf(config: Config, role: "member" | "watcher"): Network {
  const acceptsOlder = role === "watcher";
  if (config.tunnel) return throughTunnel(config, config.tunnel, acceptsOlder);
  // With the hub's code at hand, a member takes over within milliseconds, even once its package was updated.
  if (role === "member") setTimeout(() => loadHub().catch(() => {}), PRELOAD_MS).unref();

  const port = portOf(config);
  const askOlderHub = olderHubAsker(config);
  return {
    async dial(lease, listener, signal) {
      const { dial } = await loadDial();
      // Without a secret no hub can be reached, and the next one makes it.
      if (readSecret(config) === undefined) throw noHub(config);
      if (lease) {
        return dial(config, lease, listener, { signal, acceptsOlder }).catch(async (error: unknown) => {
          if (!hasCode(error, "older_hub") || !(await askOlderHub(lease))) throw error;
          throw noHub(config);
        });
      }
      if (!acceptsOlder) throw noHub(config);
      // A hub from before there were leases has only the port.
      return dial(config, port, listener, { signal, acceptsOlder }).catch(() =>
        Promise.reject(noHub(config)),
      );
    },
    election: {
      look: () => readLease(config),
      lock: () => holdLock(config),
      async contend(seen, host, events) {
        const { serve } = await loadHub();
        return serve(config, seen, host, events).catch(async (error: unknown) => {
          if (seen || !hasCode(error, "store_locked") || !(await askOlderHub(port))) throw error;
          return undefined;
        });
      },
    },
  };
}

function throughTunnel(config: Config, tunnel: Endpoint, acceptsOlder: boolean): Network {
  let downSince: number | undefined;
  return {
    async dial(_lease, listener, signal) {
      try {
        const wire = await (await loadDial()).dial(config, tunnel, listener, { signal, acceptsOlder });
        downSince = undefined;
        return wire;
      } catch (error) {
        // A change of hub at the other end is over before this.
        downSince ??= performance.now();
        if (!hasCode(error, "no_hub") || performance.now() - downSince < 1000) throw error;
        throw new LinkError("hub_silent", noHub(config).message);
      }
    },
  };
}

/** Resolves to whether an older hub there has stepped down. One is asked only once, or the two would take turns. */
function olderHubAsker(config: Config): (endpoint: Endpoint) => Promise<boolean> {
  let hasAsked = false;
  return async (endpoint) => {
    const { probe, requestHandover } = await loadDial();
    const isOlder = await probe(config, endpoint).then(
      () => false,
      (error: unknown) => hasCode(error, "older_hub"),
    );
    if (!isOlder || hasAsked) return false;
    await requestHandover(config, endpoint).catch(() => Promise.reject(olderHub(config)));
    hasAsked = true;
    return true;
  };
}
