import { LinkError } from "../base/errors.ts";
import { cut } from "../base/text.ts";
import { misfitOf } from "../protocol/checked.ts";
import type { OfType, OpenRun, Request } from "../protocol/frames.ts";
import { describeSchema, type Usage } from "../protocol/values.ts";
import type { Mailbox } from "../store/mailboxes.ts";
import type { Queued } from "../store/messages.ts";
import type { Store } from "../store/store.ts";
import type { Task } from "../store/tasks.ts";
import type { Answers } from "./answers.ts";
import type { Directory } from "./directory.ts";
import type { Messages } from "./messages.ts";
import type { Queues } from "./queues.ts";
import { subjectFor } from "./task-states.ts";
import type { Tasks } from "./tasks.ts";

const MAX_REMINDERS = 2;
const QUOTED_CHARS = 2000;

/** Why a task needs another run, as its holder reads it. */
const CAUSES = {
  cut_off: "your reply was cut off, or too long to send",
  empty: "your run ended without any text",
  interrupted: "its run was interrupted",
  marked: "your final text was not sent, as it might answer something else",
  stranded: "it has had no answer",
  misfit: "your final text does not fit its schema",
} as const;

type Cause = keyof typeof CAUSES;

/** A member, as far as its tasks are concerned. */
export interface Holder {
  readonly box: Mailbox;
  /** What holds its tasks in mind: an agent's session, or else the process. */
  readonly session: string;
  /** It claims each run and reports its end. Other members end a task only by answering. */
  readonly hasRuns: boolean;
}

interface Dependencies {
  store: Store;
  directory: Directory;
  queues: Queues;
  messages: Messages;
  tasks: Tasks;
  answers: Answers;
}

/** What the start and the end of a run mean for its task. */
export class Runs {
  private readonly deps: Dependencies;

  constructor(deps: Dependencies) {
    this.deps = deps;
  }

  /** The request's id names the run. */
  claim({ box, session }: Holder, request: OfType<Request, "claim">): void {
    const { store, tasks, queues } = this.deps;
    const task = store.tasks.get(request.task);
    if (task?.holder === box.id && task.state !== "ended") {
      tasks.transition(task, "claim", { session, run: request.id });
      return;
    }
    queues.tell(box.id, { type: "task_ended", task: request.task, outcome: task?.outcome ?? "gone" });
    throw new LinkError("task_ended", `The task ${request.task} has ended.`);
  }

  /** Idempotent: only the first report of the task's present run counts. */
  end({ box }: Holder, report: OfType<Request, "run_end">): void {
    const { store, tasks, messages, answers } = this.deps;
    const { text } = report;
    const task = store.tasks.get(report.task);
    if (task?.holder !== box.id || task.run !== report.run) return;
    // A report outlasts a change of hub, and the acknowledgements that went before it may not have.
    messages.acknowledge(box, report.read);
    task.run = null;
    task.marked ||= report.marked;
    store.tasks.save(task);
    if (report.usage) this.charge(task, report.usage);

    const misfit = report.ending === "replied" ? misfitOf(task.terms, text) : undefined;
    const verdict = verdictOn(report, task.marked, store.tasks.isExpecting(task.id), misfit === undefined);
    const isStoppedByHuman = report.ending === "stopped" || undefined;
    if (verdict === "finish") answers.take(task, { outcome: "finished", text });
    else if (task.state === "ended") return;
    else if (verdict === "fail") tasks.end(task.id, { outcome: "failed", text, isStoppedByHuman });
    else if (verdict === "release") this.release(task);
    else {
      tasks.transition(task, "wait");
      if (verdict !== "wait") this.remind(task, verdict, verdict === "misfit" ? ` (${misfit})` : "");
    }
  }

  /** These messages have left their queue. For a member without runs, reading a task is its claim. */
  acknowledged(holder: Omit<Holder, "box">, entries: readonly Queued[]): void {
    const { store, tasks } = this.deps;
    for (const { id, task: subject } of entries) {
      const task = subject === null ? undefined : store.tasks.get(subject);
      if (task?.id === id && task.state === "queued") {
        tasks.transition(task, "claim", { session: holder.session });
        if (holder.hasRuns) tasks.transition(task, "wait");
      }
      if (task) this.remindIfStranded(task);
    }
  }

