import { type Static, type TUnsafe, Type } from "typebox";
import type { ErrorCode } from "../base/errors.ts";
import { ID_PATTERN } from "../base/ids.ts";
import { LIMITS, TIMES } from "../base/limits.ts";
import { nameFault } from "../base/names.ts";

const SAFE = "[^\\p{Cc}\\p{Cs}\\u2028\\u2029\\u202a-\\u202e\\u2066-\\u2069]";

/** Chosen by a sender. The hub derives the ids of an ask's tasks from it by adding `.0`, `.1`, … */
export const Id = Type.String({ pattern: ID_PATTERN.source });
export const MessageId = Type.String({ pattern: "^[\\w-]{1,64}(\\.\\d{1,3})?$" });
export const Name = Type.Refine(
  Type.String(),
  (name) => nameFault(name) === undefined,
  (name) => `is no link name: ${nameFault(name)}`,
);
export const Machine = Type.String({ pattern: "^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$" });
/** A name, or `machine/name`. */
export const Address = Type.String({ pattern: `^${SAFE}{1,${64 + LIMITS.nameChars}}$` });
const textOf = (bytes: number) =>
  Type.Refine(
    Type.String(),
    (text) => Buffer.byteLength(text) <= bytes,
    () => `is larger than ${bytes} bytes`,
  );
export const Text = textOf(LIMITS.textBytes);
export const Item = textOf(LIMITS.itemBytes);
export const JsonSchema = Type.Refine(
  Type.Record(Type.String(), Type.Unknown()),
  (schema) => Buffer.byteLength(JSON.stringify(schema)) <= LIMITS.schemaBytes,
  () => `is larger than ${LIMITS.schemaBytes} bytes`,
);
export type JsonSchema = Static<typeof JsonSchema>;

export function describeSchema(schema: JsonSchema): string {
  return `Your answer must be JSON alone, and fit this JSON Schema: ${JSON.stringify(schema)}`;
}

export const Label = Type.String({ maxLength: LIMITS.labelChars });
export const Path = Type.String({ maxLength: 4096 });
export const Count = Type.Integer({ minimum: 0, maximum: 2 ** 50 });
export const Flag = Type.Optional(Type.Boolean());
export const Timeout = Type.Integer({ minimum: 1, maximum: TIMES.history });

/** What runs have cost. `cost` is in dollars, and 0 for a model without prices. */
export const Usage = Type.Object({ tokens: Count, cost: Type.Number({ minimum: 0 }) });
export type Usage = Static<typeof Usage>;

export const Context = Type.Object({ tokens: Type.Union([Count, Type.Null()]), window: Count });
export type Context = Static<typeof Context>;

const presence = {
  /** Absent means unknown, which is not idle. */
  status: Type.Optional(Label),
  since: Type.Optional(Count),
  /** Why delivery is paused, if it is. A paused terminal may still be working. */
  paused: Type.Optional(Label),
  /** Why its last run failed, until the next begins. */
  error: Type.Optional(Label),
  context: Type.Optional(Context),
  model: Type.Optional(Label),
  session: Type.Optional(Label),
  /** Its program: an `Agent`, `mcp` or `script`. */
  agent: Type.Optional(Label),
  /** How its role in its team begins. */
  role: Type.Optional(Label),
  /** It can ring for the human, as only a screen can. */
  rings: Flag,
  /** It has a session, and yet cannot set its context aside for a fresh task. */
  keepsContext: Flag,
};

/** What a terminal says about itself. */
export const Presence = Type.Object({
  ...presence,
  /** Messages that it is reading and has yet to acknowledge. They do not count as waiting. */
  inHand: Type.Optional(Count),
});
export type Presence = Static<typeof Presence>;

