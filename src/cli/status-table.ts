import { homedir } from "node:os";
import stringWidth from "string-width";
import { describeContext, describeTask, describeWork } from "../link/agent/describe.ts";
import { formatDuration, openingOf, printableLine, shortPath } from "../link/base/text.ts";
import type { TerminalStatus } from "../link/protocol/status.ts";
import { clip, widthOf } from "./clip.ts";
import { style } from "./style.ts";
import { GAP, renderTable } from "./table.ts";

/** A cell that is cut shorter than this says too little to be worth its room. */
const NARROWEST = 12;
const UNKNOWN = "?";

interface Column {
  title: string;
  cells: string[];
  width: number;
  /** The side that is kept when a cell is cut. Without it, cells are never cut. */
  keep?: "start" | "end";
}

/**
 * The lines of the `status` table. In a window too narrow for it, each terminal's notes move to a line of
 * their own, long cells are cut, and then columns go, from the right.
 */
export function renderStatus(
  terminals: readonly TerminalStatus[],
  width = widthOf(process.stdout),
): string[] {
  const column = (
    title: string,
    cell: (terminal: TerminalStatus) => string,
    keep?: Column["keep"],
  ): Column => {
    const cells = terminals.map((terminal) => printableLine(cell(terminal)));
    return {
      title,
      cells,
      keep,
      width: cells.reduce((w, text) => Math.max(w, stringWidth(text)), title.length),
    };
  };
  const facts = [
    column("NAME", ({ name }) => name, "start"),
    column("STATUS", activityOf, "start"),
    column(
      "CONTEXT",
      orUnknown(({ context }) => context && describeContext(context)),
    ),
    column(
      "CWD",
      orUnknown(({ cwd }) => cwd && shortPath(cwd, homedir())),
      "end",
    ),
    column("AGENT", ({ agent = "" }) => agent),
    column("MODEL", ({ model = "" }) => model, "end"),
  ].filter(hasContent);
  const notes = column("NOTES", notesOf);

  const all = [...facts, notes].filter(hasContent);
  if (total(all) <= width) return render(all, terminals);
  const [header = "", ...rows] = render(fit(facts, width), terminals);
  return [header].concat(
    rows.flatMap((row, index) => {
      const note = notes.cells[index];
      return note ? [row, style.dim(clip(`  ${note}`, width))] : row;
    }),
  );
}

/** The hub of `pi-link hub`, or of a script, is on the list without being a terminal. */
function isBareHub({ name, role, status, cwd }: TerminalStatus): boolean {
  return name === "hub" && role === "hub" && status === undefined && cwd === undefined;
}

function orUnknown(cell: (terminal: TerminalStatus) => string | null | undefined) {
  return (terminal: TerminalStatus): string => cell(terminal) || (isBareHub(terminal) ? "-" : UNKNOWN);
}

const activityOf = orUnknown(
  ({ status, sinceSeconds = 0 }) => status && `${status} (${formatDuration(sinceSeconds * 1000)})`,
);

function notesOf(terminal: TerminalStatus): string {
  const { needs, question, paused, task, error } = terminal;
  const notes = [
    needs && `needs you: ${question ? `${openingOf(question.text)} (ask ${question.ask})` : needs}`,
    paused && `paused: ${paused}`,
    ...describeWork(terminal),
    task && describeTask(task),
    error && `last run failed: ${error}`,
  ];
  return notes.filter(Boolean).join(" · ");
}

function hasContent({ title, cells }: Column): boolean {
  return !["AGENT", "MODEL", "NOTES"].includes(title) || cells.some(Boolean);
}

function total(columns: Column[]): number {
  return columns.reduce((sum, { width }) => sum + width + GAP, -GAP);
}

function fit(wanted: Column[], width: number): Column[] {
  const columns = wanted.map((column) => ({ ...column }));
  const isLastResort = columns.length <= 2;
  while (total(columns) > width) {
    const cuttable = columns.filter((column) => column.keep && column.width > (isLastResort ? 1 : NARROWEST));
    // Directories and models give way before names and statuses do.
    const tails = cuttable.filter(({ keep }) => keep === "end");
    const [widest] = (tails.length > 0 ? tails : cuttable).sort((a, b) => b.width - a.width);
    if (!widest) return isLastResort ? columns : fit(wanted.slice(0, -1), width);
    widest.width--;
  }
  return columns;
}

function render(columns: Column[], terminals: readonly TerminalStatus[]): string[] {
  const rows = terminals.map(({ status }, row) =>
    columns.map(({ title, cells, width, keep }) => {
      const text = clip(cells[row] ?? "", width, keep);
      return title === "STATUS" ? colourOf(status)(text) : text;
    }),
  );
  return renderTable(
    columns.map(({ title, width }) => clip(title, width)),
    rows,
  ).split("\n");
}

function colourOf(status: string | undefined): (text: string) => string {
  if (status === undefined || status === "idle") return style.dim;
  if (status === "error") return style.red;
  return status === "paused" || status === "waiting" ? style.yellow : style.green;
}
