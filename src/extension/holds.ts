import type { Scope } from "./scope.ts";

// Pi reports no end to any of these when another extension cancels them, so each hold has a limit.
const PROMPT_MS = 1000;
const SWITCH_MS = 10_000;
const START_MS = 60_000;
/** The TUI submits a prompt from the command line once its screen is up. */
const FIRST_PROMPT_MS = 300;

/** The moments in which Pi calls itself idle, and yet a run of ours would be in the way. */
export class Holds {
  private readonly scope: Scope;
  private readonly released: () => void;
  private cancel: (() => void) | undefined;

  constructor(scope: Scope, isStarting: boolean, released: () => void) {
    this.scope = scope;
    this.released = released;
    const { on, ctx } = scope;

    // Other extensions, such as one that guards the shell, may not be ready before this event.
    if (isStarting) this.hold(START_MS);
    on("resources_discover", () => this.hold(ctx.mode === "tui" ? FIRST_PROMPT_MS : 0));

    // A prompt fails if another run starts while Pi prepares it.
    on("input", () => void (ctx.isIdle() && this.hold(PROMPT_MS)));
    on("before_agent_start", () => this.release());

    // Mail is for the session to come.
    on("session_before_switch", () => this.hold(SWITCH_MS));
    on("session_before_fork", () => this.hold(SWITCH_MS));

    on("session_compact_failed", () => this.release());
  }

  get active(): boolean {
    return this.cancel !== undefined;
  }

  /**
   * Calls `confirmed` if the human meant to stop the agent. Runs are also aborted by a switch of session,
   * which has begun by now, and by /compact, which begins or fails within this tick.
   */
  afterAbort(confirmed: () => void): void {
    if (!this.active) this.hold(0, () => this.scope.ctx.isIdle() && confirmed());
  }

  private hold(ms: number, lapsed?: () => void): void {
    this.cancel?.();
    this.cancel = this.scope.after(ms, () => {
      lapsed?.();
      this.release();
    });
  }

  private release(): void {
    if (!this.cancel) return;
    this.cancel();
    this.cancel = undefined;
    this.released();
  }
}
