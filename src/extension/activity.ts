import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Pause } from "../link/agent/pauses.ts";
import { PresenceTracker, type Activity as Report } from "../link/agent/presence.ts";
import type { Context, Presence } from "../link/protocol/values.ts";
import type { Phase } from "./phase.ts";
import type { Scope } from "./scope.ts";

/** Measuring the context walks the whole session, so during a run it waits until the hand-off is done. */
const MEASURE_DELAY_MS = 100;

export function roleOf(pi: ExtensionAPI): string | undefined {
  const flag = pi.getFlag("link-role");
  return (typeof flag === "string" && flag.trim()) || undefined;
}

/** What peers see of the session, as told by Pi's events. */
export class Activity {
  private readonly scope: Scope;
  /** In the order in which they started. */
  private readonly tools = new Map<string, string>();
  private dialogs = 0;
  /** Why the last run failed. */
  private error: string | undefined;
  /** A model that has just replied is usable, even if Pi finds its key only when it needs it. */
  private provenModel: unknown;
  private context: Context | undefined;
  private cancelMeasure: (() => void) | undefined;
  private readonly tracker: PresenceTracker;

  constructor(scope: Scope, changed: () => void) {
    this.scope = scope;
    this.tracker = new PresenceTracker({
      agent: "pi",
      role: roleOf(scope.pi),
      rings: scope.ctx.mode === "tui" || undefined,
    });
    this.measure();
    const track = scope.onAndThen(changed);
    track("agent_start", () => {
      this.error = undefined;
    });
    track("tool_execution_start", ({ toolCallId, toolName }) => void this.tools.set(toolCallId, toolName));
    track("tool_execution_end", ({ toolCallId }) => void this.tools.delete(toolCallId));
    track("agent_end", () => this.tools.clear());
    track("ui_prompt_start", () => void this.dialogs++);
    track("ui_prompt_end", () => {
      this.dialogs = Math.max(0, this.dialogs - 1);
    });
    track("session_compact", () => this.measure());
    track("session_tree", () => this.measure());
    track("model_select", () => this.measure());
    scope.on("message_end", ({ message }) => {
      if (message.role !== "assistant") return;
      this.provenModel = message.stopReason === "error" ? undefined : scope.ctx.model;
      this.cancelMeasure ??= scope.after(MEASURE_DELAY_MS, () => {
        this.measure();
        changed();
      });
    });
  }

  /** Without one, Pi would take a message in and answer it with an error. */
  get hasModel(): boolean {
    const { model, modelRegistry } = this.scope.ctx;
    return model !== undefined && (model === this.provenModel || modelRegistry.hasConfiguredAuth(model));
  }

  /** `pi -p` runs its prompts and exits, and a run of ours would make them fail. The SDK's default mode is the same. */
  get takesRuns(): boolean {
    const { mode } = this.scope.ctx;
    return mode === "tui" || mode === "rpc";
  }

  settled(error: string | undefined): void {
    this.error = error;
    this.measure();
  }

  presence(phase: Phase, pause: Pause | undefined): Presence {
    const { model, sessionManager } = this.scope.ctx;
    const activity = {
      doing: this.doing(phase),
      obstacle: this.obstacle(phase),
      error: this.error,
      context: this.context,
      model: this.hasModel ? model?.id : undefined,
      session: sessionManager.getSessionId(),
    };
    return this.tracker.of(activity, pause);
  }

  measure(): void {
    this.cancelMeasure?.();
    this.cancelMeasure = undefined;
    const usage = this.scope.ctx.getContextUsage();
    this.context = usage && { tokens: usage.tokens ?? null, window: usage.contextWindow };
  }

  /** Why mail cannot start a run. One that is under way still takes mail in. */
  private obstacle({ is }: Phase): string | undefined {
    if (is === "running") return undefined;
    if (!this.hasModel) return "no usable model";
    return this.takesRuns ? undefined : "print mode";
  }

  private doing({ is }: Phase): Report["doing"] {
    const [tool] = this.tools.values();
    if (is === "compacting") return "compacting";
    if (this.dialogs > 0) return "waiting";
    if (tool !== undefined) return `tool:${tool}`;
    return is === "starting" || is === "running" || is === "aborted" ? "thinking" : undefined;
  }
}
