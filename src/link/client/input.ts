import { LinkError } from "../base/errors.ts";
import { ID_PATTERN } from "../base/ids.ts";
import { LIMITS, TIMES } from "../base/limits.ts";
import { checkName, normalizeName } from "../base/names.ts";
import { cut, printableLine } from "../base/text.ts";

// The hub would refuse all of this too. Checking first is quicker, and can say what to do instead.

export function checkText(text: string): string {
  if (typeof text !== "string" || text.trim() === "") {
    throw new LinkError("empty_message", "The message is empty. Give the text to send.");
  }
  if (Buffer.byteLength(text) > LIMITS.textBytes) throw tooLarge();
  return text;
}

export function tooLarge(): LinkError {
  return new LinkError(
    "too_large",
    `The message is larger than ${LIMITS.textBytes / 1024} KiB. Write it to a file and send the path instead.`,
  );
}

/** The normal form of `name` or `machine/name`. */
export function checkAddress(raw: string): string {
  const address = normalizeName(raw);
  checkName(address.replace(/^[\w-]{1,63}\/(?=\S)/, ""));
  return address;
}

export function checkRecipients(to: readonly string[]): void {
  if (to.length >= 1 && to.length <= LIMITS.askRecipients) return;
  throw new LinkError("bad_recipients", `Ask from 1 to ${LIMITS.askRecipients} terminals at a time.`);
}

export function checkItems(brief: string, items: readonly string[]): string[] {
  const fault = (cause: string): LinkError => new LinkError("bad_items", `Nothing was asked: ${cause}`);
  if (!Array.isArray(items) || items.length === 0) throw fault("there are no items. Give at least one.");
  if (items.length > LIMITS.poolItems) {
    throw fault(
      `${items.length} items are more than the ${LIMITS.poolItems} of a pool. Split them among several.`,
    );
  }
  const empty = items.findIndex((item) => typeof item !== "string" || item.trim() === "");
  if (empty >= 0) throw fault(`item ${empty + 1} is no text, or is empty. Leave it out.`);
  const cure = "Write long texts to files, and give their paths.";
  const large = items.findIndex((item) => Buffer.byteLength(item) > LIMITS.itemBytes);
  if (large >= 0) throw fault(`item ${large + 1} is over ${LIMITS.itemBytes / 1024} KiB. ${cure}`);
  if (Buffer.byteLength(brief) > LIMITS.briefBytes)
    throw fault(`the brief is over ${LIMITS.briefBytes / 1024} KiB. ${cure}`);
  if (Buffer.byteLength(JSON.stringify([brief, items])) > LIMITS.poolBytes) {
    throw fault(`the brief and the items are over ${LIMITS.poolBytes / 2 ** 20} MiB. ${cure}`);
  }
  return [...items];
}

export function checkAskId(
  raw: string,
  cure = "Use the one in the ask's header, or leave reply_to out.",
): string {
  const id = raw.trim();
  if (ID_PATTERN.test(id)) return id;
  const shown = printableLine(cut(id, 40));
  throw new LinkError("unknown_ask", `"${shown}" is no ask id. ${cure}`);
}

/** The cure for a bad id that is not a `reply_to`. */
export const SEE_TASKS = "`pi-link tasks` shows the ids.";

/** In milliseconds. */
export function checkTimeout(seconds: number): number {
  if (seconds > 0 && seconds * 1000 <= TIMES.history) return Math.ceil(seconds * 1000);
  throw new LinkError("bad_timeout", `A timeout is more than 0 and at most ${TIMES.history / 1000} seconds.`);
}
