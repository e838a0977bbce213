import type { Cancel, Clock } from "../base/clock.ts";
import type { LinkError } from "../base/errors.ts";
import { TIMES } from "../base/limits.ts";
import type { Database } from "../store/database.ts";

const LOCK_RETRY_MS = 2;
/** About two seconds' worth. */
const TRIES_BEFORE_NOTICE = 1000;

/** This hub's hold on the link. */
export interface HeldLease {
  /** False once another hub is elected, or the store is no longer the file that was opened. Never throws. */
  isHeld(): boolean;
  renew(): void;
}

/** Holds what a round has to say to one connection. */
interface Output {
  release(): void;
}

interface RoundHooks {
  /** The last chance to add to this round. */
  closing(): void;
  /** Another process has kept the store locked for a while. */
  lockedOut(): void;
  /** Nothing of this round was stored or sent. Without a `fault`, the lease has been lost. */
  failed(fault?: LinkError): void;
}

/**
 * The hub works in rounds: one synchronous transaction for all that arrived in one turn of the event loop, so
 * that a host which blocks never holds the lock. What a round says is held until its commit, so nobody hears
 * of anything that a crash could undo.
 */
export class GroupCommit {
  private readonly db: Database;
  private readonly clock: Clock;
  private readonly lease: HeldLease;
  private readonly hooks: RoundHooks;
  private readonly outputs = new Set<Output>();
  private readonly timers = new Set<Cancel>();
  private due: (() => void)[] = [];
  private renewedAt = Number.NEGATIVE_INFINITY;
  private stopped = false;

  constructor(db: Database, clock: Clock, lease: HeldLease, hooks: RoundHooks) {
    this.db = db;
    this.clock = clock;
    this.lease = lease;
    this.hooks = hooks;
  }

  /** Completes the transaction in which this hub was elected, so that a slow start deposes nobody. */
  start(work: () => void): void {
    this.guard(() => this.complete([work]));
    this.keepLease();
  }

  now(): number {
    return this.clock.now();
  }

  /** The only way into the hub's logic: `work` runs in the next round. */
  run(work: () => void): void {
    if (!this.stopped && this.due.push(work) === 1) this.clock.soon(() => this.round());
  }

  /** Runs `work` in a later round, unless it is cancelled or the hub has stopped by then. */
  after(ms: number, work: () => void): Cancel {
    let isCancelled = false;
    const cancel = this.timer(ms, () => this.run(() => isCancelled || work()));
    return () => {
      isCancelled = true;
      cancel();
    };
  }

  /** For upkeep that SQLite does not allow in a transaction. */
  between(work: () => void): void {
    this.timer(0, () => this.guard(work));
  }

  hold(output: Output): void {
    this.outputs.add(output);
  }

  /** Runs a last round, if the lock is to be had, and starts no other. */
  stop(): void {
    this.round();
    this.halt();
  }

  private round(tries = 1): void {
    if (this.due.length === 0) return;
    this.guard(() => {
      if (!this.db.begin()) {
        if (tries % TRIES_BEFORE_NOTICE === 0) this.hooks.lockedOut();
        this.timer(LOCK_RETRY_MS, () => this.round(tries + 1));
        return;
      }
      // Fencing: nobody is elected while we hold the lock, so this holds until the commit.
      if (!this.lease.isHeld()) return this.fail();
      const works = this.due;
      this.due = [];
      this.complete(works);
    });
  }

  private complete(works: readonly (() => void)[]): void {
    for (const work of works) work();
    this.hooks.closing();
    // A slow round lets the lease go stale. It is renewed before the commit frees the lock for contenders.
    if (Math.abs(this.now() - this.renewedAt) > 2 * TIMES.renewal) this.renew();
    this.db.run("COMMIT");
    for (const output of this.outputs) output.release();
    this.outputs.clear();
  }

  private keepLease(): void {
    this.timer(TIMES.renewal, () => {
      this.guard(() => (this.lease.isHeld() ? this.renew() : this.fail()));
      this.keepLease();
    });
  }

  private renew(): void {
    this.lease.renew();
    this.renewedAt = this.now();
  }

  private timer(ms: number, run: () => void): Cancel {
    if (this.stopped) return () => {};
    const cancel: Cancel = () => {
      stopTimer();
      this.timers.delete(cancel);
    };
    const stopTimer = this.clock.after(ms, () => {
      this.timers.delete(cancel);
      run();
    });
    this.timers.add(cancel);
    return cancel;
  }

  private guard(work: () => void): void {
    if (this.stopped) return;
    try {
      work();
    } catch (error) {
      // A store that was deleted under us fails in many ways, none of which needs a cure.
      this.fail(this.lease.isHeld() ? this.db.failure(error) : undefined);
    }
  }

  private fail(fault?: LinkError): void {
    this.halt();
    this.hooks.failed(fault);
  }

  private halt(): void {
    this.stopped = true;
    for (const cancel of this.timers) cancel();
  }
}
