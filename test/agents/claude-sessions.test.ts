import { chmodSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { launchLine, prepareClaude, setUpClaude, startClaude } from "../support/claude.ts";
import { CLI } from "../support/cli.ts";
import { install } from "../support/copy.ts";
import { call, hold } from "../support/model.ts";
import { Project } from "../support/project.ts";
import { until } from "../support/wait.ts";
import { bash, isRunning, test } from "./claude-fixtures.ts";

test("the same command resumes its session, also one that is empty or was cleared", async ({ startPair }) => {
  const { lead, w, shows } = await startPair();
  const restart = async () => {
    await w.kill("SIGTERM");
    await until(() => lead.roster().length === 1);
    await w.launch(launchLine("w"));
    return shows({ status: "idle" });
  };
  const history = async (text: string) => {
    await lead.ask("w", text);
    return JSON.stringify((await w.model.requests.find(text)).messages);
  };
  const { session } = await restart();
  await history("Alpha");
  expect(await restart()).toMatchObject({ session });
  expect(await history("Beta")).toContain("Alpha");

  await shows({ status: "idle" });
  await w.prompt("/clear");
  await shows({ session: expect.not.stringMatching(session) });
  await restart();
  await w.prompt("/model sonnet");
  await shows({ model: expect.stringContaining("sonnet") });
  expect(await history("Gamma")).not.toContain("Alpha");
  await restart();
  expect(await history("Delta")).toContain("Gamma");
});

test("/clear fails the task that was waiting, and the next runs in the new session", async ({
  startPair,
  sandbox,
}) => {
  const clearing = sandbox.gate();
  const hooks = { SessionEnd: [{ hooks: [{ type: "command", command: clearing.command, timeout: 60 }] }] };
  writeFileSync(join(sandbox.dir(".claude"), "settings.json"), JSON.stringify({ hooks }));
  const { lead, w, shows } = await startPair({ flags: "--allowedTools Bash" });
  w.model.on("Task", call("link_ask", { to: ["lead"], message: "Which?" }));
  const answers = lead.ask("w", "Task");
  await w.model.requests.find("Asked");
  const before = await shows({ status: "idle" });
  await w.prompt("/clear");
  await clearing.entered();
  w.model.on("Again", bash("echo $PI_SESSION_ID"));
  const next = lead.ask("w", "Again");
  await shows({ waiting: 1 });
  clearing.release();
  expect(await answers).toMatchObject([{ outcome: "failed" }]);
  expect(await next).toMatchObject([{ outcome: "finished" }]);

  const { session } = await shows({ session: expect.not.stringMatching(before.session) });
  const { system, tools } = await w.model.requests.find(session);
  expect(system).toContain('You are "w"');
  expect(tools).toContain("link_send");
});

test("two windows in one folder are two members, and a closed one leaves at once", async ({
  startPair,
  sandbox,
}) => {
  const { lead, w, shows } = await startPair();
  const other = await startClaude(sandbox, "other");
  await shows({ status: "idle" }, "other");
  w.model.on("Who", "One");
  other.model.on("Who", "Two");
  const who = (await lead.ask(["w", "other"], "Who")).map(({ from, text }) => `${from}: ${text}`);
  expect(who.sort()).toEqual(["other: Two", "w: One"]);

  for (const each of [w, other]) each.model.on("Task", hold());
  const answers = lead.ask(["w", "other"], "Task");
  await Promise.all([w, other].map(({ model }) => model.requests.find("Task")));
  await w.screen.tmux("kill-window");
  await other.kill("SIGKILL");
  // A member that only vanished would keep its task for the grace period, and end it as `gone`.
  const ended = { outcome: "failed", text: expect.stringContaining("Its user ended its session.") };
  expect(await answers).toMatchObject([ended, ended]);
  await until(() => lead.roster().length === 1);
});

test("a team file sets its role, model, effort and tools, and `down` ends it", async ({ sandbox }) => {
  const dev = { agent: "claude", role: "Only read.", model: "sonnet", thinking: "low", tools: ["Read"] };
  const project = new Project(sandbox, ".", { name: "shop", members: { dev } });
  const env = setUpClaude(sandbox, "dev");
  expect(await project.cli(["up"], { env })).toMatchObject({ code: 0 });
  expect(await project.cli(["ask", "dev@shop", "Task"])).toMatchObject({ code: 0 });
  const { system, tools, body } = await sandbox.model.of("dev").requests.find("Task");
  expect(system).toContain("Your role in the team: Only read.");
  expect(["Read", "link_send", "Bash"].map((tool) => tools.includes(tool))).toEqual([true, true, false]);
  expect(body).toMatchObject({ model: expect.stringContaining("sonnet"), output_config: { effort: "low" } });
  const pid = Number(project.tmux("display-message", "-p", "-t", project.panes().dev, "#{pane_pid}"));
  expect(await project.cli(["down"])).toMatchObject({ code: 0, stderr: "" });
  await until(() => !isRunning(pid));
});

test("the left arrow does not move it to a daemon", async ({ startPair }) => {
  const { lead, w } = await startPair();
  await lead.ask("w", "First");
  expect(await w.screen.capture()).not.toContain("for agents");
  await w.screen.press("Left");
  expect(await lead.ask("w", "Second")).toMatchObject([{ outcome: "finished" }]);
  expect(lead.roster().map(({ name }) => name)).toEqual(["lead", "w"]);
});

test("it joins beside the MCP server that its user has set up", async ({ startPair }) => {
  const mcpServers = { "pi-link": { command: "node", args: [CLI, "mcp", "--name", "old"] } };
  const { lead, w } = await startPair({ flags: `--mcp-config '${JSON.stringify({ mcpServers })}'` });
  w.model.on("Go", call("link_send", { to: "lead", message: "Hello" }));
  await lead.send("w", "Go");
  expect(await lead.receive()).toMatchObject({ from: "w", text: "Hello" });
});

test("an installed copy stays as it is, and the user's flags and prompt are kept", async ({ sandbox }) => {
  const folder = install(sandbox);
  const files = () => readdirSync(folder, { recursive: true }).sort();
  const before = files();
  const w = await prepareClaude(sandbox, "w");
  const settings = readFileSync(join(sandbox.home, ".claude/settings.json"), "utf8");
  w.model.on("Begin", [bash("touch made"), call("link_list")]);
  const flags = "Begin --allowedTools 'Bash(touch *)' --append-system-prompt 'Be brief.' --model sonnet";
  await w.launch(`node ${folder}/bin/pi-link.js launch --agent claude w ${flags}`);
  const { system, body } = await w.model.requests.find("w (you)");
  expect(system).toMatch(/(?=.*Be brief\.)(?=.*You are "w")/s);
  expect(body.model).toContain("sonnet");
  expect(readdirSync(sandbox.workDir)).toContain("made");
  expect(files()).toEqual(before);
  expect(readFileSync(join(sandbox.home, ".claude/settings.json"), "utf8")).toBe(settings);
});

test.for([
  { change: "a call", from: "$.prompt.submit({ text: command.text })", to: "$.prompt.submit({})" },
  { change: "an event", from: "turn: e.turnId", to: "turn: e.renamed" },
])(
  "if $change differs, it leaves the link with one message, and works on",
  async ({ from, to }, { sandbox, startScript }) => {
    // The mod is changed instead of the program, to the same effect.
    const folder = install(sandbox);
    const mod = join(folder, "src/adapters/claude/mod/hooks/register.ts");
    writeFileSync(
      mod,
      readFileSync(mod, "utf8").replace(from, () => to),
    );
    const lead = await startScript("lead");
    const w = await prepareClaude(sandbox, "w");
    await w.launch(`node ${folder}/bin/pi-link.js launch --agent claude w`);
    await until(() => lead.roster().length === 2);
    await lead.send("w", "Hello");
    await until(() => lead.roster().length === 1);
    await w.screen.waitFor(/Update\s+pi-link/);
    await w.prompt("Still there?", "Working on");
    const screen = (await w.screen.waitFor("Working on")).replace(/\s+/g, " ");
    expect(screen.match(/mod interface is not the one that pi-link knows/g)).toHaveLength(1);
  },
);

test("the launcher says when mods are off, or Claude Code is too old", async ({ sandbox, cli }) => {
  const env = setUpClaude(sandbox, "w");
  const refusal = async (flags: string[] = [], PATH = sandbox.env.PATH) => {
    const { code, stderr } = await cli.run(["launch", "--agent", "claude", "w", ...flags], {
      env: { ...env, PATH },
    });
    expect(code).toBe(1);
    return stderr.replace(/\s+(› +)?/g, " ");
  };
  expect(await refusal(["--bare"])).toContain("--bare turns mods off");
  expect(await refusal(["--settings", '{"disableAllHooks":true}'])).toContain(
    "disableAllHooks in --settings",
  );
  writeFileSync(join(sandbox.dir(".claude"), "settings.json"), '{"disableAllHooks":true}');
  expect(await refusal()).toMatch(/disableAllHooks in .*settings.json turns mods off/);

  const old = join(sandbox.dir("old"), "claude");
  writeFileSync(old, "#!/bin/sh\necho '2.1.99 (Claude Code)'\n");
  chmodSync(old, 0o755);
  expect(await refusal([], `${sandbox.dir("old")}:${sandbox.env.PATH}`)).toContain("2.1.99 is too old");
});
