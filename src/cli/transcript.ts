import { openingOf, printable, printableLine } from "../link/base/text.ts";
import type { Entry, News } from "../link/store/history.ts";
import { widthOf, wrap } from "./clip.ts";
import { style } from "./style.ts";

const STATE_STYLES = { queued: style.yellow, delivered: style.dim, expired: style.red, withdrawn: style.red };

/** A heading over the indented text, so that no text can pass for a heading. A change of state is one line. */
export function formatNews({ entry, changed }: News): string {
  const { at, type, from, to, state, text } = entry;
  const parties = `${type === "notice" || type === "reminder" ? "the link" : from} → ${to}`;
  const heading = [
    style.dim(localTime(changed ? new Date() : at)),
    style.bold(printableLine(parties)),
    kindOf(entry),
    STATE_STYLES[state](changed ? `now ${state}` : state),
    changed && style.dim(printableLine(openingOf(text))),
  ];
  const body = process.stdout.isTTY ? printable(text) : text;
  const written = changed || !text ? [] : body.replace(/\n$/, "").split("\n");
  const lines = written.flatMap((line) => wrap(line, widthOf(process.stdout) - 2));
  return `${[heading.filter(Boolean).join("  "), ...lines].join("\n  ")}\n`;
}

function kindOf({ type, ask, outcome }: Entry): string {
  if (!ask) return "";
  const kind = type.startsWith("compact") ? "compact" : "ask";
  return outcome ? `${kind} ${ask}: ${outcome}` : `${kind} ${ask}`;
}

function localTime(time: Date): string {
  const shifted = new Date(time.getTime() - time.getTimezoneOffset() * 60_000);
  return shifted.toISOString().slice(0, 19).replace("T", " ");
}
