import cliTruncate from "cli-truncate";
import wrapAnsi from "wrap-ansi";

/** Text in at most `width` columns, with an ellipsis for what was cut from the other side. */
export function clip(text: string, width: number, keep: "start" | "end" = "start"): string {
  return Number.isFinite(width)
    ? cliTruncate(text, width, { position: keep === "start" ? "end" : "start" })
    : text;
}

/** One line as lines of at most `width` columns. It keeps its indent, as it may be code. */
export function wrap(text: string, width: number): string[] {
  return Number.isFinite(width)
    ? wrapAnsi(text, width, { hard: true, trim: !/^\s/.test(text) }).split("\n")
    : [text];
}

/** A pipe has no edge, and neither has a terminal that reports no size. */
export function widthOf(stream: NodeJS.WriteStream): number {
  return stream.columns || Number.POSITIVE_INFINITY;
}
