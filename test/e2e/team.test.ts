import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect } from "vitest";
import { test } from "../cli/fixtures.ts";
import { CLI } from "../support/cli.ts";
import { call, hold } from "../support/model.ts";
import { Project, speakerOf } from "../support/project.ts";
import { numbers } from "../support/team.ts";
import { until } from "../support/wait.ts";

const MEMBERS = {
  lead: { role: "Plan and merge." },
  dev: { count: 3, worktree: true, model: "other", role: "Build it." },
  reviewer: { tools: ["read"], role: "Review; never edit." },
};
const NAMES = ["dev-1", "dev-2", "dev-3", "lead", "reviewer"].map((name) => `${name}@shop`);

test("a team pools reviewed work, goes down, and comes back with its sessions, roles and mail", async ({
  sandbox,
  model,
}) => {
  const project = new Project(sandbox, "shop", { members: MEMBERS }).commit();
  const team = model.of("default");
  const { requests } = team;
  team.script = (request) => {
    const [item] = /#\d\./.exec(request.unanswered) ?? [];
    const speaker = speakerOf(request);
    if (!item || request.role === "tool" || speaker === "lead@shop") return undefined;
    if (speaker === "reviewer@shop") return `${item} looks good`;
    if (request.unanswered.includes("looks good")) return `Built and reviewed ${item}`;
    return call("link_ask", { to: ["reviewer"], message: `Review ${item}` });
  };
  expect(await project.cli(["up"])).toMatchObject({ code: 0, stderr: "" });
  const sessions = async () =>
    Object.fromEntries((await project.json("status")).terminals.map(({ name, session }) => [name, session]));
  const before = await sessions();
  expect(Object.keys(before).sort()).toEqual(NAMES);

  team.on(
    "Build all",
    call("link_ask", { to: ["dev-1", "dev-2", "dev-3"], message: "Build", each: numbers(6) }),
  );
  project.type("lead", "Build all");
  const { unanswered } = await requests.find(
    (request) => speakerOf(request) === "lead@shop" && request.unanswered.includes("Built"),
  );
  expect(unanswered.match(/Built and reviewed.*/g)).toEqual(
    numbers(6).map((item) => `Built and reviewed ${item}`),
  );
  expect(unanswered).toContain(`in "${project.worktree("dev-1")}"`);
  const of = (name: string) => requests.items.findLast((request) => speakerOf(request) === name);
  expect(of("dev-2@shop").body.model).toBe("other");
  expect(of("reviewer@shop").tools.filter((tool) => !tool.startsWith("link_"))).toEqual(["read"]);
  expect(project.git("status", "--porcelain")).toBe("");

  // It goes down in the middle of a task, with a message unread.
  team.on("Ponder", hold());
  team.on("Delegate", call("link_ask", { to: ["dev-1"], message: "Ponder" }));
  project.type("lead", "Delegate");
  await requests.find("Ponder");
  await project.cli(["send", "dev-1", "Sent before"]);
  expect(await project.json("down")).toEqual({ ended: NAMES });
  expect([project.panes(), (await project.cli(["status"])).code]).toEqual([{}, 2]);
  expect((await project.json("tasks")).map(({ state }) => state)).toEqual(Array(7).fill("ended"));
  expect(await project.json("send", "reviewer", "Sent meanwhile")).toMatchObject({ cause: "offline" });

  const from = requests.items.length;
  expect((await project.cli(["up"])).code).toBe(0);
  expect(await sessions()).toEqual(before);
  const [dev, reviewer] = await Promise.all(
    ["Sent before", "Sent meanwhile"].map((text) => requests.find(text, { from })),
  );
  expect(dev.system).toContain(
    "Your role in the team: [in a worktree, on the git branch pi-link/shop/dev-1] Build it.",
  );
  expect(reviewer.messages.some(({ text }) => text.includes("looks good"))).toBe(true);
  team.on("Who", call("link_list"));
  project.type("lead", "Who");
  expect((await requests.find("Connected terminals", { from })).text).toContain("role: Review; never edit.");
  // The cancelled ask did not wake the lead.
  const first = requests.items.slice(from).find((request) => speakerOf(request) === "lead@shop");
  expect([first.text, first.unanswered]).toEqual(["Who", expect.stringContaining("Its team was taken down")]);
});

