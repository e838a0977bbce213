import type { TObject, TSchema } from "typebox";
import { LinkError } from "../base/errors.ts";
import { groupOf, readingsOf } from "../base/names.ts";
import { cut, printableLine } from "../base/text.ts";

export type Arguments = Record<string, unknown>;

/** Whether someone of that name is online. A name may hold commas, quotes or brackets, and is then taken as it is. */
type Roster = Pick<ReadonlySet<string>, "has">;

/** The member whose model makes the call. */
interface Caller {
  name: string;
  client: { roster: Roster };
}

/** The value in its proper form, or else what the parameter must be. No value means that it was left out. */
type Repaired = { value?: unknown } | { mustBe: string };

/** The keys that models write instead of each parameter, in lower case and without separators. */
const MISTAKEN_KEYS: Record<string, RegExp> = {
  to: /^(to|(recipient|target|agent|terminal|peer|worker|name)s?)$/,
  message: /^(messages?|msg|text|content|body|prompt|task|question|answer|reply|result|instructions?)$/,
  reply_to: /replyto|^(ask|(ask|task|reply|request|message)?id)$/,
  ask: /^(ask|task|reply|request)?id$|^(task|replyto)$/,
  each: /^(each|foreach|items?|tasks|list|files|pool|batch)$/,
  fresh: /fresh|clean|isolate|newcontext/,
  timeout_seconds: /timeout|seconds|^(wait|duration|deadline)$/,
  instructions: /instruction|^(message|text|prompt|focus|keep|summary)$/,
};

/** For a parameter that belongs to another tool. */
const OTHER_TOOLS: Record<string, string> = {
  reply_to: "to answer an ask, use link_send",
  each: "to share out items, use link_ask",
  timeout_seconds: "to get an answer within a time, use link_ask",
};

/** How models spell an id or a number that they mean to leave out. */
const NOTHING = /^(null|none|undefined|false|n\/a)?$/i;

const DURATION = /^(-?\d+(?:\.\d+)?) ?(ms|s|m|h|(?:sec|second|min|minute|hour)s?)?$/i;
const UNIT_SECONDS: Record<string, number> = { ms: 0.001, s: 1, m: 60, h: 3600 };

/**
 * A model's arguments in the form that the tool's schema demands. A value that can mean only one thing is
 * converted. Otherwise it throws one error that lists every fault, so that the next call can be right.
 */
export function repairArguments(
  { name, parameters }: { name: string; parameters: TObject },
  raw: unknown,
  caller: Caller,
): Arguments {
  const isOnline = (each: string): boolean => caller.client.roster.has(each);
  const roster = { has: (address: string) => readingsOf(address, groupOf(caller.name)).some(isOnline) };
  const required: readonly string[] = parameters.required ?? [];
  const keys = Object.keys(parameters.properties);
  const refusal = (faults: string[]): LinkError => {
    const list = keys.map((key) => (required.includes(key) ? key : `${key} (optional)`)).join(", ");
    return new LinkError(
      "usage",
      `Nothing was done: ${faults.join("; ")}. ${name} takes ${list || "no arguments"}.`,
    );
  };
  const given = (typeof raw === "string" ? parseJson(raw.trim() || "{}") : raw) ?? {};
  if (typeof given !== "object" || Array.isArray(given))
    throw refusal(["the arguments must be a JSON object"]);

  const unknown = Object.keys(given).filter((key) => !keys.includes(key));
  const faults = unknown.map((key) => describeUnknown(key, keys));
  const args: Arguments = {};
  for (const [key, schema] of Object.entries(parameters.properties)) {
    const repaired = repairValue(key, schema, (given as Arguments)[key], roster);
    if ("mustBe" in repaired) faults.push(`${key} must be ${repaired.mustBe}`);
    else if (repaired.value !== undefined) args[key] = repaired.value;
    else if (required.includes(key) && !unknown.some((other) => meantBy(other, keys) === key)) {
      faults.push(`${key} is missing`);
    }
  }
  if (faults.length > 0) throw refusal(faults);
  return args;
}

function meantBy(key: string, candidates: readonly string[]): string | undefined {
  const plain = key.toLowerCase().replace(/[^a-z]/g, "");
  return candidates.find((candidate) => MISTAKEN_KEYS[candidate]?.test(plain));
}

