import { existsSync, readFileSync } from "node:fs";
import { expect } from "vitest";
import { test } from "../cli/fixtures.ts";
import { setUpClaude } from "../support/claude.ts";
import { setUpCodex, shell } from "../support/codex.ts";
import { call, type ModelRequest } from "../support/model.ts";
import { Project } from "../support/project.ts";
import { askIds, numbers } from "../support/team.ts";
import { until } from "../support/wait.ts";

const WORKERS = {
  claude: (command) => call("Bash", { command }),
  codex: shell,
  pi: (command) => call("bash", { command }),
};
const NAMES = Object.keys(WORKERS);

/** Codex has its instructions among the messages. */
const speakerOf = ({ body }: ModelRequest) =>
  /You are \\"(\w+)@shop\\", linked/.exec(JSON.stringify(body))?.[1];

test("a Pi lead pools items over Pi, Claude Code and Codex, which ask back, and a cancel stops all three", async ({
  sandbox,
  model,
}) => {
  setUpCodex(sandbox);
  Object.assign(sandbox.env, setUpClaude(sandbox, "default"));
  const members = { lead: {}, pi: {}, claude: { agent: "claude" }, codex: { agent: "codex" } };
  const project = new Project(sandbox, ".", { name: "shop", members });
  project.write(".claude/settings.local.json", JSON.stringify({ permissions: { allow: ["Bash"] } }));
  project.write("work.sh", 'echo $$ > "$1.pid"; exec sleep 600');
  const team = model.of("default");
  const { requests } = team;
  team.script = (request) => {
    const { unanswered } = request;
    const speaker = speakerOf(request);
    const item = unanswered.match(/#\d\./g)?.at(-1);
    if (speaker === "lead") return unanswered.includes("asks you") ? `Paint ${item} blue` : undefined;
    if (unanswered.includes("Work for ever")) return WORKERS[speaker](`sh work.sh ${speaker}`);
    if (unanswered.includes(" blue")) return `${speaker} painted ${item}`;
    const isItem = askIds(unanswered).length > 0 && unanswered.includes("Item ");
    return isItem ? call("link_ask", { to: ["lead"], message: `Which colour for ${item}` }) : undefined;
  };
  expect(await project.cli(["up"])).toMatchObject({ code: 0 });
  expect((await project.cli(["status"])).stdout).toMatch(/^codex@shop .* codex /m);
  expect((await project.json("list")).flatMap(({ agent }) => agent ?? []).sort()).toEqual([
    "claude",
    "codex",
  ]);

  team.on("Paint all", call("link_ask", { to: NAMES, message: "Paint", each: numbers(6) }));
  project.type("lead", "Paint all");
  const { unanswered } = await requests.find(
    (request) => speakerOf(request) === "lead" && request.unanswered.includes("painted"),
  );
  const results = [...unanswered.matchAll(/^(\w+) painted (.*)/gm)];
  expect(results.map(([, , item]) => item)).toEqual(numbers(6));
  expect(new Set(results.map(([, name]) => name))).toEqual(new Set(NAMES));

  await project.cli(["wait", "lead", ...NAMES, "--idle"]);
  team.on("Begin", call("link_ask", { to: NAMES, message: "Work for ever", each: numbers(5) }));
  project.type("lead", "Begin");
  const pids = await Promise.all(
    NAMES.map((name) => until(() => Number(readFileSync(`${project.dir}/${name}.pid`, "utf8")))),
  );
  const { ask } = (await project.json("tasks")).find(({ state }) => state !== "ended");
  await project.cli(["wait", "lead", "--idle"]);
  team.on("Enough", call("link_cancel", { ask }));
  project.type("lead", "Enough");
  const isRunning = (pid) => existsSync(`/proc/${pid}/exe`);
  await until(() => !pids.some(isRunning));
  await project.cli(["wait", ...NAMES, "--idle"]);
  expect((await project.json("tasks", ask)).map(({ outcome }) => outcome)).toEqual(
    Array(5).fill("cancelled"),
  );

  const { checks } = await project.json("doctor");
  expect(
    checks.filter(({ name }) => name === "claude" || name === "codex").map(({ state }) => state),
  ).toEqual(["ok", "ok"]);
  expect((await project.json("down")).ended).toHaveLength(4);
  expect((await project.cli(["status"])).code).toBe(2);
});