/** A terminal as the others see it. */
export const Peer = Type.Object({
  ...presence,
  name: Address,
  cwd: Path,
  /** The folder that stands for its project, on this machine. */
  project: Type.Optional(Path),
  /** The same through a rename, and unique on its machine. */
  mailbox: Type.Optional(Count),
  /** Hosts this machine's hub. */
  host: Flag,
  /** Its name is random, so it takes no mail while offline. */
  anonymous: Flag,
  waiting: Type.Optional(Count),
  /** Whose asks it has yet to answer, and whose answers it awaits. */
  owes: Type.Optional(Type.Array(Address)),
  awaits: Type.Optional(Type.Array(Address)),
  /** The task that it is running, with its opening words. */
  task: Type.Optional(Type.Object({ ask: Id, from: Address, text: Label })),
  /** Its oldest open question for its human. */
  question: Type.Optional(Type.Object({ ask: Id, text: Type.String({ maxLength: LIMITS.questionChars }) })),
});
export type Peer = Static<typeof Peer>;

/** Only an agent whose session the link can see has runs to stop, and a pause. */
export const isControllable = ({ session }: Pick<Peer, "session">): boolean => session !== undefined;

/** The address of a member's own human. */
export const USER = "user";
/** The causes in `paused` that a human ends. */
export const HAND_PAUSE = "by hand";
export const ESC_PAUSE = "after Esc";
export const BRAKE_PAUSE = "idle talk";

/** Why a member cannot go on without its human, if it cannot. */
export function needOf(
  peer: Pick<Peer, "question" | "status" | "paused">,
): "question" | "dialog" | "brake" | undefined {
  if (peer.question) return "question";
  if (peer.status === "waiting") return "dialog";
  return peer.paused === BRAKE_PAUSE ? "brake" : undefined;
}

/** Only the known fields, so that nothing else in a frame is passed on. */
export function presenceOf(presence: Presence): Presence {
  const { status, since, paused, error, context, model, session, inHand } = presence;
  const { agent, role, rings, keepsContext } = presence;
  const usage = context && { tokens: context.tokens, window: context.window };
  return {
    status,
    since,
    paused,
    error,
    context: usage,
    model,
    session,
    inHand,
    agent,
    role,
    rings,
    keepsContext,
  };
}

/** A later version may add words, and a frame that holds one must still be read. */
function openEnum<Known extends string>(): TUnsafe<Known> {
  return Type.Unsafe<Known>(Type.String({ pattern: "^[a-z_]{1,40}$" }));
}

export const Code = openEnum<ErrorCode>();

export const Outcome = openEnum<"answered" | "finished" | "failed" | "cancelled" | "gone" | "timeout">();
export type Outcome = Static<typeof Outcome>;

/** How a message left its queue. */
export const DeliveryState = openEnum<"delivered" | "expired" | "withdrawn">();
export type DeliveryState = Static<typeof DeliveryState>;

export const Cause = openEnum<
  "offline" | "reconnecting" | "compacting" | "paused" | "no_bridge" | "no_nats"
>();
export type Cause = Static<typeof Cause>;

/** An ask that a member has read and has yet to answer. */
const Owed = Type.Object({ ask: Id, from: Address });
export type Owed = Static<typeof Owed>;

/** The hub's refusals and a tool's results say this in the same words. Empty if nothing is owed. */
export function describeOwed(owed: readonly Owed[]): string[] {
  const [first] = owed;
  if (!first) return [];
  const asks = owed.map(({ ask, from }) => `ask ${ask} from "${from}"`).join(", ");
  const how = owed.length > 1 ? "its ask's id as reply_to" : `to: "${first.from}" and reply_to: ${first.ask}`;
  return [`You have yet to answer ${asks}. An answer is a link_send with ${how}.`];
}

/** Where a stored message stands with one recipient. */
export const Route = Type.Object({
  to: Address,
  state: openEnum<"sent" | "queued" | "gone" | DeliveryState>(),
  cause: Type.Optional(Cause),
  /** The recipient's presence `error`. Named apart, as `error` in a result means that the send failed. */
  lastError: Type.Optional(Label),
  /** The ask is `fresh`, and this recipient cannot set its context aside. */
  keepsContext: Flag,
  /** It answers a task that had already ended. */
  late: Flag,
  /** The sender's open tasks that it may have meant to answer with this. */
  owed: Type.Optional(Type.Array(Owed)),
});
export type Route = Static<typeof Route>;
