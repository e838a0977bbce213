import stringWidth from "string-width";

/** Plain text in at most `width` columns, with an ellipsis for what was cut from the other side. */
export function clip(text: string, width: number, keep: "start" | "end" = "start"): string {
  if (stringWidth(text) <= width) return text;
  const characters = keep === "start" ? [...text] : [...text].reverse();
  const kept: string[] = [];
  let room = width - 1;
  for (const character of characters) {
    room -= stringWidth(character);
    if (room < 0) break;
    kept.push(character);
  }
  return keep === "start" ? `${kept.join("")}…` : `…${kept.reverse().join("")}`;
}

/** One line of plain text as lines of at most `width` columns, broken between words where that is possible. */
export function wrap(text: string, width: number): string[] {
  if (width === Number.POSITIVE_INFINITY) return [text];
  const lines: string[] = [];
  let line = "";
  let used = 0;
  const add = (piece: string, columns: number): void => {
    if (used > 0 && used + columns > width) {
      lines.push(line.trimEnd());
      [line, used] = ["", 0];
      if (piece === " ") return;
    }
    line += piece;
    used += columns;
  };
  for (const [word] of text.replaceAll("\t", "    ").matchAll(/ |[^ ]+/g)) {
    const columns = stringWidth(word);
    if (columns <= width) add(word, columns);
    else for (const character of word) add(character, stringWidth(character));
  }
  return [...lines, line];
}

/** A pipe has no edge, and neither has a terminal that reports no size. */
export function widthOf(stream: NodeJS.WriteStream): number {
  return stream.columns || Number.POSITIVE_INFINITY;
}
