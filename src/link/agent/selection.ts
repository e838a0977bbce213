import { LIMITS } from "../base/limits.ts";
import type { Inbox } from "../client/inbox.ts";
import {
  type Ask,
  isAnswer,
  isAsk,
  type Message,
  type Subject,
  subjectOf,
  wakes,
} from "../protocol/messages.ts";

/** What to allow for a message's header. */
const HEADER_BYTES = 150;

/** A message, or the answers to one ask. */
type Item = readonly Message[];

/** What a batch is to hold. */
export interface Selection {
  messages: Message[];
  /** The task whose run it starts. */
  subject?: Subject;
  /** Shown, though they stay queued. */
  previews?: Ask[];
  /** By the id of a plain message, the ask that its sender made before it and that is still queued. */
  passed?: Map<string, string>;
}

/** For a reader without runs: whatever is next. */
export function selectInOrder(inbox: Inbox, capacity: number): Selection {
  return { messages: fill(inbox.items(), capacity) };
}

/**
 * For an idle agent. What needs no run comes first, then a reminder, then an answer, and then its oldest task
 * or plain message.
 */
export function selectRun(inbox: Inbox, capacity: number): Selection {
  const items = [...inbox.items()];
  const heads = items.map(headOf);
  const conversation = (leaves: (head: Message) => boolean = () => false): Selection =>
    forRun(items, capacity, (head) => !subjectOf(head) && !leaves(head));
  if (!heads.every(wakes)) return conversation(wakes);

  const next = heads.find(({ type }) => type === "reminder") ?? heads.find(isAnswer) ?? heads.find(isAsk);
  const subject = next && subjectOf(next);
  if (!subject) return conversation();
  const own = fill(
    items.filter((item) => subjectOf(headOf(item))?.task === subject.task),
    capacity,
  );

  // No task and no answer may pass a plain message from its own sender.
  const senders = new Set(own.flatMap(({ type, from }) => (type === "reminder" ? [] : from)));
  const older = heads.slice(0, heads.indexOf(headOf(own))).filter(({ type }) => type === "chat");
  const preface = older.filter(({ from }) => senders.has(from));
  if (preface.length >= LIMITS.batchMessages) return conversation();
  if (!isAsk(next) || preface.length === older.length) {
    // Only what comes with the task itself leaves it unmarked.
    const marked = subject.marked || (preface.length > 0 && !isAsk(next));
    return { subject: { ...subject, marked }, messages: [...preface, ...own] };
  }
  // Older messages from others go first. Those of the task's own sender, and all newer ones, then wait for its run.
  const others = new Set(older.filter(({ from }) => !senders.has(from)));
  return conversation((head) => preface.length > 0 && !others.has(head));
}

/** For a run that is under way. Without a `task`, it is the agent's own conversation. */
export function selectForTurn(
  inbox: Inbox,
  capacity: number,
  task: string | undefined,
  isNewQuestion: (ask: Ask) => boolean,
): Selection {
  const items = [...inbox.items()];
  const belongs = (head: Message): boolean =>
    isAnswer(head) ? head.subject?.task === task : head.type === "chat" || head.type === "notice";
  const questions = items.filter(([head]) => head?.type === "ask" && head.fromWorker && isNewQuestion(head));
  return { ...forRun(items, capacity, belongs), previews: fill(questions, capacity).filter(isAsk) };
}

function forRun(items: readonly Item[], capacity: number, belongs: (head: Message) => boolean): Selection {
  const queued = new Map<string, string>();
  const passed = new Map<string, string>();
  for (const head of items.map(headOf)) {
    if (head.type === "ask") queued.set(head.from, head.ask);
    const ask = head.type === "chat" && queued.get(head.from);
    if (ask) passed.set(head.id, ask);
  }
  const own = items.filter((item) => belongs(headOf(item)));
  return { messages: fill(own, capacity), passed };
}

/** The first items that fit one batch. The very first always does, so nothing is ever stuck. */
function fill(items: Iterable<Item>, capacity: number): Message[] {
  const messages: Message[] = [];
  let room = Math.min(capacity, LIMITS.batchBytes);
  for (const item of items) {
    for (const { text } of item) room -= Buffer.byteLength(text) + HEADER_BYTES;
    if (messages.length > 0 && (room < 0 || messages.length + item.length > LIMITS.batchMessages)) break;
    messages.push(...item);
  }
  return messages;
}

/** The last of a set of answers speaks for all. */
function headOf(item: Item): Message {
  return item.at(-1) as Message;
}
