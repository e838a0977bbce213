// What the mod and its child say to each other, one JSON value a line. The mod imports only the types.
import { type Static, type TProperties, Type } from "typebox";

const event = <Name extends string, Fields extends TProperties>(type: Name, fields: Fields) =>
  Type.Object({ type: Type.Literal(type), ...fields });

const Text = Type.String();
const MaybeText = Type.Optional(Text);

const Session = Type.Object({
  id: Text,
  model: Text,
  tokens: Type.Optional(Type.Number()),
  window: Type.Number(),
  /** In dollars, since the session began. */
  cost: Type.Optional(Type.Number()),
});
export type Session = Static<typeof Session>;

const TokenCounts = Type.Object({
  input_tokens: Type.Number(),
  output_tokens: Type.Number(),
  cache_read_input_tokens: Type.Number(),
  cache_creation_input_tokens: Type.Number(),
});

/** Of the main conversation alone. They are checked, since a newer Claude Code may fill them differently. */
export const EVENTS = [
  event("start", { session: Session, isInteractive: Type.Boolean() }),
  /** The tools are registered. */
  event("ready", {}),
  event("session", { session: Session }),
  event("end", {}),
  /** One of Claude Code's calls threw. */
  event("fault", { reason: Text }),

  event("turn_start", { turn: Text }),
  event("request", {}),
  event("response", { stopReason: Type.Union([Text, Type.Null()]) }),
  event("tool_start", { call: Text, tool: Text }),
  /** `background` names the shell command or subagent that the call left running. */
  event("tool_end", { call: Text, background: MaybeText }),
  event("link_tool", { tool: Text, args: Type.Unknown(), isSubagent: Type.Boolean() }),
  /** All tool calls of a response have their results, and the next request waits for the reply. */
  event("boundary", {}),
  event("model_error", { reason: Text }),
  event("turn_end", { reason: Text, answer: Text, usage: Type.Optional(TokenCounts) }),

  event("prompt", { text: Text, origin: Text, isPlain: Type.Boolean() }),
  /** A prompt that is not ours has entered the conversation. */
  event("other_prompt", {}),
  event("command", { name: Text }),
  event("escape", {}),
  event("dialog", { isOpen: Type.Boolean() }),
  /** The conversation is being cleared, or swapped for another. */
  event("loading", { isUnderWay: Type.Boolean() }),
  event("compacting", { isUnderWay: Type.Boolean() }),

  /** How the last `submit` or `note` went. */
  event("receipt", { refusal: MaybeText }),
  /** How the last `compact` went. */
  event("compacted", { refusal: MaybeText }),
] as const;

export type Event = Static<(typeof EVENTS)[number]>;
export type EventOf<Name extends Event["type"]> = Extract<Event, { type: Name }>;

export interface Setup {
  instructions: string;
  tools: { name: string; description: string; inputSchema: object }[];
  commands: { name: string; description: string }[];
}

/** The events that carry an `id`, with the reply that the mod waits for. A `note` may come ahead of it. */
export interface Replies {
  start: Setup;
  end: undefined;
  link_tool: { text: string; isError?: boolean };
  boundary: undefined;
  /** `drop` keeps the prompt from the model, and is shown as the reason. */
  prompt: { drop?: string };
  command: { text: string };
}

export type Command =
  /** Starts a turn. */
  | { type: "submit"; text: string }
  /** Adds to the conversation without starting one. */
  | { type: "note"; text: string }
  | { type: "abort"; turn: string; background: string[] }
  | { type: "compact"; instructions?: string }
  | { type: "show"; status?: string; question?: string }
  | { type: "warn"; text: string };

export type ChildLine = Command | { type: "reply"; id: string; value: unknown };