test("members get the shell's environment and their texts as they are, on a server that has others", async ({
  sandbox,
  model,
}) => {
  const role = "-x $(touch pwned) `id` 'a' \"b\" #{pane_id} #(id) \\;\nÜber;";
  const dir = "a b'$HOME #{x};";
  const project = new Project(sandbox, "odd #S $(x);", {
    name: "Ünï",
    members: { ä: { role, dir, worktree: true } },
  });
  project.write(`${dir}/file`, "");
  project.commit();
  await sandbox.run("tmux", ["new-session", "-d", "-s", "mine"], { env: { STALE: "1", KEY: "old" } });
  const KEY = "se'cret\n$(x)";
  expect(await project.cli(["up"], { env: { KEY, SHELLOPTS: "", "odd.name": "1" } })).toMatchObject({
    code: 0,
  });

  const { requests } = model.of("default");
  model
    .of("default")
    .on("Show", call("bash", { command: 'printf "[%s]" "$KEY" "$STALE" "$PWD"; ps -Aww -o args' }));
  await project.cli(["ask", "ä", "Show"]);
  const { text, system } = await requests.find(({ role }) => role === "tool");
  const shown = `[${KEY}][][${join(project.worktree("ä"), dir)}]`;
  expect(text.slice(0, shown.length)).toBe(shown);
  expect(
    text.slice(shown.length) + project.tmux("list-panes", "-a", "-F", "#{pane_start_command}"),
  ).not.toContain("cret");
  expect(system).toContain(role);
  expect(readdirSync(sandbox.linkDir).filter((file) => file.startsWith("start-"))).toEqual([]);
  await project.cli(["down"]);
  expect(project.tmux("list-sessions", "-F", "#S")).toBe("mine\n");
});

test("up reports who died or waits at a dialog, keeps the others, and then starts only what is missing", async ({
  sandbox,
}) => {
  const members = {
    fine: {},
    dies: { model: "nowhere/none" },
    asks: { dir: "untrusted" },
    lost: { dir: "gone" },
  };
  const project = new Project(sandbox, "shop", { members });
  project.write("untrusted/.pi/settings.json", "{}");
  const { code, stdout } = await project.cli(["up"]);
  expect(code).toBe(1);
  expect(stdout).toContain("✓ fine@shop\n");
  expect(stdout).toMatch(/✗ dies@shop: It ended before it joined\.\n {2}│ .*nowhere/);
  expect(stdout).toMatch(/✗ asks@shop: .*dialog.*\n( {2}│ .*\n)*? {2}│ .*[Tt]rust/);
  expect(stdout).toContain("✗ lost@shop: There is no directory");

  const before = project.panes();
  project.tmux("send-keys", "-t", before.asks, "Enter");
  project.write(".pi/team.json", JSON.stringify({ members: { ...members, dies: {} } }));
  expect(await project.json("up", "fine", "dies", "asks@shop")).toMatchObject({
    members: expect.arrayContaining([
      expect.objectContaining({ name: "fine@shop", state: "running" }),
      { name: "dies@shop", state: "started" },
      expect.objectContaining({ name: "asks@shop", state: expect.stringMatching(/started|running/) }),
    ]),
  });
  expect(project.panes()).toEqual({ ...before, dies: expect.not.stringMatching(`^${before.dies}$`) });
});

test("down ends a member that is frozen", async ({ sandbox }) => {
  const project = new Project(sandbox, "shop", { members: { host: {}, frozen: {} } });
  await project.cli(["up", "host"]);
  const extension = join(sandbox.agentDir, "extensions/freeze.ts");
  mkdirSync(dirname(extension));
  writeFileSync(extension, 'export default (pi) => pi.on("session_shutdown", () => new Promise(() => {}));');
  await project.cli(["up"]);
  expect(await project.json("down")).toEqual({ ended: ["frozen@shop", "host@shop"] });
  expect([project.panes(), (await project.cli(["status"])).code]).toEqual([{}, 2]);
});

