import type { Cancel, Clock } from "../base/clock.ts";
import { TIMES } from "../base/limits.ts";

/** Notices a hub that stays silent while requests wait for it. */
export class Watchdog {
  private readonly clock: Clock;
  private readonly isWaiting: () => boolean;
  private readonly silent: () => void;
  private cancel: Cancel | undefined;
  private lastHeard = 0;

  constructor(clock: Clock, isWaiting: () => boolean, silent: () => void) {
    this.clock = clock;
    this.isWaiting = isWaiting;
    this.silent = silent;
  }

  /** Does nothing if it is already running. */
  start(): void {
    this.cancel ??= this.clock.after(TIMES.stall, () => this.check());
  }

  heard(): void {
    if (!this.isWaiting()) this.stop();
    this.lastHeard = this.clock.now();
  }

  stop(): void {
    this.cancel?.();
    this.cancel = undefined;
  }

  private check(): void {
    this.cancel = undefined;
    if (!this.isWaiting()) return;
    // A timer may fire a millisecond early.
    if (this.clock.now() - this.lastHeard < TIMES.stall - 1) this.start();
    else this.silent();
  }
}
