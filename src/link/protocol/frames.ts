import { type Static, Type } from "typebox";
import { LIMITS } from "../base/limits.ts";
import { decoder } from "./decoder.ts";
import { ALL_MESSAGES } from "./messages.ts";
import {
  Address,
  Code,
  Count,
  Flag,
  Id,
  Item,
  JsonSchema,
  Label,
  Machine,
  MessageId,
  Name,
  Outcome,
  Path,
  Peer,
  Presence,
  Route,
  Text,
  Timeout,
  Usage,
} from "./values.ts";

const Register = Type.Object({
  type: Type.Literal("register"),
  /** A guest has a mailbox only while it runs, and is on nobody's roster. */
  kind: Type.Enum(["chosen", "random", "guest"]),
  name: Name,
  /** The same across reconnects, which is how a terminal keeps its name. */
  terminal: Id,
  /** The lock that its process holds in the link's folder. Without one, its name outlasts only a short absence. */
  lock: Type.Optional(Id),
  cwd: Path,
  /** What tells that directory from others, under any spelling and after a rename. */
  directory: Type.Optional(Label),
  /** The folder that stands for its project. */
  project: Type.Optional(Path),
  presence: Presence,
  /** It claims each run of a task, and reports how it ended. */
  runs: Flag,
  /** The asks whose outcomes it waits for, to learn of those that the hub has lost. */
  awaits: Type.Optional(Type.Array(Id)),
});

const Watch = Type.Object({ type: Type.Literal("watch") });
const Bridge = Type.Object({ type: Type.Literal("bridge"), machine: Machine });

const sent = { id: Id, text: Text, hops: Type.Optional(Count), more: Flag };

const Action = Type.Enum(["stop", "resume"]);
const Addresses = Type.Array(Address, { minItems: 1, maxItems: LIMITS.askRecipients });

/** A run is named by the id of its claim. */
const run = { task: MessageId, run: Id };
/** A run whose end has yet to be reported. */
const OpenRun = Type.Object(run);

/** Frames that the hub confirms or refuses by id, and that a client resends until it has. */
const REQUESTS = [
  Type.Object({ type: Type.Literal("chat"), ...sent, to: Address, receipt: Flag, typed: Flag }),
  Type.Object({
    type: Type.Enum(["ask", "compact_request"]),
    ...sent,
    to: Addresses,
    timeout: Type.Optional(Timeout),
    /** The task in whose run it is asked. */
    parent: Type.Optional(MessageId),
    /** The session in whose tool the asking command runs. */
    within: Type.Optional(Label),
    /** Makes a pool: a task for each item, with `text` as their brief. */
    each: Type.Optional(Type.Array(Item, { minItems: 1, maxItems: LIMITS.poolItems })),
    fresh: Flag,
    schema: Type.Optional(JsonSchema),
  }),
  Type.Object({ type: Type.Literal("cancel"), id: Id, ask: Id, within: Type.Optional(Label) }),
  Type.Object({ type: Type.Literal("control"), id: Id, to: Address, action: Action }),
  /** Cancels all that these members hold or have asked, and has those that are connected quit. */
  Type.Object({ type: Type.Literal("dismiss"), id: Id, to: Addresses }),
  /** Asks whom an address means. A watcher may too, and gives its `project`. */
  Type.Object({ type: Type.Literal("resolve"), id: Id, to: Address, project: Type.Optional(Path) }),
  /** Answers a question for the human. */
  Type.Object({ type: Type.Literal("reply"), id: Id, ask: Id, text: Text }),
  Type.Object({
    type: Type.Enum(["answer", "compact_response"]),
    ...sent,
    ask: Id,
    to: Type.Optional(Address),
    outcome: Type.Enum(["answered", "finished", "failed"]),
  }),
  Type.Object({ type: Type.Literal("claim"), id: Id, task: MessageId }),
  Type.Object({
    type: Type.Literal("run_end"),
    id: Id,
    ...run,
    ending: Type.Enum(["replied", "cut_off", "interrupted", "stopped", "failed", "unstarted"]),
    /** The final text, or the reason for a failure. */
    text: Text,
    /** The run has read or sent something that its final text might be about instead. */
    marked: Type.Boolean(),
    read: Type.Array(MessageId),
    usage: Type.Optional(Usage),
  }),
  Type.Object({ type: Type.Literal("rename"), id: Id, name: Name }),
  Type.Object({ type: Type.Literal("relay"), id: Id, mail: Type.Union([...ALL_MESSAGES]) }),
] as const;