test("two ups at once start each member once, whatever the user's hooks do to a new window", async ({
  sandbox,
}) => {
  const project = new Project(sandbox, "shop", { members: { a: {}, b: {} } });
  writeFileSync(
    join(sandbox.home, ".tmux.conf"),
    "set -g base-index 1\nset-hook -g after-new-window 'split-window -h cat'",
  );
  const exits = await Promise.all([1, 2, 3].map(() => project.cli(["up"])));
  expect(exits.map(({ code }) => code)).toEqual([0, 0, 0]);
  expect(project.tmux("list-windows", "-a", "-F", "#W")).toBe("a\nb\n");
  await project.cli(["down"]);
  expect(project.tmux("list-panes", "-a", "-F", "#{pane_start_command}")).toBe("cat\n");
});

test("up says what a running team has not taken from its file, and a broken file stops nothing else", async ({
  sandbox,
}) => {
  const project = new Project(sandbox, "shop", { members: { a: {}, b: {} } });
  await project.cli(["up"]);
  project.write(".pi/team.json", JSON.stringify({ members: { a: { tools: ["Read"] } } }));
  expect((await project.cli(["up"])).stdout).toMatch(
    /b@shop: still runs, though.*a@shop: still runs as the file was/s,
  );
  project.write(".pi/team.json", JSON.stringify({ name: "other", members: { a: { tools: ["Read"] } } }));
  expect((await project.cli(["up"])).stderr).toContain('still runs as "shop"');
  project.write(".pi/team.json", "{,");
  expect((await project.cli(["ask", "a", "Hi"])).stdout).toBe("ok\n");
  expect(await project.json("down")).toEqual({ ended: ["a@shop", "b@shop"] });
});

test("attach shows a member and the task tree, from another tmux server and from inside the team's", async ({
  sandbox,
  cli,
  startShell,
}) => {
  const project = new Project(sandbox, "shop", { members: { lead: {}, dev: {} } });
  expect((await project.cli(["attach"])).stderr).toContain("Start it with: pi-link up");
  await project.cli(["up"]);
  const screen = await startShell({ cwd: "shop" });
  await screen.type(`${cli.line} dev`);
  await screen.waitFor(/link: dev@shop/);
  await until(() => project.tmux("capture-pane", "-p", "-t", project.panes()["(tasks)"]).includes("No "));

  project.tmux(
    "new-session",
    "-d",
    "-s",
    "mine",
    "-c",
    project.dir,
    "sh",
    ";",
    "switch-client",
    "-t",
    "mine",
  );
  await screen.waitFor(/\[mine\]/);
  await screen.type(`${cli.line} attach lead`);
  await screen.waitFor(/link: lead@shop/);
  expect(project.tmux("list-clients", "-F", "#S")).toBe(`link-shop-${sandbox.port}\n`);
});

test("a headless member starts as the file says, answers, logs, and ends by a signal or with its team", async ({
  sandbox,
  model,
}) => {
  const project = new Project(sandbox, "shop", { members: { dev: { dir: "api", role: "Serve." } } });
  project.write("api/file", "");
  await project.cli(["up"], { env: { PATH: join(sandbox.root, "bin") } });
  const start = async () => {
    const probe = ["-e", join(import.meta.dirname, "../support/probe.ts")];
    const child = sandbox.spawn("node", [CLI, "launch", "--headless", "dev", ...probe], { cwd: "shop" });
    child.process.stdin.end();
    await child.stderr.find('Joined link as "dev@shop"');
    return child;
  };
  const first = await start();
  model.of("default").on("Ping", call("confirm"));
  expect((await project.cli(["ask", "dev", "Ping"])).stdout).toBe("ok\n");
  await first.stderr.find("Dismissed a dialog");
  expect(await project.json("up")).toMatchObject({ members: [{ state: "running" }] });
  expect((await project.json("status")).terminals).toMatchObject([
    { cwd: join(project.dir, "api"), teamRole: "Serve.", agent: "pi" },
  ]);
  first.signal("SIGTERM");
  expect((await first.exited).code).toBe(0);

  const second = await start();
  await second.stderr.find("Resuming");
  expect(await project.json("down")).toEqual({ ended: ["dev@shop"] });
  expect((await second.exited).code).toBe(0);
});

test("a session that has a new command's name can still be reached, and a short name is no typo", async ({
  cli,
  startPi,
}) => {
  const pi = await startPi("down");
  await pi.run("Hello");
  await pi.quit();
  expect((await cli.run(["down"])).stderr).toContain("pi-link launch down");
  expect((await cli.run(["ui", "--version"])).code).toBe(0);
});
