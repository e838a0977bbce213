import { type Cancel, coalesce } from "../base/clock.ts";
import type { Config } from "../base/config.ts";
import { LIMITS } from "../base/limits.ts";
import type { Member, Pending } from "../client/member.ts";
import type { AskOptions, SendOptions } from "../client/requests.ts";
import { type Ask, isAnswer, isAsk, isStop, type Message, subjectOf, wakes } from "../protocol/messages.ts";
import type { Outcome, Route, Usage } from "../protocol/values.ts";
import type { Adapter, Batch, RunEnd } from "./adapter.ts";
import { formatBatch } from "./batch.ts";
import { Brake } from "./brake.ts";
import { Compactions } from "./compaction.ts";
import { Linger } from "./linger.ts";
import { saveOverflow } from "./overflow.ts";
import { type Pause, Pauses } from "./pauses.ts";
import type { Run } from "./run.ts";
import { type Selection, selectForTurn, selectInOrder, selectRun } from "./selection.ts";
import { TaskSlot } from "./task-slot.ts";

/** How often a `blocked` adapter is asked again. */
const RETRY_MS = 100;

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
  private readonly pauses: Pauses;
  private readonly compactions: Compactions;
  /** What each batch that is on its way took with it, to be given back if it is lost. */
  private readonly handed = new WeakMap<Batch, { runs: Run[]; previews: Ask[] }>();
  private readonly previewed = new Set<string>();
  private cancelRetry: Cancel | undefined;
  private stopped = false;

  constructor(member: Member, adapter: Adapter, config: Config, pause?: Pause) {
    this.member = member;
    this.adapter = adapter;
    this.config = config;
    this.poke = coalesce(member.clock, () => this.advance());
    this.brake = new Brake(config.maxHops, member.clock, adapter.kind === "poller");
    const changed = (): void => {
      adapter.changed?.();
      this.poke();
    };
    this.pauses = new Pauses({ member, adapter, brake: this.brake, changed }, pause);
    this.compactions = new Compactions(member, adapter, () => this.isHalted);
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
      if (!adapter.quit || this.stopped) return;
      // Waiting messages are left for the agent's next start.
      this.stop();
      adapter.quit();
    });
    member.client.on("welcome", ({ runs = [] }) => {
      if (member.hasRuns) this.slot.reconcile(runs.filter(({ task }) => !this.compactions.has(task)));
    });
  }

  get pause(): Pause | undefined {
    return this.pauses.current;
  }

  private get isHalted(): boolean {
    return this.stopped || this.pause !== undefined;
  }

  send(to: string, text: string, options: SendOptions = {}): Pending {
    // Any send but the answer to the run's own task marks the run: its final text might be about that message.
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
    if (this.isHalted || this.slot.is === "starting") return undefined;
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
    if (end.is === "stopped") this.pauses.runStopped(run?.pooled ?? false);
    this.poke();
  }

  /** The agent used a tool other than ours, so its talk is not idle. */
  worked(): void {
    this.brake.reset();
  }

  humanTyped(): void {
    this.slot.spare();
    this.pauses.release("hand");
  }

  hold(): void {
    this.pauses.set("hand");
  }

  resume(): void {
    this.pauses.release();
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

  /** Like `poke`, but at once. `granted` are the claims that the hub has just allowed. */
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
    if (this.isHalted || inbox.size === 0) return undefined;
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

  /** False if there is nothing to deliver, or it calls for a pause instead. */
  private admits({ messages, previews = [] }: Selection): boolean {
    this.pauses.check(messages);
    return !this.pause && messages.length + previews.length > 0;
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
    if (message?.type === "compact_request") void this.compactions.serve(message);
    else if (message) this.linger.arrived(message);
    this.poke();
    this.adapter.changed?.();
  }

  private taskEnded(task: string, outcome: Outcome, isSpared = false): void {
    if (isSpared) this.slot.spare(task);
    this.member.inbox.detach(task, isStop(outcome));
    this.previewed.delete(task);
    this.slot.taskEnded(task, outcome);
    this.arrived(undefined);
  }

  private retryLater(): void {
    this.cancelRetry?.();
    if (!this.stopped) this.cancelRetry = this.member.clock.after(RETRY_MS, this.poke);
  }
}
