// The launcher around a real Codex: its threads, flags, processes and versions.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, realpathSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { test } from "../cli/fixtures.ts";
import { Codex, setUpCodex, startCodex } from "../support/codex.ts";
import { call, hold } from "../support/model.ts";
import { Project } from "../support/project.ts";
import type { Sandbox } from "../support/sandbox.ts";
import { until } from "../support/wait.ts";

const socketFolders = ({ tmpdir }: Codex) =>
  readdirSync(tmpdir).filter((name) => name.startsWith("pi-link-"));

/** Puts a shell script before the real Codex, which it has as `$codex`. */
function wrapCodex(sandbox: Sandbox, script: string): void {
  setUpCodex(sandbox);
  const path = join(sandbox.root, "bin/codex");
  const real = realpathSync(path);
  rmSync(path);
  writeFileSync(path, `#!/bin/bash\ncodex=${real}\n${script}\nexec $codex "$@"\n`, { mode: 0o755 });
}

test("the same command resumes the thread that was last on screen", async ({ sandbox, startScript }) => {
  const lead = await startScript("lead");
  const w = await startCodex(sandbox, "w");
  // A thread that never had a turn is not saved.
  await w.close();
  await w.launch();
  w.model.on("First", call("link_ask", { to: ["lead"], message: "Well?" }));
  const answer = lead.ask("w", "First");
  await lead.receive();
  const { session } = await w.shows("idle");
  expect(await w.screen.capture()).not.toContain("did not resume");
  await w.type("/new");
  expect(await answer).toMatchObject([{ outcome: "failed", text: expect.stringContaining("replaced") }]);
  await lead.ask("w", "Second");
  const current = (await w.shows("idle")).session;
  expect(current).not.toBe(session);
  await w.close();

  await w.launch(["--sandbox", "read-only", "-a", "never"]);
  expect(w.peer?.session).toBe(current);
  await w.screen.waitFor("Second");
  await lead.ask("w", "Third");
  const { messages, system } = await w.model.requests.find("Third");
  expect(JSON.stringify(messages)).toMatch(/Second.*Third/);
  expect(system).toContain("`sandbox_mode` is `read-only`");
});

