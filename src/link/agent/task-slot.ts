import { within } from "../base/clock.ts";
import { TIMES } from "../base/limits.ts";
import type { Member } from "../client/member.ts";
import type { OpenRun } from "../protocol/frames.ts";
import type { Subject } from "../protocol/messages.ts";
import type { Outcome, Usage } from "../protocol/values.ts";
import type { Batch, RunEnd } from "./adapter.ts";
import { Run } from "./run.ts";

/** A reader without runs is `free` again once it has been handed its batch. */
type State =
  | { is: "free" }
  | { is: "claiming"; runs: Run[] }
  | { is: "starting"; run: Run; batch: Batch }
  | { is: "running"; run: Run }
  /** The hub may want another run of the task, which then comes first. */
  | { is: "reporting" };

interface SlotEvents {
  freed(): void;
  /** The task of the run that is under way was cancelled. */
  cancelled(): void;
}

/** The one task that an agent is on, from the claim of a run to the report of its end. */
export class TaskSlot {
  private readonly member: Member;
  private readonly events: SlotEvents;
  private readonly spared = new Set<string>();
  private state: State = { is: "free" };

  constructor(member: Member, events: SlotEvents) {
    this.member = member;
    this.events = events;
  }

  get is(): State["is"] {
    return this.state.is;
  }

  /** Unset while the agent is idle, or in its own conversation. */
  get run(): Run | undefined {
    return this.state.is === "running" ? this.state.run : undefined;
  }

  /** Calls `then` with `held` and those that the hub has granted, or with nothing if no hub can rule. */
  async claim(held: Run[], tasks: string[], then: (granted: Run[] | undefined) => void): Promise<void> {
    const wanted = tasks.map((task) => new Run(this.member, task));
    const state: State = { is: "claiming", runs: [...held, ...wanted] };
    this.state = state;
    const verdicts = await Promise.allSettled(wanted.map((run) => run.claim()));
    const granted = [...held, ...wanted.filter((_, index) => verdicts[index]?.status === "fulfilled")];
    const isRuled = verdicts.every(
      (verdict) => !("reason" in verdict) || verdict.reason.code === "task_ended",
    );
    // Through the clock, which keeps a host's exceptions from becoming unhandled rejections.
    this.member.clock.soon(() => {
      if (this.state !== state) return;
      this.state = { is: "free" };
      if (!isRuled) for (const run of granted) run.release();
      then(isRuled ? granted : undefined);
    });
  }

  start(run: Run, { marked = false, pooled = false }: Subject, batch: Batch): void {
    Object.assign(run, { marked, pooled });
    this.state = { is: "starting", run, batch };
  }

  entered(batch: Batch): void {
    if (this.state.is !== "starting" || this.state.batch !== batch) return;
    this.state = { is: "running", run: this.state.run };
    this.checkCancelled();
  }

  lost(batch: Batch): void {
    if (this.state.is === "starting" && this.state.batch === batch) this.state = { is: "free" };
  }

  /** Its human has typed in this task, or its own run has cancelled it, so its run is not to be aborted. */
  spare(task = "run" in this.state ? this.state.run.task : undefined): void {
    if (task !== undefined) this.spared.add(task);
  }

  async end(end: RunEnd, usage?: Usage): Promise<void> {
    const { run } = this;
    if (!run) return;
    if (run.outcome) this.spared.delete(run.task);
    this.state = { is: "reporting" };
    await within(this.member.clock, TIMES.confirm, run.end(end, usage));
    this.state = { is: "free" };
    this.events.freed();
  }

  close(end: RunEnd): void {
    if (this.run) void this.run.end(end);
    else for (const run of this.claims()) run.release();
    this.state = { is: "free" };
  }

  taskEnded(task: string, outcome: Outcome): void {
    if ("run" in this.state && this.state.run.task === task && !this.state.run.outcome) {
      this.state.run.outcome = outcome;
      this.checkCancelled();
    }
    if (!("run" in this.state && this.state.run.task === task)) this.spared.delete(task);
  }

  /** After a reconnect: fails the runs that the hub has from an earlier process, and checks that ours is still open. */
  reconcile(recorded: readonly OpenRun[]): void {
    const own = this.claims();
    for (const { task, run } of recorded) {
      if (own.some(({ id }) => id === run)) continue;
      void new Run(this.member, task, run).end({
        is: "failed",
        reason: "It was restarted before it answered.",
      });
    }
    const run = "run" in this.state ? this.state.run : undefined;
    // The hub's refusal says how it ended.
    if (run && !run.outcome && !recorded.some((each) => each.run === run.id)) run.claim().catch(() => {});
  }

  private checkCancelled(): void {
    if (this.run?.outcome === "cancelled" && !this.spared.has(this.run.task)) this.events.cancelled();
  }

  private claims(): Run[] {
    const { state } = this;
    return "runs" in state ? state.runs : "run" in state ? [state.run] : [];
  }
}
