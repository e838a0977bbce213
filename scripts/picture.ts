// Makes docs/team.svg from the screens of real Pi terminals on a scripted model. It needs tmux.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import Anser from "anser";
import stringWidth from "string-width";
import { CLI } from "../test/support/cli.ts";
import { call, hold, type Script } from "../test/support/model.ts";
import { Project, speakerOf } from "../test/support/project.ts";
import { PROJECT_ROOT, Sandbox } from "../test/support/sandbox.ts";
import { startShell } from "../test/support/tmux.ts";

const [COLUMNS, ROWS] = [104, 18];
const CELL = { width: 8.4, height: 18 };
const MARGIN = 12;

const escapeXml = (text: string) => text.replace(/[<>&]/g, (character) => `&#${character.charCodeAt(0)};`);

function drawScreen(capture: string, top: number): string {
  const shapes: string[] = [];
  let [column, row] = [0, 0];
  for (const run of Anser.ansiToJson(capture, { remove_empty: true })) {
    for (const [index, text] of run.content.split("\n").entries()) {
      if (index > 0) [column, row] = [0, row + 1];
      const [x, y] = [MARGIN + column * CELL.width, top + row * CELL.height];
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

/** One screen above the other. */
function draw(captures: string[]): string {
  const width = COLUMNS * CELL.width + 2 * MARGIN;
  let bottom = -MARGIN;
  const panes = captures.map((capture) => {
    const top = bottom + MARGIN;
    const height = capture.trimEnd().split("\n").length * CELL.height + 2 * MARGIN;
    bottom = top + height;
    return `<rect y="${top}" width="${width}" height="${height}" rx="8" fill="#17181c"/>\n${drawScreen(capture, top + MARGIN)}`;
  });
  const size = `viewBox="0 0 ${width} ${bottom}"`;
  const font =
    'font-family="Menlo, Consolas, DejaVu Sans Mono, monospace" font-size="14" xml:space="preserve"';
  const title = "<title>A lead pools files over three workers, above the tree of their tasks</title>";
  return `<svg xmlns="http://www.w3.org/2000/svg" ${size} ${font}>\n${title}\n${panes.join("\n")}\n</svg>\n`;
}

const FILES = ["auth", "cart", "mail", "search", "orders", "stock", "tax", "users"].map(
  (name) => `src/${name}.ts`,
);
const never = hold();

/** Three files are done at once. The next three stop at a review, at a question, and in the middle of the work. */
const script: Script = (request) => {
  const { role, unanswered } = request;
  const file = FILES.find((each) => unanswered.includes(each)) ?? "";
  const index = FILES.indexOf(file);
  const promptTokens = 9000 + 1700 * index;
  if (role === "tool")
    return speakerOf(request) === "lead@shop" ? "The team is on it. I will merge what comes back." : " ";
  if (speakerOf(request) === "lead@shop")
    return call("link_ask", {
      to: ["dev-1", "dev-2", "dev-3"],
      message: "Add tests, and have them reviewed",
      each: FILES,
    });
  if (speakerOf(request) === "reviewer@shop") return index < 3 ? { text: "Good.", promptTokens } : never;
  if (unanswered.includes("Good.")) return { text: "Done.", promptTokens };
  if (index > 4) return never;
  const [to, message] =
    index === 4 ? ["user", "May tests use the live database?"] : ["reviewer", `Review ${file}`];
  return { calls: [call("link_ask", { to: [to], message })], promptTokens };
};

const sandbox = await Sandbox.create();
try {
  const settings = { quietStartup: true, theme: "dark", defaultModel: "scripted" };
  Object.assign(sandbox.env, { COLORTERM: "truecolor", PI_CODING_AGENT_DIR: sandbox.agentDirWith(settings) });
  sandbox.model.of("default").script = script;
  const project = new Project(sandbox, "shop", {
    members: { lead: {}, dev: { count: 3, worktree: true }, reviewer: {} },
  }).commit();
  project.tmux("new-session", "-d", "cat", ";", "set", "-s", "extended-keys", "on");
  await project.cli(["up"]);
  const lead = project.panes().lead;
  project.tmux("resize-window", "-t", lead, "-x", `${COLUMNS}`, "-y", `${ROWS}`);
  project.type("lead", "Have the team add tests for everything in src/.");
  const tree = await startShell(sandbox, { columns: COLUMNS, rows: ROWS, cwd: "shop" });
  await tree.type(`clear; node ${CLI} tasks --watch`);
  await tree.waitFor((screen) => screen.includes("needs you") && /stock.* 4s/.test(screen));

  const flags = ["capture-pane", "-p", "-e", "-N"];
  writeFileSync(
    join(PROJECT_ROOT, "docs/team.svg"),
    draw([project.tmux(...flags, "-t", lead), await tree.tmux(...flags)]),
  );
} finally {
  sandbox.dispose();
}
