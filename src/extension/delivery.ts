import type { AgentEndEvent, TurnEndEvent, TurnEndEventResult } from "@earendil-works/pi-coding-agent";
import type { Agent, RunResult, Runtime } from "../link/agent/agent.ts";
import { formatBatch } from "../link/agent/batch.ts";
import { type Letter, wakes } from "../link/client/inbox.ts";
import type { Activity } from "./activity.ts";
import { BATCH_TYPE, type BatchDetails } from "./panel.ts";
import { Receipts } from "./receipts.ts";
import type { Scope } from "./scope.ts";

/** Pi calls itself idle while it prepares a prompt, and fails that prompt if another run starts first. */
const PROMPT_MS = 1000;
/** The same goes for a prompt on the command line, which Pi submits once its screen is up. */
const STARTUP_MS = 300;
/** Pi puts a message off while other extensions react to a run's end, so only long idleness proves it lost. */
const LOST_AFTER_IDLE_SECONDS = 30;

interface BatchMessage {
  customType: string;
  content: string;
  display: true;
  details: BatchDetails;
}

/** The terminal, as delivery needs it. */
interface Owner {
  agent(): Agent;
  /** Tells the hub this terminal's status at once. */
  publish(): void;
  /** Brings the hub and the screen up to date, shortly. */
  refresh(): void;
}

/**
 * Puts mail into Pi at the three points where it cannot get lost: into an idle session, beside a prompt,
 * and at the end of a turn. It never uses Pi's steering queue, which Esc empties.
 */
export class Delivery implements Runtime {
  private readonly scope: Scope;
  private readonly activity: Activity;
  private readonly owner: Owner;
  private readonly receipts: Receipts;
  private lastRun: RunResult = resultOf([]);
  private cancelHold: (() => void) | undefined;
  /** Set while a batch is on its way through `sendMessage`. */
  private cancelLossWatch: (() => void) | undefined;
  private offTurnEnd: (() => void) | undefined;

  constructor(scope: Scope, activity: Activity, owner: Owner) {
    this.scope = scope;
    this.activity = activity;
    this.owner = owner;
    this.receipts = new Receipts(scope.ctx);
    if (scope.ctx.mode === "tui") this.holdFor(STARTUP_MS);

    const { on } = scope;
    on("input", ({ source }) => {
      if (!activity.running) this.holdFor(PROMPT_MS);
      if (source !== "extension") owner.agent().humanSpoke();
    });
    // Mail is for the session to come, and a run that this aborts was not stopped by Esc.
    on("session_before_switch", () => this.holdFor(PROMPT_MS));
    on("session_before_fork", () => this.holdFor(PROMPT_MS));
    on("before_agent_start", ({ messageType }) => {
      this.release();
      const message = messageType === "user" ? this.takeForRun() : undefined;
      return message && { message };
    });
    // Pi appends a message only after announcing its end.
    on(
      "message_end",
      scope.deferred(() => this.collect()),
    );
    on("turn_start", () => this.collect());
    on("tool_execution_start", () => this.collect());
    on("agent_end", ({ messages }) => {
      this.lastRun = resultOf(messages);
    });
    on("agent_settled", ({ aborted }) => this.settled(aborted));
  }

  readiness(): "idle" | "running" | "blocked" {
    const { activity, scope } = this;
    if (activity.running) return "running";
    // `pi -p` runs its prompts and exits. A run of ours would make them fail.
    const takesRuns = scope.ctx.mode === "tui" || scope.ctx.mode === "rpc";
    const isFree = this.isIdle() && !this.cancelHold && !this.receipts.awaitsPlacement;
    return takesRuns && isFree && activity.hasModel ? "idle" : "blocked";
  }

  deliver(batch: Letter[]): void {
    this.scope.pi.sendMessage(this.handOver(batch), { triggerTurn: wakes(batch) });
    this.watchForLoss(LOST_AFTER_IDLE_SECONDS);
    if (!wakes(batch)) this.collect();
  }

  /** Pi copies the whole session for each turn that has a `turn_end` handler, so ours is there only if needed. */
  changed(): void {
    if (!this.scope.isOpen) return;
    this.owner.refresh();
    if (this.owner.agent().member.inbox.size > 0) {
      this.offTurnEnd ??= this.scope.on("turn_end", (event) => this.turnEnded(event));
    } else {
      this.offTurnEnd?.();
      this.offTurnEnd = undefined;
    }
  }

