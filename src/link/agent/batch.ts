import { formatDuration, plural } from "../base/text.ts";
import {
  type Answer,
  isAnswer,
  isAsk,
  type Message,
  partNumber,
  type Subject,
} from "../protocol/messages.ts";
import { describeSchema } from "../protocol/values.ts";
import type { Selection } from "./selection.ts";

/** A message that is older than this shows its age. */
const OLD_MS = 60_000;
/** What an excerpt needs beside its text: the line that marks the gap, and quoting. */
const GAP_BYTES = 60;

/** The start of any line that could pass for one of our headers, however it is indented or already quoted. */
const LOOKS_LIKE_HEADER =
  /(?<=^|[\n\v\f\r\x85\u2028\u2029])(?=[>\t\p{Zs}\p{Cf}]*(?:from\s?["'“][^\n]{0,400}:|from the link|\[link:))/giu;

const VIA = {
  prompt: "typed by your own user, in this terminal",
  command: "from the command line, which an agent can run too",
} as const;

interface Block {
  header: string;
  body: string;
}

/**
 * What the model reads, in at most `capacity` bytes. If that is too little, `save` is given the whole text,
 * and returns the sentence that says where to find it.
 */
export function formatBatch(
  selection: Selection,
  now: number,
  capacity: number,
  save: (whole: string) => string,
): string {
  const { messages, previews = [], subject } = selection;
  const all = [...messages, ...previews];
  // Once for each sender, as a pool has hundreds of answers from a few.
  const firsts = new Set([...Map.groupBy(all, ({ from }) => from).values()].map(([first]) => first));
  const blocks = all.map((message) => ({
    header: headerOf(firsts.has(message) ? message : { ...message, cwd: undefined }, selection, now),
    body: quote(
      isAsk(message) && message.schema
        ? `${message.text}\n\n${describeSchema(message.schema)}`
        : message.text,
    ),
  }));
  const title = [
    `[Link: ${blocks.length} message(s) received]`,
    ...(subject ? [describeRun(subject, messages)] : []),
  ];
  const whole = join(title, blocks);
  if (Buffer.byteLength(whole) <= capacity) return whole;

  title.push(`[Link: This is too long to show whole. ${save(whole)}]`);
  const headers = blocks.map(({ header }) => ({ header, body: "" }));
  const room = capacity - Buffer.byteLength(join(title, headers)) - blocks.length * GAP_BYTES;
  const excerpts = room < 0 ? undefined : join(title, shorten(blocks, room));
  if (excerpts && Buffer.byteLength(excerpts) <= capacity) return excerpts;
  return join([...title, `[Link: It holds ${countKinds(messages)}.]`], []);
}

function quote(text: string): string {
  return text.replace(LOOKS_LIKE_HEADER, ">");
}

function join(title: readonly string[], blocks: readonly Block[]): string {
  return [title.join("\n"), ...blocks.map(({ header, body }) => `${header}\n${body}`)].join("\n\n");
}

function describeRun({ ask, from, marked }: Subject, messages: readonly Message[]): string {
  const how = marked ? "; your final text will not be sent" : ", or with your final text";
  const earlier = messages.some(isAsk) ? "" : " No earlier final text was sent.";
  return (
    `[Link: This run is for ask ${ask} from ${JSON.stringify(from)}. Answer it with link_send (reply_to: ${ask})` +
    `${how}.${marked ? "" : earlier} Do not end your turn to wait for anything but link_ask.]`
  );
}

function headerOf(message: Message, { previews = [], passed }: Selection, now: number): string {
  const { id, type, from, cwd, at } = message;
  const notes = [
    message.type === "ask" && `asks you; reply_to: ${message.ask}`,
    previews.some((preview) => preview.id === id) && "it works for you: reply now, or get this again later",
    message.type === "answer" && `ask ${message.ask}: ${describeOutcome(message)}`,
    message.type === "answer" && describeQuestion(message),
    message.type === "answer" && message.via && VIA[message.via],
    message.type === "chat" && message.typed && "typed by its user",
    passed?.has(id) && `sent after its ask ${passed.get(id)}, which is queued for you`,
    cwd && `in ${JSON.stringify(cwd)}`,
    now - at >= OLD_MS && `sent ${formatDuration(now - at)} ago`,
  ].filter(Boolean);
  const sender = type === "notice" || type === "reminder" ? "the link" : JSON.stringify(from);
  return `From ${sender}${notes.length > 0 ? ` (${notes.join("; ")})` : ""}:`;
}

function describeQuestion({ opening, pooled, part }: Answer): string | undefined {
  return opening && `${pooled ? `item ${partNumber(part) + 1}` : "you asked"} ${JSON.stringify(opening)}`;
}

function describeOutcome({ outcome, late }: Answer): string {
  return `${outcome}${late ? " late" : ""}${outcome === "finished" ? " with this final text" : ""}`;
}

/** Shares `room` among the bodies. What a short one leaves goes to the longer ones. */
function shorten(blocks: readonly Block[], room: number): Block[] {
  const sizes = blocks.map(({ body }) => Buffer.byteLength(body)).sort((a, b) => a - b);
  let [left, share] = [room, room];
  for (const [index, size] of sizes.entries()) {
    share = Math.floor(left / (sizes.length - index));
    if (size > share) break;
    left -= size;
  }
  return blocks.map(({ header, body }) => ({ header, body: excerpt(body, share) }));
}

function excerpt(body: string, bytes: number): string {
  const whole = Buffer.from(body);
  if (whole.length <= bytes) return body;
  const half = Math.floor(bytes / 2);
  // A cut through a character decodes to U+FFFD, and one through a line may lay bare a false header.
  const start = whole.toString("utf8", 0, half).replace(/\ufffd$/, "");
  const end = whole.toString("utf8", whole.length - half).replace(/^\ufffd+/, "");
  return `${start}\n[Link: ${whole.length - 2 * half} bytes left out]\n…${end}`;
}

function countKinds(messages: readonly Message[]): string {
  const kinds = Map.groupBy(messages, (message) => (isAnswer(message) ? message.outcome : undefined));
  return [...kinds]
    .map(([outcome, { length }]) => (outcome ? `${length} ${outcome}` : plural(length, "other message")))
    .join(", ");
}
