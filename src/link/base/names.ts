import { LinkError } from "./errors.ts";
import { LIMITS } from "./limits.ts";
import { cut, printableLine } from "./text.ts";

export function normalizeName(raw: string): string {
  return raw.normalize().trim().replace(/\s+/g, " ");
}

/** Why `name`, exactly as given, cannot be a link name; undefined if it can. */
export function nameFault(name: string): string | undefined {
  if (name === "") return "it is empty";
  if (name.length > LIMITS.nameChars) return `it is longer than ${LIMITS.nameChars} characters`;
  if (printableLine(name) !== name || !name.isWellFormed()) return "it contains control characters";
  if (normalizeName(name) !== name) return "it has stray white space, or is not in Unicode's form NFC";
  return undefined;
}

/** The normal form of a name that a person or a model typed. */
export function checkName(raw: string): string {
  const name = normalizeName(raw);
  const fault = nameFault(name);
  if (fault === undefined) return name;
  const shown = printableLine(cut(name, 40));
  throw new LinkError("invalid_name", `"${shown}" cannot be a link name: ${fault}. Use one like "builder".`);
}

/** A Pi session name was not chosen as a link name, so it is made to fit rather than refused. */
export function adoptName(sessionName: string): string | undefined {
  const clean = printableLine(normalizeName(sessionName.toWellFormed()));
  return cut(clean, LIMITS.nameChars).trimEnd() || undefined;
}

export function randomName(): string {
  const digits = Math.floor(Math.random() * 0x10000).toString(16);
  return `t-${digits.padStart(4, "0")}`;
}

/** The text after the first `@`. Plain names share the group "". */
export function groupOf(name: string): string {
  const at = name.indexOf("@");
  return at < 0 ? "" : name.slice(at + 1);
}

/** A name without a group of its own, as the members of `group` mean it. */
export function inGroup(name: string, group: string): string {
  return group === "" || name.includes("@") ? name : `${name}@${group}`;
}

/** The names that an address may stand for in `group`, best first. People write `@reviewer`, and models copy that. */
export function readingsOf(address: string, group = ""): string[] {
  const bare = address.replace(/^@(?=.)/, "");
  return [...new Set([address, bare, inGroup(bare, group)])];
}

/** `name` with `suffix` before its group, shortened where it would outgrow the limit. */
export function withSuffix(name: string, suffix: string): string {
  const at = name.includes("@") ? name.indexOf("@") : name.length;
  const room = Math.max(0, LIMITS.nameChars - suffix.length - (name.length - at));
  return cut(name.slice(0, at), room) + suffix + name.slice(at);
}

/** Splits `machine/name`. A name may hold slashes of its own; an address without any has the machine "". */
export function splitAddress(address: string): { machine: string; name: string } {
  const slash = address.indexOf("/");
  return { machine: address.slice(0, Math.max(0, slash)), name: address.slice(slash + 1) };
}
