import { type Static, Type } from "typebox";
import {
  Address,
  Count,
  DeliveryState,
  Flag,
  Id,
  Item,
  JsonSchema,
  Label,
  MessageId,
  Outcome,
  Path,
  Text,
  Usage,
} from "./values.ts";

/** The hub fills in `from` and `at`; no sender can. */
const envelope = {
  id: MessageId,
  from: Address,
  /** The sender's directory, if it is not the reader's. */
  cwd: Type.Optional(Path),
  to: Address,
  at: Count,
  hops: Count,
  text: Text,
};

/** The task of its reader that a message belongs to. If that is `marked`, only a reply ends it. */
const Subject = Type.Object({
  task: MessageId,
  ask: Id,
  from: Address,
  marked: Flag,
  fresh: Flag,
  pooled: Flag,
});

/** `more` promises another message from the same sender within moments. A human has `typed` it, if it says so. */
const Chat = Type.Object({ type: Type.Literal("chat"), ...envelope, more: Flag, typed: Flag });

/** Gives its reader the task of the same id. */
const Ask = Type.Object({
  type: Type.Enum(["ask", "compact_request"]),
  ...envelope,
  ask: Id,
  more: Flag,
  /** Its sender works for its reader, who may be waiting for that work. */
  fromWorker: Flag,
  /** The sessions whose tools wait for it. */
  blocks: Type.Optional(Type.Array(Label)),
  /** Its model is to see nothing but this task's own runs. */
  fresh: Flag,
  schema: Type.Optional(JsonSchema),
  /** In a pool, the item that `text` gives after the brief. */
  item: Type.Optional(Item),
});

/** How the task `part` ended. The answers to one ask come in a row, up to `last`; a `late` one comes alone. */
const Answer = Type.Object({
  type: Type.Enum(["answer", "compact_response"]),
  ...envelope,
  ask: Id,
  part: MessageId,
  outcome: Outcome,
  last: Flag,
  late: Flag,
  /** How the ask began. */
  opening: Type.Optional(Label),
  subject: Type.Optional(Subject),
  /** The task that asked was stopped, so this starts no run. */
  quiet: Flag,
  /** It is for an item of a pool, and `opening` is that item's. */
  pooled: Flag,
  /** A human has stopped the task, so it is not to be tried again. */
  stopped: Flag,
  /** How the answer to a question for the human was given. */
  via: Type.Optional(Type.Enum(["prompt", "command"])),
});

/** Asks for another run of a task that its last run left without an answer. */
const Reminder = Type.Object({ type: Type.Literal("reminder"), ...envelope, subject: Subject });

/** Word from the link itself about `from`. It never starts a run. */
const Notice = Type.Object({ type: Type.Literal("notice"), ...envelope });

const MESSAGES = [Chat, Ask, Answer, Reminder, Notice] as const;

/** What one machine's hub tells another's. */
const CONTROL_MESSAGES = [
  /** What became of these messages. */
  Type.Object({
    type: Type.Literal("receipt"),
    ...envelope,
    ids: Type.Array(MessageId),
    fate: DeliveryState,
  }),
  /** The asker's hub has ended this task. */
  Type.Object({
    type: Type.Literal("recall"),
    ...envelope,
    part: MessageId,
    outcome: Type.Optional(Outcome),
  }),
  /** The asker's hub still waits for these tasks, and wants the outcome again of any that has ended. */
  Type.Object({ type: Type.Literal("probe"), ...envelope, parts: Type.Array(MessageId) }),
  /** What this task and its descendants have cost so far. */
  Type.Object({ type: Type.Literal("usage"), ...envelope, part: MessageId, usage: Usage }),
  /** Stops or resumes a member, or answers its question `ask` with `text`. */
  Type.Object({
    type: Type.Literal("order"),
    ...envelope,
    action: Type.Enum(["stop", "resume", "reply"]),
    ask: Type.Optional(Id),
  }),
] as const;

export const ALL_MESSAGES = [...MESSAGES, ...CONTROL_MESSAGES] as const;

export type Subject = Static<typeof Subject>;
export type Ask = Static<typeof Ask>;
export type Answer = Static<typeof Answer>;
/** What a member reads. */
export type Message = Static<(typeof MESSAGES)[number]>;
export type AnyMessage = Static<(typeof ALL_MESSAGES)[number]>;

export const isAsk = (message: AnyMessage): message is Ask =>
  message.type === "ask" || message.type === "compact_request";

export const isAnswer = (message: AnyMessage): message is Answer =>
  message.type === "answer" || message.type === "compact_response";

/** The link's own bookkeeping, which no member reads. */
const CONTROL_TYPES: readonly string[] = CONTROL_MESSAGES.map(({ properties }) => properties.type.const);

export const isReadable = (message: AnyMessage): message is Message => !CONTROL_TYPES.includes(message.type);

/** A task's place among the recipients, or the items, of its ask. */
export function partNumber(task: string): number {
  return Number(task.slice(task.lastIndexOf(".") + 1));
}

export function subjectOf(message: Message): Subject | undefined {
  if (!isAsk(message)) return "subject" in message ? message.subject : undefined;
  const { id: task, ask, from, fresh, item } = message;
  return { task, ask, from, fresh, pooled: item !== undefined };
}

/** Whether it deserves a model call. */
export function wakes(message: Message): boolean {
  return message.type !== "notice" && !(isAnswer(message) && message.quiet);
}

/** A task that ends like this takes its children along, and nothing of theirs may restart its holder. */
export function isStop(outcome: Outcome | null | undefined): boolean {
  return outcome === "failed" || outcome === "cancelled";
}

/** Whether an answer's text is a result, rather than the reason why there is none. */
export function isResult(outcome: Outcome): boolean {
  return outcome === "answered" || outcome === "finished";
}