  /** A member has registered. What it holds in a session that it no longer has will never be answered. */
  resume({ box, session, hasRuns }: Holder): void {
    const { store, tasks } = this.deps;
    for (const question of store.tasks.questionsOf(box.id)) {
      // The next prompt of another session would be taken for its answer.
      if (question.session === null || question.session === session) continue;
      tasks.end(question.id, {
        outcome: "cancelled",
        text: "The session that asked was replaced.",
        // Others' answers to the same ask still deserve a run.
        quiet: store.tasks.of(question.ask).length === 1 || undefined,
      });
    }
    for (const { id } of store.tasks.openHeldBy(box.id)) {
      const task = store.tasks.get(id) as Task;
      if (task.state === "queued" || task.state === "ended") continue;
      // A task from format 1 has no session, and its reminder quotes it.
      if (task.session === session || (task.session === null && hasRuns)) this.remindIfStranded(task);
      else if (task.state === "running" && this.isUnread(task)) this.release(task);
      else {
        const cause = hasRuns ? "Its session was replaced" : "It was restarted";
        tasks.end(id, { outcome: "failed", text: `${cause} before it answered.` });
      }
    }
  }

  /** The runs of this mailbox whose ends have not been reported. */
  open(box: number): OpenRun[] {
    return this.deps.store.tasks.openHeldBy(box).flatMap(({ id, run }) => (run ? [{ task: id, run }] : []));
  }

  /** A waiting task with nothing to wait for would never run again. */
  remindIfStranded(task: Task): void {
    if (task.state === "waiting" && !this.deps.store.tasks.isExpecting(task.id))
      this.remind(task, "stranded");
  }

  private charge(task: Task, { tokens, cost }: Usage): void {
    const { store, directory, messages } = this.deps;
    store.tasks.save(
      Object.assign(task, { tokens: (task.tokens ?? 0) + tokens, cost: (task.cost ?? 0) + cost }),
    );
    const asker = directory.box(task.asker);
    if (!asker?.machine) return;
    const usage = store.tasks.usageUnder(task.id);
    messages.write(task.holderName, asker, { type: "usage", part: task.id, usage });
  }

  private release(task: Task): void {
    this.deps.tasks.transition(task, this.isUnread(task) ? "release" : "wait", { run: null });
    this.remindIfStranded(task);
  }

  private isUnread({ id }: Task): boolean {
    return this.deps.store.messages.queued([id]).length > 0;
  }

  private remind(task: Task, cause: Cause, detail = ""): void {
    const { store, directory, messages, tasks } = this.deps;
    const holder = directory.box(task.holder);
    if (!holder || holder.machine) return;
    const reminders = task.reminders + Number(cause !== "interrupted");
    if (reminders > MAX_REMINDERS || task.type !== "ask") {
      const text =
        task.type === "ask" ? "It gave no answer, even after two reminders." : "It was interrupted.";
      tasks.end(task.id, { outcome: "failed", text });
      return;
    }
    store.tasks.save({ ...task, marked: true, reminders });

    const from = directory.box(task.asker)?.name ?? task.askerName;
    const whole = store.messages.textOf(task.id) ?? task.opening;
    const text =
      `Ask ${task.ask} is still open: ${CAUSES[cause]}${detail}. ` +
      `If you are waiting for someone, link_ask them. "${from}" asked:\n` +
      (whole.length > QUOTED_CHARS ? `${cut(whole, QUOTED_CHARS)}…` : whole) +
      (task.terms.schema ? `\n\n${describeSchema(task.terms.schema)}` : "");
    const subject = subjectFor({ ...task, marked: true }, from);
    messages.write(from, holder, { type: "reminder", text, hops: task.hops, subject }, task.id);
  }
}

/** What is to become of a task after a run. A `Cause` means a reminder. */
function verdictOn(
  { ending, text }: OfType<Request, "run_end">,
  isMarked: boolean,
  isExpecting: boolean,
  fits: boolean,
): "finish" | "fail" | "release" | "wait" | Cause {
  if (ending === "failed" || ending === "stopped") return "fail";
  if (ending === "unstarted") return "release";
  if (ending === "interrupted") return "interrupted";
  if (isExpecting) return "wait";
  if (ending === "cut_off") return "cut_off";
  if (text.trim() === "") return "empty";
  if (isMarked) return "marked";
  return fits ? "finish" : "misfit";
}
