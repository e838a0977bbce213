import { type Cancel, coalesce } from "../base/clock.ts";
import type { Config } from "../base/config.ts";
import { LIMITS } from "../base/limits.ts";
import type { AskOptions, Member, Pending, SendOptions } from "../client/member.ts";
import { type Ask, isAnswer, isAsk, isStop, type Message, subjectOf, wakes } from "../protocol/messages.ts";
import type { Outcome, Route, Usage } from "../protocol/values.ts";
import type { Adapter, Batch, RunEnd } from "./adapter.ts";
import { formatBatch } from "./batch.ts";
import { Brake } from "./brake.ts";
import { serveCompaction } from "./compaction.ts";
import { Linger } from "./linger.ts";
import { saveOverflow } from "./overflow.ts";
import { Run } from "./run.ts";
import { type Selection, selectForTurn, selectInOrder, selectRun } from "./selection.ts";
import { TaskSlot } from "./task-slot.ts";

/** How often a `blocked` adapter is asked again. */
const RETRY_MS = 100;

/** Who paused delivery. Only a pause by hand outlasts the human's next prompt. */
export type Pause = "hand" | "esc" | "brake";

/** Decides what enters an agent and when, and tells the hub how each run of a task went. */
export class Dispatcher {
  readonly member: Member;
  /** Looks at the inbox again, soon. An adapter calls it whenever it may have become idle. */
  readonly poke: () => void;
  private readonly adapter: Adapter;
  private readonly config: Config;
  private readonly brake: Brake;
  private readonly linger: Linger;
  private readonly slot: TaskSlot;
  private currentPause: Pause | undefined;
  /** What each batch that is on its way took with it, to be given back if it is lost. */
  private readonly handed = new WeakMap<Batch, { runs: Run[]; previews: Ask[] }>();
  private readonly previewed = new Set<string>();
  private askedBeforeStop = new Set<string>();
  private readonly compacting = new Set<string>();
  private cancelRetry: Cancel | undefined;
  private stopped = false;

  constructor(member: Member, adapter: Adapter, config: Config, pause?: Pause) {
    this.member = member;
    this.adapter = adapter;
    this.config = config;
    this.currentPause = pause;
    this.poke = coalesce(member.clock, () => this.advance());
    this.brake = new Brake(config.maxHops, member.clock, adapter.kind === "poller");
    this.linger = new Linger(member.clock, this.poke);
    this.slot = new TaskSlot(member, { freed: this.poke, cancelled: () => adapter.abort?.() });
    member.hasRuns = adapter.kind === "agent";
    member.on("inbox", (message) => this.arrived(message));
    member.client.on("task_ended", (...end) => this.taskEnded(...end));
    member.client.on("control", (action) => {
      if (action === "resume") this.resume();
      else if (adapter.stop) {
        this.hold();
        adapter.stop();
      }
    });
    member.client.on("dismissed", () => {
      // What waits is for its next start.
      if (adapter.quit) this.stop();
      adapter.quit?.();
    });
    member.client.on("welcome", ({ runs = [] }) => {
      if (member.hasRuns) this.slot.reconcile(runs.filter(({ task }) => !this.compacting.has(task)));
    });
  }

  get pause(): Pause | undefined {
    return this.currentPause;
  }

  send(to: string, text: string, options: SendOptions = {}): Pending {
    // Its final text might be about any message but the answer to its own task.
    if (!this.slot.run?.task.startsWith(`${options.replyTo?.trim()}.`)) this.mark();
    return this.member.send(to, text, { ...options, hops: this.brake.nextHops });
  }

  ask(to: readonly string[], text: string, options: AskOptions = {}): Pending {
    this.brake.checkDepth();
    const parent = isStop(this.slot.run?.outcome) ? undefined : this.slot.run?.task;
    return this.member.ask(to, text, { ...options, hops: this.brake.nextHops, parent });
  }

  /** The model takes an unconfirmed request for accepted, so if it is refused, its final text is no answer. */
  async confirmation(pending: Pending, signal?: AbortSignal): Promise<Route[] | undefined> {
    const { run } = this.slot;
    const routes = await this.member.confirmation(pending, signal);
    if (!routes && run) run.marked = true;
    return routes;
  }

