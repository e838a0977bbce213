// Makes docs/team.svg from the screens of real Pi terminals on a scripted model. It needs tmux.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import Anser from "anser";
import stringWidth from "string-width";
import { call, hold } from "../test/support/model.ts";
import { PROJECT_ROOT, Sandbox } from "../test/support/sandbox.ts";
import { askIds, startTeam } from "../test/support/team.ts";
import { startTui } from "../test/support/tmux.ts";

const [COLUMNS, ROWS] = [68, 33];
const CELL = { width: 8.4, height: 18 };
const MARGIN = 12;

const escapeXml = (text: string) => text.replace(/[<>&]/g, (character) => `&#${character.charCodeAt(0)};`);

function drawScreen(capture: string, left: number): string {
  const shapes: string[] = [];
  let [column, row] = [0, 0];
  for (const run of Anser.ansiToJson(capture, { remove_empty: true })) {
    for (const [index, text] of run.content.split("\n").entries()) {
      if (index > 0) [column, row] = [0, row + 1];
      const [x, y] = [left + column * CELL.width, MARGIN + row * CELL.height];
      const width = (stringWidth(text) * CELL.width).toFixed(1);
      const box = `x="${x.toFixed(1)}" y="${y}" width="${width}" height="${CELL.height + 0.5}"`;
      if (run.bg && text) shapes.push(`<rect ${box} fill="rgb(${run.bg})"/>`);
      const look = `fill="rgb(${run.fg ?? "220,220,220"})"${run.decorations.includes("bold") ? ' font-weight="bold"' : ""}`;
      const place = `x="${x.toFixed(1)}" y="${y + 14}" textLength="${width}"`;
      if (text.trim()) shapes.push(`<text ${place} ${look}>${escapeXml(text)}</text>`);
      column += stringWidth(text);
    }
  }
  return shapes.join("\n");
}

function draw(captures: string[]): string {
  const pane = COLUMNS * CELL.width + 2 * MARGIN;
  const height = ROWS * CELL.height + 2 * MARGIN;
  const panes = captures.map((capture, index) => {
    const left = index * (pane + MARGIN);
    return `<rect x="${left}" width="${pane}" height="${height}" rx="8" fill="#17181c"/>\n${drawScreen(capture, left + MARGIN)}`;
  });
  const size = `viewBox="0 0 ${captures.length * (pane + MARGIN) - MARGIN} ${height}"`;
  const font =
    'font-family="Menlo, Consolas, DejaVu Sans Mono, monospace" font-size="14" xml:space="preserve"';
  const title = "<title>A lead asks three agents for a review, and one of them answers</title>";
  return `<svg xmlns="http://www.w3.org/2000/svg" ${size} ${font}>\n${title}\n${panes.join("\n")}\n</svg>\n`;
}

const sandbox = await Sandbox.create();
try {
  const look = {
    columns: COLUMNS,
    rows: ROWS,
    env: { COLORTERM: "truecolor" },
    settings: { quietStartup: true, theme: "dark" },
  };
  const turn = hold();
  await startTeam(sandbox, {
    tests: { script: () => turn.then(() => "All 214 tests pass.") },
    docs: { script: () => ({ status: 402, text: "Out of credit" }) },
  });
  const [lead, reviewer] = await Promise.all([
    startTui(sandbox, "lead", look),
    startTui(sandbox, "reviewer", look),
  ]);
  await Promise.all([lead, reviewer].map((screen) => screen.waitFor("4 online")));

  const message = "Check the sign-in change on this branch.";
  sandbox.model.of("lead").script = ({ role, text }) => {
    if (role === "tool") return "Asked the team.";
    if (text.startsWith("[Link:")) return "One fix to make. The docs agent is out of credit.";
    return call("link_ask", { to: ["reviewer", "tests", "docs"], message });
  };
  sandbox.model.of("reviewer").script = ({ role, text }) =>
    role === "tool"
      ? "Review sent."
      : call("link_send", {
          to: "lead",
          reply_to: askIds(text)[0],
          message: "auth.ts:42 compares tokens with ==.",
        });
  await lead.type("Have the team check my change.");
  await reviewer.waitFor("Review sent.");
  turn.release();
  await lead.waitFor(/One fix to make[\s\S]*4 online$/);
  await reviewer.type("/link");
  await reviewer.waitFor("⚡ Link:");

  const captures = await Promise.all(
    [lead, reviewer].map((screen) => screen.tmux("capture-pane", "-p", "-e", "-N")),
  );
  writeFileSync(join(PROJECT_ROOT, "docs/team.svg"), draw(captures));
} finally {
  sandbox.dispose();
}
