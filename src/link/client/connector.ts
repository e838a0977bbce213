import type { Cancel, Clock } from "../base/clock.ts";
import { explain, frozenHub, hasCode, type LinkError } from "../base/errors.ts";
import type { Lease, Wire, WireListener } from "../protocol/wire.ts";
import { LOOKS_UNTIL_STALE, watchLease } from "./lease-watch.ts";

/** The member in whose process a hub runs. */
export interface Host {
  terminal: string;
  name: string;
}

export interface HostEvents {
  stopped(fault?: LinkError): void;
  /** Trouble that costs less than the link. */
  warning(message: string): void;
}

/** The way to the hub. */
export interface Network {
  /** Rejects with `no_hub` if nothing listens, `hub_silent` if nothing answers, or with a lasting fault. */
  dial(lease: Lease | undefined, listener: WireListener, signal: AbortSignal): Promise<Wire>;
  /** Absent at the far end of a tunnel. */
  readonly election?: {
    /** Never throws. */
    look(): Lease | undefined;
    /** Starts a hub in this process, unless the lease differs from `seen` by now. May reject with `store_locked`. */
    contend(seen: Lease | undefined, host: Host, events: HostEvents): Promise<{ stop(): void } | undefined>;
    /** The id of the lock by which a hub can tell whether this process lives. Never throws. */
    lock(): string | undefined;
  };
}

interface ConnectorEvents extends WireListener, Pick<HostEvents, "warning"> {
  opened(wire: Wire): void;
  /** Trying goes on, but may not help until someone acts. */
  fault(error: LinkError): void;
  /** The hub that was silent is at work again. */
  recovered(): void;
}

const FAULT_RETRY_MS = 2000;
const TURN_MS = 10;
const LONGEST_LINE_MS = 50;
const LONGEST_BACKOFF_MS = 250;
/** An election is over long before this many tries, or this many looks at a stale lease. */
const TRIES_BEFORE_FAULT = 12;
const LOOKS_BEFORE_FAULT = LOOKS_UNTIL_STALE + 4;

/** Keeps one connection to the hub, and stands for election when the hub is dead or frozen. */
export class Connector {
  private readonly network: Network;
  private readonly clock: Clock;
  private readonly host: (() => Host) | undefined;
  private readonly events: ConnectorEvents;
  private wire: Wire | undefined;
  /** Ends the dial that is under way. */
  private attempt = new AbortController();
  private hub: { stop(): void } | "contending" | undefined;
  private cancelWatch: Cancel | undefined;
  private cancelRetry: Cancel | undefined;
  private cancelStandBack: Cancel | undefined;
  private tries = 0;
  private restMs = 0;
  private stopped = false;

  /** Without a `host`, it only ever dials. */
  constructor(network: Network, clock: Clock, host: (() => Host) | undefined, events: ConnectorEvents) {
    this.network = network;
    this.clock = clock;
    this.host = host;
    this.events = events;
    // Deferred, so that the host's own start-up comes first.
    this.cancelRetry = clock.after(0, () => void this.connect());
  }

  /** The connection works, so the next loss is met at full speed again. */
  established(): void {
    this.tries = 0;
  }

  /** The hub turned us away, so coming straight back would only spin. */
  turnedAway(): void {
    this.restMs = FAULT_RETRY_MS;
  }

  /** A crowd of contenders would slow the winner down, so members look for the next hub in turn. */
  waitInLine(place: number): void {
    this.restMs ||= Math.min(place * TURN_MS, LONGEST_LINE_MS);
  }

  /** Leaves the next election to someone else. */
  standBack(ms: number): void {
    this.cancelStandBack?.();
    this.cancelStandBack = this.clock.after(ms, () => {
      this.cancelStandBack = undefined;
    });
  }

  /** Keeps the present connection, but makes no other. */
  retire(): void {
    this.stopped = true;
    this.attempt.abort();
    this.cancelWatch?.();
    this.cancelRetry?.();
  }

  stop(): void {
    this.retire();
    this.wire?.close();
    if (typeof this.hub === "object") this.hub.stop();
    this.cancelStandBack?.();
  }

  private async connect(): Promise<void> {
    const lease = this.network.election?.look();
    try {
      if (await this.dial(lease)) return;
      this.cancelWatch?.();
      if (await this.contend(lease)) return void this.connect();
    } catch (error) {
      this.report(explain(error));
    }
    this.retry();
  }

  private async dial(lease: Lease | undefined): Promise<boolean> {
    if (this.stopped) return false;
    this.attempt = new AbortController();
    const { signal } = this.attempt;
    this.watch(lease);
    const listener: WireListener = {
      message: (text) => this.stopped || this.events.message(text),
      closed: () => {
        this.wire = undefined;
        this.events.closed();
        this.retry();
      },
    };
    try {
      this.wire = await this.network.dial(lease, listener, signal);
    } catch (error) {
      if (hasCode(error, "no_hub")) return false;
      throw error;
    }
    if (signal.aborted) this.wire.close();
    else this.events.opened(this.wire);
    return true;
  }

  private watch(first: Lease | undefined): void {
    const { election } = this.network;
    if (!election) return;
    const moved = (): void => {
      this.attempt.abort();
      this.wire?.close();
    };
    this.cancelWatch = watchLease(this.clock, election.look, first, {
      moved,
      renewed: () => this.events.recovered(),
      stale: (lease, looks) => {
        if (looks === LOOKS_BEFORE_FAULT) this.events.fault(frozenHub(lease));
        const { attempt } = this;
        this.contend(lease).then(
          (hasWon) => hasWon && attempt === this.attempt && moved(),
          // The frozen hub itself holds the lock, which the fault above says better.
          (error: unknown) => hasCode(error, "store_locked") || this.report(explain(error)),
        );
      },
    });
  }

  private async contend(seen: Lease | undefined): Promise<boolean> {
    const { election } = this.network;
    if (!election || !this.host || this.hub || this.cancelStandBack || this.stopped) return false;
    let hub: { stop(): void } | undefined;
    this.hub = "contending";
    try {
      hub = await election.contend(seen, this.host(), {
        warning: this.events.warning,
        stopped: () => {
          this.hub = hub = undefined;
          // Whatever made this process step down, such as Ctrl+Z, may not have run its course yet.
          if (!this.stopped) this.standBack(100);
        },
      });
    } finally {
      this.hub = hub;
    }
    if (this.stopped) hub?.stop();
    return hub !== undefined && !this.stopped;
  }

  private report(fault: LinkError): void {
    if (this.stopped || (fault.code === "store_locked" && this.tries < TRIES_BEFORE_FAULT)) return;
    if (!isTransient(fault)) this.restMs = FAULT_RETRY_MS;
    this.events.fault(fault);
  }

  private retry(): void {
    this.cancelWatch?.();
    if (this.stopped) return;
    const delay = this.restMs || Math.min(2 ** this.tries - 1, LONGEST_BACKOFF_MS);
    this.restMs = 0;
    this.tries++;
    if (delay === 0) void this.connect();
    else this.cancelRetry = this.clock.after(delay, () => void this.connect());
  }
}

/** A fault that may end by itself, so that requests should wait it out. */
export function isTransient({ code }: LinkError): boolean {
  return code === "hub_silent" || code === "store_locked";
}
