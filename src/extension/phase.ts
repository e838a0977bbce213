import type { Scope } from "./scope.ts";

// Pi reports no end to any of these when another extension cancels them, so each has a limit.
const PROMPT_MS = 1000;
const SWITCH_MS = 10_000;
const START_MS = 60_000;
/** The TUI submits a prompt from the command line once its screen is up. */
const FIRST_PROMPT_MS = 300;
/** Neither a failed branch summary nor a run that fails to start reports its end. */
const POLL_MS = 100;
/** Pi puts a message off while other extensions react to a run's end, so only long idleness proves it lost. */
const LOST_AFTER_IDLE_MS = 30_000;

export type Phase =
  | { is: "idle" }
  /** Pi calls itself idle, and yet a run of ours would be in the way. */
  | { is: "held" }
  /** `own` if a batch started it. `leavesBy` is set while a change of session may be about to abort it. */
  | { is: "starting" | "running"; own: boolean; leavesBy?: number }
  /** A run was aborted, and the next moment tells whether by Esc or by /compact. */
  | { is: "aborted" }
  /** `own` if another member asked for it. */
  | { is: "compacting"; own: boolean };

interface PhaseEvents {
  changed(): void;
  /** Tells why a run was aborted. */
  aborted(cause: "stopped" | "interrupted"): void;
  /** The run that was `starting` never came. */
  failedToStart(): void;
}

/** What Pi is ready for, as one state. Each phase owns at most one timer, which ends with it. */
export class PhaseTracker {
  private readonly scope: Scope;
  private readonly events: PhaseEvents;
  private phase: Phase;
  private cancelTimer: (() => void) | undefined;

  constructor(scope: Scope, isStarting: boolean, events: PhaseEvents) {
    const { on, ctx } = scope;
    this.scope = scope;
    this.events = events;
    this.phase = ctx.signal ? { is: "running", own: false } : { is: isStarting ? "held" : "idle" };
    // Other extensions, such as one that guards the shell, may not be ready before `resources_discover`.
    if (this.phase.is === "held") this.after(START_MS, () => this.enter({ is: "idle" }));
    on("resources_discover", () => this.hold(ctx.mode === "tui" ? FIRST_PROMPT_MS : 0));

    // A prompt fails if another run starts while Pi prepares it.
    on("input", () => {
      if (ctx.isIdle()) this.hold(PROMPT_MS);
    });
    on("before_agent_start", () => {
      if (this.phase.is !== "starting") this.expectRun(false);
    });
    on("agent_start", () => this.enter({ own: false, ...this.phase, is: "running" }));
    on("session_before_switch", () => this.expectSwitch());
    on("session_before_fork", () => this.expectSwitch());
    on("session_before_compact", ({ reason }) => {
      if (reason === "manual") this.summarise();
    });
    on("session_before_tree", ({ preparation }) => {
      if (preparation.userWantsSummary) this.summarise();
    });
    on("session_compact_failed", ({ reason }) => {
      if (reason === "manual" && this.phase.is === "aborted") this.enter({ is: "idle" }, "interrupted");
    });
  }

  get current(): Phase {
    return this.phase;
  }

  private get isAtWork(): boolean {
    return this.phase.is === "starting" || this.phase.is === "running" || this.phase.is === "compacting";
  }

  expectRun(own: boolean): void {
    this.enter({ is: "starting", own });
    this.whenIdleFor(own ? LOST_AFTER_IDLE_MS : 0, () => {
      this.enter({ is: "idle" });
      this.events.failedToStart();
    });
  }

  settled(wasAborted: boolean): void {
    const switchMs = ("leavesBy" in this.phase ? (this.phase.leavesBy ?? 0) : 0) - performance.now();
    this.enter({ is: wasAborted ? "aborted" : "idle" });
    if (switchMs > 0) this.hold(switchMs, "interrupted");
    else if (wasAborted) {
      // A /compact begins, or fails, within this tick.
      this.after(0, () => this.enter({ is: "idle" }, this.scope.ctx.isIdle() ? "stopped" : "interrupted"));
    }
  }

  /** Pi still calls itself idle for a moment after a compaction is asked for. */
  async whileCompacting(work: () => Promise<unknown>): Promise<void> {
    this.enter({ is: "compacting", own: true });
    try {
      await work();
    } finally {
      this.scope.guard(() => this.phase.is === "compacting" && this.enter({ is: "idle" }));
    }
  }

  /** A change of session is under way, so mail is held for the next session. */
  private expectSwitch(): void {
    if (this.phase.is === "starting" || this.phase.is === "running") {
      this.phase = { ...this.phase, leavesBy: performance.now() + SWITCH_MS };
    } else this.hold(SWITCH_MS);
  }

  private hold(ms: number, abortCause?: "interrupted"): void {
    if (this.isAtWork) return;
    this.enter({ is: "held" }, abortCause);
    this.after(ms, () => this.enter({ is: "idle" }));
  }

  private summarise(): void {
    if (this.isAtWork) return;
    this.enter({ is: "compacting", own: false }, "interrupted");
    this.whenIdleFor(0, () => this.enter({ is: "idle" }));
  }

  private whenIdleFor(ms: number, then: () => void, idleMs = 0): void {
    this.after(POLL_MS, () => {
      if (!this.scope.ctx.isIdle()) this.whenIdleFor(ms, then);
      else if (idleMs < ms) this.whenIdleFor(ms, then, idleMs + POLL_MS);
      else then();
    });
  }

  private after(ms: number, run: () => void): void {
    this.cancelTimer = this.scope.after(ms, run);
  }

  private enter(phase: Phase, abortCause: "stopped" | "interrupted" = "stopped"): void {
    const wasAborted = this.phase.is === "aborted";
    this.cancelTimer?.();
    this.phase = phase;
    if (wasAborted) this.events.aborted(abortCause);
    this.events.changed();
  }
}
