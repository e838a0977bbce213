import { setTimeout as sleep } from "node:timers/promises";
import { systemClock } from "../base/clock.ts";
import type { Config } from "../base/config.ts";
import { Client } from "../client/client.ts";
import type { Network } from "../client/connector.ts";

import type { Served } from "../net/serve.ts";
import { runHub } from "../net/standalone.ts";
import { openNats } from "./connection.ts";
import { explain } from "./faults.ts";
import { OutboundQueues } from "./outbound-queues.ts";
import { pipeTo } from "./pipe.ts";
import { Relay, type RelayHost } from "./relay.ts";
import { RemoteRosters } from "./remote-rosters.ts";
import type { NatsSettings } from "./settings.ts";

const REVIEW_MS = 1000;
const FIRST_RETRY_MS = 100;
const LONGEST_RETRY_MS = 2000;

interface BridgeOptions {
  readonly machine: string;
  readonly settings: NatsSettings;
  /** Called each time that mail can flow again. */
  linked(server: string): void;
  /** Trouble that the bridge outlives. */
  warn(message: string): void;
}

/** Like `runHub`, with a bridge to the other machines. The hub never waits for it. */
export async function runBridgedHub(
  config: Config,
  options: BridgeOptions,
  signal: AbortSignal,
  listening: () => void,
): Promise<void> {
  const over = new AbortController();
  const started = Promise.withResolvers<void>();
  let current: Served;
  const hub = runHub(config, over.signal, {
    warning: options.warn,
    listening(served) {
      current = served;
      listening();
      started.resolve();
    },
  });
  await Promise.race([hub, started.promise]);
  const network: Network = { dial: async (_lease, listener) => pipeTo(current.accept, listener) };
  const bridge = new Bridge(network, options).run(AbortSignal.any([signal, over.signal]));
  try {
    await Promise.race([hub, bridge]);
  } finally {
    over.abort();
    await Promise.allSettled([hub, bridge]);
  }
}

/** A client of this machine's hub that carries mail and presence over one NATS connection after another. */
class Bridge implements RelayHost {
  readonly machine: string;
  readonly hub: Client;
  readonly queues: OutboundQueues;
  readonly remotes: RemoteRosters;
  private readonly options: BridgeOptions;
  private state: "starting" | "up" | "down" = "starting";
  private retryMs = FIRST_RETRY_MS;
  private lastWarning = "";

  constructor(network: Network, options: BridgeOptions) {
    const { machine } = options;
    this.machine = machine;
    this.options = options;
    this.hub = new Client({ network, clock: systemClock, greeting: () => ({ type: "bridge", machine }) });
    this.hub.on("welcome", () => this.enter(this.state));
    this.queues = new OutboundQueues(this.hub);
    this.remotes = new RemoteRosters(this.hub, machine);
  }

  async run(signal: AbortSignal): Promise<void> {
    const reviews = setInterval(() => this.remotes.review(), REVIEW_MS);
    try {
      await this.hub.connecting();
      while (!signal.aborted) {
        try {
          await Relay.run(this, await openNats(this.options.settings), signal);
        } catch (error) {
          await this.recover(error, signal);
        }
      }
    } finally {
      clearInterval(reviews);
      await this.hub.close();
    }
  }

  linked(server: string): void {
    this.enter("up");
    this.retryMs = FIRST_RETRY_MS;
    this.lastWarning = "";
    this.options.linked(server);
  }

  warn(message: string): void {
    if (message !== this.lastWarning) this.options.warn(message);
    this.lastWarning = message;
  }

  /** A refusal is fatal if the settings have never worked. If they once did, the server may yet be repaired. */
  private async recover(error: unknown, signal: AbortSignal): Promise<void> {
    const fault = explain(error);
    if (fault.code === "machine_taken" || (fault.code === "nats_refused" && this.state === "starting"))
      throw fault;
    if (this.state === "up") this.enter("down");
    this.warn(`${fault.message} Mail for other machines waits here while the hub keeps trying.`);
    await sleep(this.retryMs, undefined, { signal }).catch(() => {});
    this.retryMs = Math.min(2 * this.retryMs, LONGEST_RETRY_MS);
  }

  private enter(state: typeof this.state): void {
    this.state = state;
    this.hub.tell({ type: "uplink", up: state === "up" });
  }
}
