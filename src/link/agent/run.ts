import { LIMITS } from "../base/limits.ts";
import { cut } from "../base/text.ts";
import type { Member } from "../client/member.ts";
import type { OfType, Request } from "../protocol/frames.ts";
import type { Outcome, Usage } from "../protocol/values.ts";
import type { RunEnd } from "./adapter.ts";

/** How much of the reason for a failure is passed on. */
export const REASON_CHARS = 2000;

type Ending = Pick<OfType<Request, "run_end">, "ending" | "text" | "usage">;

/** One run of a task, from its claim to its report. What the run means for the task is the hub's to decide. */
export class Run {
  readonly task: string;
  readonly id: string;
  /** It has read or sent something that its final text might be about instead. */
  marked = false;
  /** Its task is an item of a pool. */
  pooled = false;
  /** Set if the task ends while the run goes on. */
  outcome: Outcome | undefined;
  readonly read: string[] = [];
  private readonly member: Member;

  constructor(member: Member, task: string, id = member.newId()) {
    this.member = member;
    this.task = task;
    this.id = id;
  }

  /** Rejects with `task_ended`, which the hub also announces, if it is too late. */
  async claim(): Promise<void> {
    this.member.log("claim", { task: this.task, run: this.id });
    await this.member.submit({ type: "claim", id: this.id, task: this.task }).routes;
  }

  /** The claim led to no run. */
  release(): void {
    this.report({ ending: "unstarted", text: "" });
  }

  /** Resolves once the hub has ruled, and so has sent any reminder. */
  end(end: RunEnd, usage?: Usage): Promise<unknown> {
    return this.report({ ...endingOf(end), usage: usage && withinLimits(usage) });
  }

  private report(ending: Ending): Promise<unknown> {
    const { member, task, id: run, marked, read } = this;
    member.log("run ended", { task, run, cause: marked ? `${ending.ending}, marked` : ending.ending });
    const report = { type: "run_end", id: member.newId(), task, run, ...ending, marked, read } as const;
    return member.submit(report, true).routes.catch(() => {});
  }
}

/** A provider may report anything, and the hub would refuse the whole report. */
function withinLimits({ tokens, cost }: Usage): Usage {
  return { tokens: Math.max(0, Math.round(tokens) || 0), cost: Math.max(0, cost || 0) };
}

function endingOf(end: RunEnd): Ending {
  switch (end.is) {
    case "replied":
      return Buffer.byteLength(end.text) > LIMITS.textBytes
        ? { ending: "cut_off", text: "" }
        : { ending: "replied", text: end.text };
    case "failed":
      return { ending: "failed", text: cut(end.reason, REASON_CHARS) };
    case "stopped":
      return { ending: "stopped", text: "It was stopped, though its user may still have it answer." };
    default:
      return { ending: end.is, text: "" };
  }
}