/** Another machine's terminals, by their full addresses. A machine that is off still takes mail. */
const RemoteRoster = Type.Object({
  type: Type.Literal("remote_roster"),
  machine: Machine,
  online: Type.Boolean(),
  terminals: Type.Array(Peer, { maxItems: LIMITS.terminals }),
});

const CLIENT_FRAMES = [
  Register,
  Watch,
  Bridge,
  ...REQUESTS,
  Type.Object({
    type: Type.Literal("ack"),
    ids: Type.Array(MessageId, { maxItems: LIMITS.mailboxMessages }),
  }),
  Type.Object({ type: Type.Literal("status_update"), presence: Presence }),
  Type.Object({ type: Type.Literal("leave") }),
  Type.Object({ type: Type.Literal("takeover") }),
  Type.Object({ type: Type.Literal("uplink"), up: Type.Boolean() }),
  RemoteRoster,
] as const;

/** An open ask that this terminal made, or else owes an answer to as `part`. */
const OpenAsk = Type.Object({ ask: Id, part: Type.Optional(MessageId), delivered: Flag });

const HUB_FRAMES = [
  Type.Object({
    type: Type.Literal("welcome"),
    name: Type.Optional(Name),
    terminals: Type.Array(Peer),
    /** Oldest first. */
    asks: Type.Array(OpenAsk),
    runs: Type.Optional(Type.Array(OpenRun)),
    /** Those of the greeting's `awaits` that will get no outcome. */
    lost: Type.Optional(Type.Array(Id)),
  }),
  Type.Object({ type: Type.Enum(["terminal_joined", "status_update"]), terminals: Type.Array(Peer) }),
  Type.Object({ type: Type.Literal("terminal_left"), names: Type.Array(Address) }),
  Type.Object({ type: Type.Literal("accepted"), id: Id, routes: Type.Array(Route) }),
  Type.Object({ type: Type.Literal("withdrawn"), ids: Type.Array(MessageId) }),
  /** A run that is `spared` has cancelled the task itself, and is not to be aborted. */
  Type.Object({ type: Type.Literal("task_ended"), task: MessageId, outcome: Outcome, spared: Flag }),
  Type.Object({ type: Type.Literal("control"), action: Action }),
  Type.Object({ type: Type.Literal("dismiss") }),
  /** How many items of a command's pool are still open. */
  Type.Object({ type: Type.Literal("progress"), ask: Id, open: Count }),
  /** With an `id` it refuses that request; without, it concerns the connection. */
  Type.Object({ type: Type.Literal("error"), id: Type.Optional(Id), code: Code, message: Text }),
  ...ALL_MESSAGES,
] as const;

export type Action = Static<typeof Action>;
export type Register = Static<typeof Register>;
/** A connection's first frame, which settles its role. */
export type Greeting = Static<typeof Register | typeof Watch | typeof Bridge>;
export type Request = Static<(typeof REQUESTS)[number]>;
export type RemoteRoster = Static<typeof RemoteRoster>;
export type ClientFrame = Static<(typeof CLIENT_FRAMES)[number]>;
export type OpenRun = Static<typeof OpenRun>;
export type OpenAsk = Static<typeof OpenAsk>;
export type HubFrame = Static<(typeof HUB_FRAMES)[number]>;

export type Welcome = OfType<HubFrame, "welcome">;

/** The member of the union `Frame` whose `type` can be `Name`. */
export type OfType<Frame extends { type: string }, Name extends string> = Frame extends unknown
  ? Name extends Frame["type"]
    ? Frame
    : never
  : never;

export const decodeClientFrame = decoder<ClientFrame>(CLIENT_FRAMES);
export const decodeHubFrame = decoder<HubFrame>(HUB_FRAMES);
