import type { Pause } from "../link/agent/agent.ts";
import type { Context, Presence } from "../link/protocol/values.ts";
import { cut } from "../link/text.ts";
import type { Scope } from "./scope.ts";

/** Measuring the context walks the whole session, so during a run it waits until the hand-off is done. */
const MEASURE_DELAY_MS = 100;
/** A failed branch summary reports no end. */
const SUMMARY_POLL_MS = 100;

const PAUSES = {
  hand: "by hand",
  esc: "after Esc",
  brake: "idle talk",
} as const;

/** What the session is doing, as told by Pi's events. */
export class Activity {
  /** From `agent_start` to `agent_settled`, retries and automatic compaction included. */
  running = false;
  /** Another terminal's request is being served. Pi still calls itself idle for a moment after that begins. */
  servingCompaction = false;
  private readonly scope: Scope;
  private readonly changed: () => void;
  /** In the order in which they started. */
  private readonly tools = new Map<string, string>();
  private dialogs = 0;
  private summarising = false;
  private failed = false;
  /** A model that has just replied is usable, even if Pi finds its key only when it needs it. */
  private provenModel: unknown;
  private context: Context | undefined;
  private cancelMeasure: (() => void) | undefined;
  private shown = { status: "", since: 0 };

  constructor(scope: Scope, changed: () => void) {
    this.scope = scope;
    this.changed = changed;
    this.running = scope.ctx.signal !== undefined;
    this.measure();
    const { on } = scope;
    const update =
      <Event>(apply: (event: Event) => unknown) =>
      (event: Event): void => {
        apply(event);
        changed();
      };

    on(
      "agent_start",
      update(() => Object.assign(this, { running: true, failed: false })),
    );
    on(
      "tool_execution_start",
      update(({ toolCallId, toolName }) => this.tools.set(toolCallId, toolName)),
    );
    on(
      "tool_execution_end",
      update(({ toolCallId }) => this.tools.delete(toolCallId)),
    );
    on(
      "agent_end",
      update(() => this.tools.clear()),
    );
    on(
      "ui_prompt_start",
      update(() => this.dialogs++),
    );
    on(
      "ui_prompt_end",
      update(() => this.dialogs > 0 && this.dialogs--),
    );
    on(
      "session_before_compact",
      update(({ reason }) => reason === "manual" && this.watchSummary()),
    );
    on(
      "session_before_tree",
      update(({ preparation }) => preparation.userWantsSummary && this.watchSummary()),
    );
    on(
      "session_compact",
      update(() => this.endSummary()),
    );
    on(
      "session_compact_failed",
      update(() => this.endSummary()),
    );
    on(
      "session_tree",
      update(() => this.endSummary()),
    );
    on(
      "model_select",
      update(() => this.measure()),
    );
    on("message_end", ({ message }) => {
      if (message.role !== "assistant") return;
      this.provenModel = message.stopReason === "error" ? undefined : scope.ctx.model;
      this.cancelMeasure ??= scope.after(MEASURE_DELAY_MS, update(() => this.measure()) as () => void);
    });
  }

  get dialogOpen(): boolean {
    return this.dialogs > 0;
  }

  /** Without one, Pi would take a message in and answer it with an error. */
  get hasModel(): boolean {
    const { model, modelRegistry } = this.scope.ctx;
    return model !== undefined && (model === this.provenModel || modelRegistry.hasConfiguredAuth(model));
  }

  settled(failed: boolean): void {
    this.running = false;
    this.failed = failed;
    this.measure();
    this.changed();
  }

  presence(pause: Pause | undefined): Presence {
    const { model, sessionManager } = this.scope.ctx;
    const { hasModel } = this;
    const paused = pause ? PAUSES[pause] : hasModel || this.running ? undefined : "no usable model";
    const status = cut(this.status(paused !== undefined), 200);
    if (status !== this.shown.status) this.shown = { status, since: Date.now() };
    return {
      ...this.shown,
      paused,
      context: this.context,
      model: model && hasModel ? cut(model.id, 200) : undefined,
      session: cut(sessionManager.getSessionId(), 200),
    };
  }

  private status(isPaused: boolean): string {
    const [tool] = this.tools.values();
    if (this.summarising || this.servingCompaction) return "compacting";
    if (this.dialogOpen) return "waiting";
    if (tool !== undefined) return `tool:${tool}`;
    if (this.running) return "thinking";
    if (isPaused) return "paused";
    return this.failed ? "error" : "idle";
  }

  private watchSummary(): void {
    this.summarising = true;
    this.scope.after(SUMMARY_POLL_MS, () => {
      if (!this.summarising) return;
      if (this.scope.ctx.isIdle() || this.running) this.endSummary();
      else this.watchSummary();
      this.changed();
    });
  }

  private endSummary(): void {
    this.summarising = false;
    this.measure();
  }

  measure(): void {
    this.cancelMeasure?.();
    this.cancelMeasure = undefined;
    const usage = this.scope.ctx.getContextUsage();
    const whole = (count: number): number => Math.max(0, Math.round(count) || 0);
    const tokens = usage?.tokens ?? null;
    this.context = usage && {
      tokens: tokens === null ? null : whole(tokens),
      window: whole(usage.contextWindow),
    };
  }
}