  async compact(customInstructions: string | undefined): Promise<void> {
    const { activity, scope } = this;
    if (typeof scope.ctx.compact !== "function") throw new Error("unsupported");
    // Compacting would abort the run.
    if (activity.running || !this.isIdle() || this.receipts.awaitsPlacement) throw new Error("busy");
    activity.servingCompaction = true;
    this.changed();
    try {
      await new Promise((onComplete, onError) =>
        scope.ctx.compact({ customInstructions, onComplete, onError }),
      );
    } finally {
      activity.servingCompaction = false;
      this.changed();
      this.owner.agent().nudge();
    }
  }

  /** The last chance to acknowledge what has reached the session. */
  finish(): void {
    this.collect();
  }

  private isIdle(): boolean {
    return this.scope.ctx.isIdle() && !this.activity.servingCompaction;
  }

  private turnEnded(event: TurnEndEvent): TurnEndEventResult | undefined {
    const { ctx } = this.scope;
    if (event.outcome !== "completed" || ctx.signal?.aborted) return undefined;
    // A run that is about to end is left to: its final text answers its own asks, not those of the next batch.
    if (event.toolResults.length === 0 && !ctx.hasPendingMessages()) return undefined;
    const message = this.takeForRun();
    return message && { entries: [...event.entries, { type: "custom_message", ...message }], continue: true };
  }

  private takeForRun(): BatchMessage | undefined {
    this.collect();
    const batch = this.receipts.awaitsPlacement ? [] : this.owner.agent().take();
    return batch.length > 0 ? this.handOver(batch) : undefined;
  }

  private handOver(batch: Letter[]): BatchMessage {
    this.receipts.expect(batch);
    const outcomes = batch.flatMap((letter) =>
      letter.type === "answer" ? [{ from: letter.from, outcome: letter.outcome }] : [],
    );
    const details = { ids: batch.map(({ id }) => id), ...(outcomes.length > 0 && { outcomes }) };
    return { customType: BATCH_TYPE, content: formatBatch(batch, Date.now()), display: true, details };
  }

  private collect(): void {
    const stored = this.receipts.takeStored();
    if (stored.length > 0) {
      // The status goes first, or peers could see an idle terminal with no mail as it starts to work.
      this.owner.publish();
      this.owner.agent().stored(stored);
      this.owner.refresh();
    }
    if (this.receipts.awaitsPlacement) return;
    this.cancelLossWatch?.();
    this.cancelLossWatch = undefined;
  }

  private settled(aborted: boolean): void {
    const result: RunResult = aborted ? { outcome: "failed", text: "Its run was aborted." } : this.lastRun;
    this.collect();
    if (!this.cancelLossWatch) this.giveBack();
    this.activity.settled(!aborted && result.outcome === "failed");
    this.owner.agent().settled(result);
    if (!aborted || this.cancelHold) return;
    // /compact aborts a run too. Only if Pi then stays idle did the human mean to stop the agent.
    this.holdFor(0, () => this.scope.ctx.isIdle() && this.owner.agent().interrupted());
  }

  private watchForLoss(secondsLeft: number): void {
    this.cancelLossWatch = this.scope.after(1000, () => {
      this.collect();
      if (!this.receipts.awaitsPlacement) return;
      if (!this.isIdle() || this.activity.dialogOpen) this.watchForLoss(LOST_AFTER_IDLE_SECONDS);
      else if (secondsLeft > 0) this.watchForLoss(secondsLeft - 1);
      else this.giveBack();
    });
  }

  private giveBack(): void {
    const lost = this.receipts.takeUnplaced();
    if (lost.length > 0) this.owner.agent().lost(lost);
    this.cancelLossWatch = undefined;
  }

  private holdFor(ms: number, then?: () => void): void {
    this.release();
    this.cancelHold = this.scope.after(ms, () => {
      this.release();
      then?.();
      this.owner.agent().nudge();
    });
  }

  private release(): void {
    this.cancelHold?.();
    this.cancelHold = undefined;
  }
}

function resultOf(messages: AgentEndEvent["messages"]): RunResult {
  const last = messages.findLast((message) => message.role === "assistant");
  if (last?.stopReason === "error" || last?.stopReason === "aborted") {
    return { outcome: "failed", text: last.errorMessage ?? "Its model gave an error." };
  }
  const text = last?.content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
  return { outcome: "finished", text: text?.trim() || "(It ended without any text.)" };
}
