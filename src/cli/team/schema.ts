import { type Static, Type } from "typebox";
import { AGENT_NAMES } from "../../link/protocol/agents.ts";

export const MOST_MEMBERS = 50;
const ROLE_CHARS = 16_000;
const THINKING = ["off", "minimal", "low", "medium", "high", "xhigh", "max"] as const;

/** It goes into addresses, folders, branches and tmux's names, and must mean the same in all. */
const NAME_PATTERN = "^[\\p{L}\\p{N}][\\p{L}\\p{N}_-]{0,39}$";
export const NAME_RULE = "up to 40 letters, digits, - and _, with a letter or digit first";

// Each description completes "KEY must be …" in an error, and is what an editor shows.
const Member = Type.Object(
  {
    role: Type.Optional(
      Type.String({
        description: `text for its system prompt, of at most ${ROLE_CHARS} characters`,
        maxLength: ROLE_CHARS,
        pattern: "^[^\\u0000]*$",
      }),
    ),
    agent: Type.Optional(Type.Enum(AGENT_NAMES, { description: `one of ${AGENT_NAMES.join(", ")}` })),
    model: Type.Optional(
      Type.String({
        description: 'the name of a model, such as "sonnet"',
        pattern: "^[^-\\p{Cc}][^\\p{Cc}]*$",
      }),
    ),
    thinking: Type.Optional(Type.Enum(THINKING, { description: `one of ${THINKING.join(", ")}` })),
    tools: Type.Optional(
      Type.Array(Type.String({ pattern: "^\\w[\\w.*-]*$" }), {
        description: 'a list of its only tools beside the link\'s, such as ["read", "grep"]',
      }),
    ),
    dir: Type.Optional(
      Type.String({
        description: 'its directory, from the project\'s, such as "api"',
        pattern: "^[^\\u0000]+$",
      }),
    ),
    worktree: Type.Optional(Type.Boolean({ description: "true for a git worktree of its own, or false" })),
    count: Type.Optional(
      Type.Integer({
        description: `a whole number from 1 to ${MOST_MEMBERS}, for that many numbered members`,
        minimum: 1,
        maximum: MOST_MEMBERS,
      }),
    ),
  },
  { description: 'an object, such as {"role": "Review; never edit."}', additionalProperties: false },
);

export const TeamFile = Type.Object(
  {
    $schema: Type.Optional(Type.String({ description: "the path of team.schema.json" })),
    name: Type.Optional(Type.String({ description: `the team's name: ${NAME_RULE}`, pattern: NAME_PATTERN })),
    members: Type.Record(Type.String(), Member, {
      description: 'an object with at least one member by name, such as {"lead": {}}',
      propertyNames: { pattern: NAME_PATTERN },
      minProperties: 1,
    }),
  },
  {
    title: "pi-link team",
    description: 'an object, such as {"members": {"lead": {}}}',
    additionalProperties: false,
  },
);

export type MemberEntry = Static<typeof Member>;
export type TeamFile = Static<typeof TeamFile>;

/** The properties of the object at this path in a file, by key. */
export function keysAt(path: readonly string[]): Record<string, object> {
  return path.length === 0 ? TeamFile.properties : Member.properties;
}

/** What the value at this path in a file must be. */
export function ruleAt([key, member, setting]: readonly string[]): string {
  const schema = setting ? keysAt([setting])[setting] : member ? Member : key ? keysAt([])[key] : TeamFile;
  return (schema as { description: string }).description;
}