  /** The batch for a run's next model call, if any. A run that has just begun gets no previews. */
  take(at: "start" | "turn"): Batch | undefined {
    if (this.currentPause || this.stopped || this.slot.is === "starting") return undefined;
    const task = this.slot.run?.outcome ? undefined : this.slot.run?.task;
    const isNew = ({ id }: Ask): boolean => at === "turn" && !this.previewed.has(id);
    const selection = selectForTurn(this.member.inbox, this.adapter.capacity(), task, isNew);
    if (!this.admits(selection)) return undefined;
    const { messages, previews = [] } = selection;
    const isOwn = (message: Message): boolean =>
      message.type === "notice" || subjectOf(message) !== undefined;
    if (previews.length > 0 || !messages.every(isOwn)) this.mark();
    return this.hand(selection, [], false);
  }

  /** The batch is in the session, where the model will read it. */
  entered(batch: Batch): void {
    this.slot.entered(batch);
  }

  /** It is there for good: on disk, if the session has a file. */
  stored(batch: Batch): void {
    this.entered(batch);
    this.slot.run?.read.push(...batch.messages.map(({ id }) => id));
    this.member.acknowledge(batch.messages);
  }

  /** It never reached the session, and is next again. */
  lost(batch: Batch): void {
    const { runs = [], previews = [] } = this.handed.get(batch) ?? {};
    this.member.log("lost", { ids: [batch.id] });
    this.member.inbox.putBack(batch.messages);
    for (const run of runs) run.release();
    for (const { id } of previews) this.previewed.delete(id);
    this.slot.lost(batch);
    this.adapter.changed?.();
    this.retryLater();
  }

  /** The run has read something that did not come from the link, such as its human's prompt. */
  mark(): void {
    if (this.slot.run) this.slot.run.marked = true;
  }

  runEnded(end: RunEnd, usage?: Usage): void {
    const { run } = this.slot;
    void this.slot.end(end, usage);
    const isStopped = end.is === "stopped" || end.is === "failed";
    if (run && !run.outcome && isStopped) this.member.inbox.detach(run.task, true);
    if (end.is === "stopped" && !this.currentPause) {
      // Delivering what waits would undo the human's stop, and so would the next item and the outcomes to come.
      if (run?.pooled || this.waiting().some(wakes)) this.setPause("esc");
      this.askedBeforeStop = new Set(this.member.pendingAsks());
    }
    this.poke();
  }

  /** The agent used a tool other than ours, so its talk is not idle. */
  worked(): void {
    this.brake.reset();
  }

  humanTyped(): void {
    this.slot.spare();
    this.release(this.currentPause === "hand" ? "hand" : undefined);
  }

  hold(): void {
    this.setPause("hand");
  }

  resume(): void {
    this.release(undefined);
  }

  /** Hands over nothing more. What is already on its way may still be reported. */
  stop(): void {
    this.stopped = true;
    this.linger.stop();
    this.cancelRetry?.();
  }

  /** Call it before the member closes. `end` is what that means for a run that is under way. */
  close(end: RunEnd = { is: "interrupted" }): void {
    this.stop();
    this.slot.close(end);
  }

  /** Like `poke`, but at once. */
  advance(granted: readonly Run[] = []): void {
    const selection = this.slot.is === "free" ? this.select() : undefined;
    const { subject, messages = [] } = selection ?? {};
    const tasks = subject ? [subject.task] : messages.filter(isAsk).map(({ id }) => id);
    const runs = granted.filter(({ task }) => tasks.includes(task));
    for (const run of granted) if (!runs.includes(run)) run.release();
    if (!selection) return;
    const unclaimed = tasks.filter((task) => !runs.some((run) => run.task === task));
    if (unclaimed.length > 0) {
      // Much may change while the hub is asked, so the choice is then made again.
      void this.slot.claim(runs, unclaimed, (all) => (all ? this.advance(all) : this.retryLater()));
      return;
    }

    const batch = this.hand(selection, runs, true);
    if (subject) this.slot.start(runs[0] as Run, subject, batch);
    this.adapter.deliver(batch);
    if (!batch.wakes) this.poke();
  }

