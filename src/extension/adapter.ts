import { setTimeout as sleep } from "node:timers/promises";
import type {
  InputEvent,
  InputEventResult,
  TurnEndEvent,
  TurnEndEventResult,
} from "@earendil-works/pi-coding-agent";
import type { Adapter, Batch, Readiness, RunEnd } from "../link/agent/adapter.ts";
import { capacityFor } from "../link/agent/capacity.ts";
import type { Dispatcher } from "../link/agent/dispatcher.ts";
import type { Activity } from "./activity.ts";
import { FreshRuns } from "./fresh.ts";
import { type BatchMessage, batchMessage } from "./panel.ts";
import { PhaseTracker } from "./phase.ts";
import { entriesSince, isOnBranch, Receipts } from "./receipts.ts";
import { hasReadOthers, usageOf, watchRuns } from "./runs.ts";
import type { Scope } from "./scope.ts";

const FINISH = { polls: 200, ms: 25 };

/** The terminal, as its adapter needs it. */
interface Owner {
  dispatcher(): Dispatcher;
  /** Tells the hub this terminal's status at once. */
  publish(): void;
  /** Brings the hub and the screen up to date, shortly. */
  refresh(): void;
  /** False if the agent has no open question for its human. */
  answerQuestion(text: string): boolean;
}

/**
 * Puts batches into Pi at the three points where they cannot get lost: into an idle session, beside a prompt,
 * and at the end of a turn. It never uses Pi's steering queue, which Esc empties.
 */
export class PiAdapter implements Adapter {
  readonly kind = "agent";
  readonly phase: PhaseTracker;
  private readonly scope: Scope;
  private readonly activity: Activity;
  private readonly owner: Owner;
  private readonly receipts: Receipts;
  private readonly fresh: FreshRuns;
  /** The entry of the batch that began the present run, if one did. */
  private runStart: string | undefined;
  /** Pi reports our own abort as it does Esc, so this tells the two apart. */
  private isAborting = false;
  private offTurnEnd: (() => void) | undefined;

  constructor(scope: Scope, activity: Activity, isStarting: boolean, owner: Owner) {
    this.scope = scope;
    this.activity = activity;
    this.owner = owner;
    this.fresh = new FreshRuns(scope);
    this.phase = new PhaseTracker(scope, isStarting, {
      changed: () => {
        owner.refresh();
        owner.dispatcher().poke();
      },
      aborted: (cause) => this.endRun({ is: cause }),
      failedToStart: () => this.giveBack(),
    });
    this.receipts = new Receipts(scope.ctx.sessionManager, {
      entered: (batch, entryId) => {
        if (batch.wakes) this.runStart ??= entryId;
        owner.dispatcher().entered(batch);
        // After /tree the model no longer has the question, which a reminder will quote.
        if (batch.task && !isOnBranch(scope.ctx.sessionManager, batch.task)) owner.dispatcher().mark();
      },
      stored: (batch) => {
        // The status goes first, or peers could see an idle terminal with no mail as it starts to work.
        owner.publish();
        owner.dispatcher().stored(batch);
        owner.publish();
        owner.refresh();
      },
    });

    const { on } = scope;
    const collect = (): void => this.receipts.collect();
    on("input", (event) => this.prompted(event));
    on("before_agent_start", ({ messageType }) => {
      const message = messageType === "user" ? this.take("start") : undefined;
      return message && { message };
    });
    // Pi appends a message only after announcing its end.
    on("message_end", scope.deferred(collect));
    on("turn_start", collect);
    on("tool_execution_start", collect);
    watchRuns(scope, {
      replied: (text) => this.endRun({ is: "replied", text }),
      settled: (end) => this.settled(end),
    });
  }

  readiness(): Readiness {
    if (this.phase.current.is !== "idle") return "busy";
    const { activity, scope } = this;
    return activity.takesRuns && scope.ctx.isIdle() && activity.hasModel ? "idle" : "blocked";
  }

  capacity(): number {
    return capacityFor(this.scope.ctx.model?.contextWindow);
  }

  deliver(batch: Batch): void {
    this.receipts.expect(batch, true);
    if (batch.wakes) {
      this.phase.expectRun(true);
      this.fresh.begin(batch);
    }
    this.scope.pi.sendMessage(batchMessage(batch), { triggerTurn: batch.wakes });
    if (!batch.wakes) this.giveBack();
  }

  abort(): void {
    this.isAborting = true;
    this.scope.guard(() => this.scope.ctx.abort());
  }

