import Table from "cli-table3";
import stringWidth from "string-width";
import { style } from "./style.ts";

/** cli-table3 takes time quadratic in its rows, so a long table is laid out in pieces. */
const ROWS_PER_PIECE = 100;
export const GAP = 2;

const BORDERS = ["top", "bottom", "left", "right"].flatMap((side) => [side, `${side}-mid`]);
const CORNERS = ["top-left", "top-right", "bottom-left", "bottom-right"];
const NO_LINES = Object.fromEntries(
  [...BORDERS, ...CORNERS, "mid", "mid-mid", "middle"].map((part) => [part, ""]),
);

/** Aligned columns under a bold header. Cells may be coloured; pass others' text through `printableLine`. */
export function renderTable(header: string[], body: string[][]): string {
  const rows = [header.map((title) => style.bold(title)), ...body];
  const colWidths = header.map(
    (_, column) => rows.reduce((widest, row) => Math.max(widest, stringWidth(row[column] ?? "")), 0) + GAP,
  );
  const pieces: string[] = [];
  for (let start = 0; start < rows.length; start += ROWS_PER_PIECE) {
    const table = new Table({
      chars: NO_LINES,
      colWidths,
      style: { head: [], border: [], "padding-left": 0, "padding-right": GAP },
    });
    table.push(...rows.slice(start, start + ROWS_PER_PIECE));
    pieces.push(...table.toString().split("\n"));
  }
  return pieces.map((line) => line.trimEnd()).join("\n");
}
