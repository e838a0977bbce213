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

/** A pipe has no edge, and neither has a terminal that reports no size. */
export function widthOf(stream: NodeJS.WriteStream): number {
  return stream.columns || Number.POSITIVE_INFINITY;
}