  private select(): Selection | undefined {
    const { adapter } = this;
    const { inbox } = this.member;
    if (this.stopped || this.currentPause || inbox.size === 0) return undefined;
    const readiness = adapter.readiness();
    if (readiness === "blocked") this.retryLater();
    if (readiness !== "idle") return undefined;
    if (adapter.kind === "script") {
      const [item = []] = inbox.items();
      return item.length > 0 ? { messages: item.slice(0, 1) } : undefined;
    }
    if (this.linger.isWaiting && inbox.size < LIMITS.batchMessages) return undefined;
    const selection = (adapter.kind === "agent" ? selectRun : selectInOrder)(inbox, adapter.capacity());
    return this.admits(selection) ? selection : undefined;
  }

  /** Pauses instead, where that is due. Only an agent has a human who can end a pause. */
  private admits({ messages, previews = [] }: Selection): boolean {
    const undoesStop = (message: Message): boolean =>
      isAnswer(message) && wakes(message) && this.askedBeforeStop.has(message.ask);
    if (this.adapter.kind === "agent" && this.brake.stops(messages)) this.setPause("brake");
    else if (messages.some(undoesStop) && this.adapter.readiness() === "idle") this.setPause("esc");
    return !this.currentPause && messages.length + previews.length > 0;
  }

  private hand(selection: Selection, runs: Run[], startsRun: boolean): Batch {
    const { member, adapter, config } = this;
    const { messages, previews = [] } = selection;
    const id = member.newId();
    const save = (whole: string): string => saveOverflow(config, id, whole);
    const isForModel = adapter.kind !== "script";
    const text = isForModel ? formatBatch(selection, member.clock.now(), adapter.capacity(), save) : "";
    const { task, fresh } = selection.subject ?? {};
    const batch = { id, messages, text, task, fresh, wakes: messages.some(wakes) };
    for (const message of messages)
      if (isAnswer(message) && message.via === "prompt") this.slot.spare(message.subject?.task);
    member.inbox.take(messages);
    member.log("batch", { ids: [id, ...messages.map(({ id }) => id)], task });
    for (const preview of previews) this.previewed.add(preview.id);
    this.handed.set(batch, { runs, previews });
    if (isForModel) this.brake.count(messages, startsRun);
    adapter.changed?.();
    return batch;
  }

  private arrived(message: Message | undefined): void {
    if (message?.type === "compact_request") void this.compact(message);
    else if (message) this.linger.arrived(message);
    this.poke();
    this.adapter.changed?.();
  }

  /** Its asker's tool is waiting, so a compaction is declined rather than queued. */
  private async compact(request: Ask): Promise<void> {
    const { member, adapter } = this;
    if (this.compacting.has(request.id)) return;
    this.compacting.add(request.id);
    await serveCompaction(member, request, async () => {
      if (!adapter.compact) throw new Error("unsupported");
      await new Run(member, request.id).claim();
      if (this.currentPause || this.stopped) throw new Error("paused");
      await adapter.compact(request.text || undefined);
    });
    this.compacting.delete(request.id);
  }

  private taskEnded(task: string, outcome: Outcome, isSpared = false): void {
    if (isSpared) this.slot.spare(task);
    this.member.inbox.detach(task, isStop(outcome));
    this.previewed.delete(task);
    this.slot.taskEnded(task, outcome);
    this.arrived(undefined);
  }

  private release(pause: Pause | undefined): void {
    this.brake.reset(this.waiting());
    this.askedBeforeStop.clear();
    this.setPause(pause);
  }

  private waiting(): Message[] {
    return [...this.member.inbox.items()].flat();
  }

  private retryLater(): void {
    this.cancelRetry?.();
    if (!this.stopped) this.cancelRetry = this.member.clock.after(RETRY_MS, this.poke);
  }

  private setPause(pause: Pause | undefined): void {
    if (pause !== this.currentPause) this.member.log("pause", { cause: pause ?? "none" });
    this.currentPause = pause;
    this.adapter.changed?.();
    this.poke();
  }
}