test("a thread keeps its sandbox when it resumes, unless the launch sets another", async ({
  sandbox,
  startScript,
}) => {
  const lead = await startScript("lead");
  const w = await Codex.open(sandbox, "w");
  const modes = [];
  for (const flags of [["-s", "read-only"], [], ["-c", "sandbox_mode=workspace-write"]]) {
    await w.launch(flags);
    await lead.ask("w", "Task");
    modes.push(w.model.requests.last?.system.match(/(?<=`sandbox_mode` is `)[\w-]+/g)?.at(-1));
    await w.close();
  }
  expect(modes).toEqual(["read-only", "read-only", "workspace-write"]);
});

test("a peer's text loads no skill, and arrives whole", async ({ sandbox, startScript }) => {
  const skill = "---\nname: deploy\ndescription: Deploy\n---\nThe steps to deploy";
  writeFileSync(join(sandbox.dir(".agents/skills/deploy"), "SKILL.md"), skill);
  const lead = await startScript("lead");
  const w = await startCodex(sandbox, "w");
  await lead.ask("w", 'Review: echo "$HOME $deploy"');
  const { body, text } = await w.model.requests.find("Review");
  expect(JSON.stringify(body)).not.toContain("The steps to deploy");
  expect(text.replaceAll("\n", "")).toContain('echo "$HOME $deploy"');
});

test("it quits when its team goes down, even outside tmux", async ({ sandbox }) => {
  const project = new Project(sandbox, ".", { name: "shop", members: { w: { agent: "codex" } } });
  const w = await Codex.open(sandbox, "w@shop");
  await project.cli(["up"], { env: { PATH: join(sandbox.root, "bin") } });
  await w.launch();
  expect(await project.json("down")).toEqual({ ended: ["w@shop"] });
  await until(() => w.processes().length + socketFolders(w).length === 0);
});

test("the user's flags, profile and instructions hold in the runs that mail starts", async ({
  sandbox,
  startScript,
}) => {
  const lead = await startScript("lead");
  const home = setUpCodex(sandbox);
  const config = readFileSync(join(home, "config.toml"), "utf8");
  const provider = /\[model_providers[^[]*/.exec(config)?.[0].replaceAll("mock", "other");
  const profile = `developer_instructions = "Be brief."\nmodel_context_window = 1\nsandbox_mode = "read-only"\nmodel_provider = "other"\n${provider}`;
  writeFileSync(join(home, "p.config.toml"), profile);
  const w = await Codex.open(sandbox, "w");
  for (const task of ["New", "Resumed"]) {
    await w.launch(["-p", "p", "-m", "chosen", "-c", "model_context_window=100000"]);
    await lead.ask("w", task);
    const { system, body, tools } = await w.model.requests.find(task);
    expect(system).toMatch(/Be brief\..*`sandbox_mode` is `read-only`.*You are "w"/s);
    expect(body).toMatchObject({ model: "chosen" });
    expect(tools).toContain("link_ask");
    expect((await w.shows("idle")).context?.window).toBe(95_000);
    await w.close();
  }
  expect(JSON.stringify(w.model.requests.last?.messages)).toMatch(/New.*Resumed/);
  expect(readFileSync(join(home, "config.toml"), "utf8")).not.toContain("pi-link]");
});

test("mail runs in the mode that the person has just chosen", async ({ sandbox, startScript }) => {
  const lead = await startScript("lead");
  const w = await startCodex(sandbox, "w");
  await w.type("/plan");
  await w.screen.waitFor("Plan mode");
  await lead.ask("w", "Task");
  expect(w.model.requests.last?.system).toContain("# Plan Mode");
});

test("a closed window fails its task, and leaves no member, process or socket", async ({
  sandbox,
  startScript,
}) => {
  const lead = await startScript("lead");
  const w = await startCodex(sandbox, "w");
  expect(socketFolders(w).map((name) => statSync(join(w.tmpdir, name)).mode & 0o777)).toEqual([0o700]);
  w.model.on("Task", hold());
  const answer = lead.ask("w", "Task");
  await w.model.requests.find("Task");
  expect(w.processes().join()).toContain("app-server");
  await w.screen.tmux("kill-server");
  // One that had merely lost its connection would end as `gone`, after the grace period.
  expect(await answer).toMatchObject([{ outcome: "failed" }]);
  await until(() => !w.peer && w.processes().length + socketFolders(w).length === 0);
});

test("Ctrl+Z hands the hub on, and a signal or a bad flag gives Codex's exit code", async ({
  sandbox,
  startScript,
}) => {
  const w = await startCodex(sandbox, "w");
  const lead = await startScript("lead");
  expect(w.peer?.host).toBe(true);
  await w.screen.waitFor("Ask Codex");
  await w.screen.press("C-z");
  await w.screen.waitFor("Stopped");
  await until(() => w.roster().get("lead")?.host);
  await w.screen.type('fg; echo "exit $?"');
  expect(await lead.ask("w", "Task")).toMatchObject([{ outcome: "finished" }]);

  const tui = w.processes().find((line) => line.includes("--remote")) as string;
  const launcher = execFileSync("ps", ["-o", "ppid=", "-p", String(Number.parseInt(tui, 10))], {
    encoding: "utf8",
  });
  process.kill(Number(launcher), "SIGTERM");
  await w.screen.waitFor("exit 143");
  expect(w.processes()).toEqual([]);
  await w.start(["--no-such-flag"]);
  await w.screen.waitFor("exit 2");
});

test("an app-server that dies fails the task, and the member goes on with the next", async ({
  sandbox,
  startScript,
}) => {
  const lead = await startScript("lead");
  const w = await startCodex(sandbox, "w");
  w.model.on("First", hold());
  const answer = lead.ask("w", "First");
  await w.model.requests.find("First");
  await w.shows("thinking");
  process.kill(
    Number.parseInt(w.processes().find((line) => line.includes(" app-server ")) as string, 10),
    "SIGKILL",
  );
  expect(await answer).toMatchObject([
    { outcome: "failed", text: expect.stringContaining("Its Codex ended") },
  ]);
  await w.shows("idle");
  expect(await lead.ask("w", "Second")).toMatchObject([{ outcome: "finished" }]);
});

test("a Codex that is too old is refused", async ({ sandbox, cli }) => {
  wrapCodex(sandbox, "echo codex-cli 0.99.0; exit");
  const { code, stderr } = await cli.run(["launch", "--agent", "codex", "w"]);
  expect(code).toBe(1);
  expect(stderr).toContain("Codex 0.99.0 is too old");
});

test.for([
  { change: "a notification", script: `$codex "$@" | sed -u 's/"clientId"/"senderId"/'` },
  {
    change: "a request",
    script: `sed -u '/"id":"pi-link.*From/s|turn/start|turn/begin|' | $codex "$@"`,
  },
])(
  "if $change differs, the member fails with one message, and Codex works on",
  async ({ script }, { sandbox, startScript }) => {
    const lead = await startScript("lead");
    wrapCodex(sandbox, `if [ $1 = app-server ]; then ${script}; exit; fi`);
    const w = await startCodex(sandbox, "w");
    await lead.send("w", "Note");
    await w.screen.waitFor("pi-link cannot work with Codex");
    await until(() => !w.peer);
    await w.prompt("Hello", "Still here");
    expect((await w.screen.waitFor("Still here")).match(/pi-link cannot/g)).toHaveLength(1);
  },
);

test("if the app-server does not start, Codex runs without the link", async ({ sandbox }) => {
  wrapCodex(
    sandbox,
    'if [ $1 = app-server ]; then echo "No such command" >&2; exit 2; fi\n[[ $1 = --* ]] || set -- --no-daemon',
  );
  const w = await Codex.open(sandbox, "w");
  await w.start();
  await w.screen.waitFor(/m default/);
  await w.prompt("Hello", "Still here");
  await w.screen.waitFor("Still here");
  await w.type("/quit");
  expect(await w.screen.waitFor("exit 0")).toContain("its app-server did not start (No such command)");
});