function describeUnknown(key: string, keys: readonly string[]): string {
  const meant = meantBy(key, keys);
  // Only link_send and link_ask are taken for each other.
  const elsewhere = keys.includes("message") && OTHER_TOOLS[meantBy(key, Object.keys(OTHER_TOOLS)) ?? ""];
  const cure = meant ? `use ${meant}` : elsewhere || "leave it out";
  return `"${printableLine(cut(key, 40))}" is no parameter (${cure})`;
}

function repairValue(key: string, schema: TSchema, value: unknown, roster: Roster): Repaired {
  const { type } = schema as { type: string };
  if (value === undefined || value === null) return {};
  if (key === "to") return repairRecipients(value, type === "array", roster);
  if (key === "reply_to" || key === "ask") return repairAskId(value);
  if (key === "each") return repairItems(value);
  if (type === "boolean") return repairFlag(value);
  if (key === "timeout_seconds") return repairSeconds(value);
  // A structured answer is passed on as its JSON.
  return { value: typeof value === "string" ? value : JSON.stringify(value) };
}

function repairRecipients(value: unknown, takesMany: boolean, roster: Roster): Repaired {
  const items = [value].flat(2);
  if (!items.every(isScalar)) return { mustBe: takesMany ? 'a list of names, such as ["a", "b"]' : "a name" };
  const names = [...new Set(items.flatMap((item) => namesIn(String(item).trim(), roster)))].filter(Boolean);
  if (names.length === 0) return {};
  if (takesMany) return { value: names };
  return names.length === 1 ? { value: names[0] } : { mustBe: "one name (make one call for each)" };
}

/** Reads `["a","b"]`, `['a', 'b']`, `"a"` and `a, b`. */
function namesIn(text: string, roster: Roster): string[] {
  if (roster.has(text)) return [text];
  const parsed = parseJson(text);
  if (Array.isArray(parsed) && parsed.every(isScalar)) return parsed.map(String);
  const list = /^\[(.*)]$/s.exec(text)?.[1] ?? text;
  const parts = list.split(",").map(unquote);
  // Text in which no member is named may be the odd name of one that is offline.
  return parts.some((part) => roster.has(part)) ? parts : [text];
}

/** Models copy the words around an id, as in `ask k3f9x2ab` and `reply_to: k3f9x2ab`. */
function repairAskId(value: unknown): Repaired {
  const [id = "", ...others] = [value].flat();
  if (others.length > 0) return { mustBe: "one ask's id (make one call for each)" };
  if (id === false) return {};
  if (!isScalar(id)) return { mustBe: "the id of an ask, as in its header" };
  const bare = unquote(unquote(String(id)).replace(/^(reply_to|ask|id)[:=\s]+|^#/i, ""));
  return NOTHING.test(bare) ? {} : { value: bare };
}

/** An item may be any JSON. Text that is no list could be one item or several, and is refused. */
function repairItems(value: unknown): Repaired {
  if (typeof value === "string" && NOTHING.test(value.trim())) return {};
  const items = typeof value === "string" ? parseJson(value) : value;
  if (!Array.isArray(items)) return { mustBe: 'a list of items, such as ["a.ts", "b.ts"], or left out' };
  return { value: items.map((item) => (typeof item === "string" ? item : JSON.stringify(item))) };
}

function repairFlag(value: unknown): Repaired {
  const text = typeof value === "object" ? JSON.stringify(value) : String(value).trim();
  if (/^(true|yes|1)$/i.test(text)) return { value: true };
  return NOTHING.test(text) || /^(no|0)$/i.test(text) ? {} : { mustBe: "true or false" };
}

function repairSeconds(value: unknown): Repaired {
  const text = typeof value === "object" ? JSON.stringify(value) : String(value).trim();
  if (NOTHING.test(text)) return {};
  const [, amount, unit = "s"] = DURATION.exec(text.toLowerCase()) ?? [];
  const scale = UNIT_SECONDS[unit] ?? UNIT_SECONDS[unit.charAt(0)] ?? 1;
  const seconds = typeof value === "number" ? value : Number(amount) * scale;
  return seconds >= 0 ? { value: seconds } : { mustBe: "a number of seconds, such as 30, or left out" };
}

function isScalar(value: unknown): value is string | number {
  return typeof value === "string" || typeof value === "number";
}

function unquote(text: string): string {
  return text.trim().replace(/^(["'`])(.*)\1$/s, "$2");
}

/** Text that is not JSON stays as it is. */
function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
