// The part of Codex's app-server protocol that the link reads. All else passes through unchecked.
import { type Static, type TSchema, Type } from "typebox";
import { Check, Errors } from "typebox/value";

export type Params = Record<string, unknown>;

export interface Request {
  id: string | number;
  method: string;
  params: Params;
}

export interface Reply {
  result?: unknown;
  error?: { code: number; message: string };
}

/** A request, a notification or a reply. */
export type Message = Partial<Request> & Reply;

const Nullable = <T extends TSchema>(type: T) => Type.Optional(Type.Union([type, Type.Null()]));
const Tokens = Type.Object({ totalTokens: Type.Number() });
const Status = Type.Object({ type: Type.String(), activeFlags: Type.Optional(Type.Array(Type.String())) });

/** The result of `thread/start`, `thread/resume` and `thread/fork`. */
export const Opened = Type.Object({
  thread: Type.Object({
    id: Type.String(),
    ephemeral: Type.Boolean(),
    parentThreadId: Nullable(Type.String()),
    status: Status,
  }),
  model: Type.String(),
  cwd: Type.String(),
});
export type Opened = Static<typeof Opened>;

export const Prompt = Type.Object({
  clientUserMessageId: Nullable(Type.String()),
  input: Type.Array(Type.Object({ type: Type.String(), text: Type.Optional(Type.String()) })),
  additionalContext: Nullable(Type.Object({})),
});
export type Prompt = Static<typeof Prompt>;

export const TurnEvent = Type.Object({
  turn: Type.Object({
    id: Type.String(),
    status: Type.String(),
    error: Nullable(Type.Object({ message: Type.String() })),
  }),
});

export const ItemEvent = Type.Object({
  turnId: Type.String(),
  item: Type.Object({ type: Type.String(), id: Type.String() }),
});
export type Item = Static<typeof ItemEvent>["item"] & Params;

export const UserMessage = Type.Object({ clientId: Type.Union([Type.String(), Type.Null()]) });
export const AgentMessage = Type.Object({ text: Type.String(), phase: Nullable(Type.String()) });
export const StatusEvent = Type.Object({ status: Status });
export const SettingsEvent = Type.Object({ threadSettings: Type.Object({ model: Type.String() }) });

export const UsageEvent = Type.Object({
  tokenUsage: Type.Object({ total: Tokens, last: Tokens, modelContextWindow: Nullable(Type.Number()) }),
});

export const Terminals = Type.Object({
  data: Type.Array(Type.Object({ itemId: Type.String(), processId: Type.String() })),
});

/** The newest first. */
export const Turns = Type.Object({
  data: Type.Array(Type.Object({ id: Type.String(), status: Type.String() })),
});

export const SkillList = Type.Object({
  data: Type.Array(Type.Object({ skills: Type.Array(Type.Object({ name: Type.String() })) })),
});

export const ConfigLayers = Type.Object({
  layers: Type.Array(Type.Object({ name: Type.Object({ type: Type.String() }), config: Type.Object({}) })),
});

/** Throws if this version of Codex sends something else. */
export function read<Schema extends TSchema>(schema: Schema, value: unknown, what: string): Static<Schema> {
  if (Check(schema, value)) return value;
  const [error] = Errors(schema, value);
  throw new Error(`in ${what}, ${error?.instancePath.slice(1) || "it"} ${error?.message}`);
}

const METHOD_NOT_FOUND = -32_601;

/** Whether Codex could not parse a request. One that it merely declines has the same code, so the text decides. */
export function isMisunderstood({ error }: Reply): boolean {
  return (
    error !== undefined && (error.code === METHOD_NOT_FOUND || error.message.startsWith("Invalid request"))
  );
}