  stop(): void {
    this.scope.guard(() => this.scope.ctx.isIdle() || this.scope.ctx.abort());
  }

  quit(): void {
    this.abort();
    this.scope.guard(() => this.scope.ctx.shutdown());
  }

  async compact(customInstructions: string | undefined): Promise<void> {
    const { ctx } = this.scope;
    if (typeof ctx.compact !== "function") throw new Error("unsupported");
    // Compacting would abort the run.
    if (this.phase.current.is !== "idle" || !ctx.isIdle()) throw new Error("busy");
    await this.phase.whileCompacting(
      () => new Promise((onComplete, onError) => ctx.compact({ customInstructions, onComplete, onError })),
    );
  }

  /** Pi copies the whole session for each turn that has a `turn_end` handler, so ours is there only if needed. */
  changed(): void {
    this.scope.guard(() => {
      this.owner.refresh();
      if (this.owner.dispatcher().member.inbox.size > 0) {
        this.offTurnEnd ??= this.scope.on("turn_end", (event) => this.turnEnded(event));
      } else {
        this.offTurnEnd?.();
        this.offTurnEnd = undefined;
      }
    });
  }

  /** Acknowledges what has reached the session. What is still on its way there would otherwise come twice. */
  async finish(): Promise<void> {
    for (let polls = 0; polls < FINISH.polls; polls++) {
      this.scope.guard(() => this.receipts.collect());
      if (!this.receipts.pending) return;
      await sleep(FINISH.ms);
    }
  }

  private prompted({
    text,
    images = [],
    source,
    streamingBehavior,
  }: InputEvent): InputEventResult | undefined {
    if (source !== "extension") this.owner.dispatcher().humanTyped();
    // An answer is text alone, and a skill or a template is no answer.
    const isPlain = source !== "extension" && images.length === 0 && !text.startsWith("/");
    if (isPlain && this.owner.answerQuestion(text)) return { action: "handled" };
    const phase = this.phase.current;
    const isOwnRun = (phase.is === "starting" || phase.is === "running") && phase.own;
    if (streamingBehavior || !isOwnRun || this.scope.ctx.isIdle()) return undefined;
    // A batch started a run while this prompt was on its way here. Pi would refuse it, so it joins that run.
    const options = { deliverAs: "steer", expandPromptTemplates: true } as const;
    this.scope.pi.sendUserMessage([{ type: "text", text }, ...images], options);
    return { action: "handled" };
  }

  private turnEnded(event: TurnEndEvent): TurnEndEventResult | undefined {
    if (event.outcome !== "completed" || this.scope.ctx.signal?.aborted) return undefined;
    // A run that is about to end gets no batch. What waits starts the next run, at no extra model call.
    if (event.toolResults.length === 0) return undefined;
    const message = this.take("turn");
    return message && { entries: [...event.entries, { type: "custom_message", ...message }], continue: true };
  }

  private take(at: "start" | "turn"): BatchMessage | undefined {
    this.receipts.collect();
    const batch = this.receipts.pending ? undefined : this.owner.dispatcher().take(at);
    if (batch) this.receipts.expect(batch, false);
    return batch && batchMessage(batch);
  }

  private endRun(end: RunEnd): void {
    const dispatcher = this.owner.dispatcher();
    this.receipts.collect();
    const { sessionManager } = this.scope.ctx;
    const start = this.runStart === undefined ? undefined : sessionManager.getEntry(this.runStart);
    const entries = start ? entriesSince(sessionManager, start.parentId) : [];
    this.runStart = undefined;
    if (hasReadOthers(entries)) dispatcher.mark();
    this.fresh.end(entries, end.is === "replied" && end.text !== "");
    dispatcher.runEnded(end, usageOf(entries));
  }

  private settled(end: RunEnd | "aborted" | undefined): void {
    this.receipts.collect();
    const isOwnAbort = this.isAborting && end === "aborted";
    this.isAborting = false;
    if (!this.receipts.pending?.startsRun) this.giveBack();
    this.activity.settled(end !== "aborted" && end?.is === "failed" ? end.reason : undefined);
    if (isOwnAbort) this.endRun({ is: "interrupted" });
    else if (end && end !== "aborted") this.endRun(end);
    this.phase.settled(end === "aborted" && !isOwnAbort);
    // Another run has come first, and ours is still to start.
    if (this.receipts.pending) this.phase.expectRun(true);
  }

  private giveBack(): void {
    this.receipts.collect();
    const batch = this.receipts.giveUp();
    if (batch) this.owner.dispatcher().lost(batch);
  }
}
