import stringWidth from "string-width";
import { tokenCount } from "../link/agent/describe.ts";
import { formatDuration, plural, printableLine } from "../link/base/text.ts";
import { isResult } from "../link/protocol/messages.ts";
import { USER } from "../link/protocol/values.ts";
import { type TaskNode, type Totals, totalsOf } from "../link/store/task-trees.ts";
import { clip, widthOf } from "./clip.ts";
import { style } from "./style.ts";
import { GAP } from "./table.ts";

/** Opening words that are cut shorter than this say too little to be worth their room. */
const NARROWEST_TEXT = 12;
const HEADER = ["TASK", "STATE", "TEXT", "TIME", "TOKENS", "COST"];
const TEXT_COLUMN = HEADER.indexOf("TEXT");

interface Line {
  cells: string[];
  paint?: (state: string) => string;
}

interface Options {
  /** Otherwise a pool shows only the items that are under way or have gone wrong, and counts the rest. */
  allItems: boolean;
}

/** The lines of `tasks`. In a narrow window the texts are cut, and then columns go. */
export function renderTasks(
  trees: readonly TaskNode[],
  options: Options,
  width = widthOf(process.stdout),
): string[] {
  if (trees.length === 0) return ["No open or recent asks."];
  const asks = [...Map.groupBy(trees, ({ ask }) => ask).values()];
  // What is still going on matters most, and a window shows only the top.
  const isOver = (tasks: TaskNode[]): number => Number(!tasks.some(isLive));
  const lines = asks
    .reverse()
    .sort((a, b) => isOver(a) - isOver(b))
    .flatMap((tasks) => [lineOfAsk(tasks), ...branches(tasks, "", options)]);
  return layOut([{ cells: HEADER }, ...lines], width);
}

function isLive({ state, children }: TaskNode): boolean {
  return state !== "ended" || children.some(isLive);
}

function lineOfAsk(tasks: TaskNode[]): Line {
  const [{ ask, from, brief, text }] = tasks as [TaskNode];
  const ended = tasks.filter(({ state }) => state === "ended").length;
  const cells = [`${ask} from ${from}`, `${ended}/${tasks.length} ended`, brief ?? text];
  return { cells: [...cells, ...figures(totalsOf(tasks))] };
}

function branches(tasks: readonly TaskNode[], indent: string, options: Options): Line[] {
  const isQuiet = (task: TaskNode): boolean =>
    !options.allItems && task.brief !== undefined && !task.children.some(isLive) && isUneventful(task);
  const shown = tasks.filter((task) => !isQuiet(task));
  const counted = [...Map.groupBy(tasks.filter(isQuiet), stateOf)];
  const twig = (index: number): string =>
    indent + (index === shown.length + counted.length - 1 ? "└ " : "├ ");
  return [
    ...shown.flatMap((task, index) => {
      const label = indent === "" && task.to !== USER ? task.to : `${task.to ?? "-"} (${task.ask})`;
      const cells = [twig(index) + (label ?? "-"), stateOf(task), task.text, ...figures(task)];
      const below = indent + (twig(index).endsWith("└ ") ? "  " : "│ ");
      return [{ cells, paint: colourOf(task) }, ...branches(task.children, below, options)];
    }),
    ...counted.map(([state, items], index) => ({
      cells: [
        twig(shown.length + index) + plural(items.length, "item"),
        state,
        "",
        ...figures(totalsOf(items)),
      ],
      paint: style.dim,
    })),
  ];
}

function isUneventful({ to, outcome }: TaskNode): boolean {
  return to === null || (outcome !== null && isResult(outcome));
}

function stateOf({ to, state, outcome }: TaskNode): string {
  return outcome ?? (to === USER && state === "waiting" ? "needs you" : state);
}

function colourOf({ state, outcome }: TaskNode): (text: string) => string {
  if (outcome) return isResult(outcome) ? style.dim : style.red;
  return state === "running" ? style.green : style.yellow;
}

function figures({ seconds, tokens, cost }: Totals): string[] {
  return [
    seconds === null ? "" : formatDuration(seconds * 1000),
    tokens ? tokenCount(tokens) : "",
    cost ? `$${cost.toFixed(cost < 1 ? 3 : 2)}` : "",
  ];
}

function layOut(lines: readonly Line[], width: number): string[] {
  const rows = lines.map(({ cells }) => cells.map(printableLine));
  const widths = HEADER.map((_, column) =>
    rows.reduce((most, row) => Math.max(most, stringWidth(row[column] ?? "")), 0),
  );
  const excess = (): number => widths.reduce((sum, each) => sum + (each && each + GAP), -GAP) - width;
  const shrink = (column: number, least: number): void => {
    if (excess() > 0)
      widths[column] = Math.max(Math.min(least, widths[column] ?? 0), (widths[column] ?? 0) - excess());
  };
  shrink(TEXT_COLUMN, NARROWEST_TEXT);
  for (const title of ["COST", "TOKENS", "TEXT", "TIME"]) if (excess() > 0) widths[HEADER.indexOf(title)] = 0;
  shrink(0, 1);
  return rows.map((row, index) => {
    const cells = widths.flatMap((room, column) => {
      const text = room === 0 ? "" : clip(row[column] ?? "", room);
      const paint = index === 0 ? style.bold : column === 1 ? lines[index]?.paint : undefined;
      return room === 0 ? [] : (paint?.(text) ?? text) + " ".repeat(room - stringWidth(text) + GAP);
    });
    return cells.join("").trimEnd();
  });
}
