// A team on a tmux server that is the user's, and members that do not start or end as they should.
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect } from "vitest";
import { test } from "../cli/fixtures.ts";
import { call } from "../support/model.ts";
import { Project } from "../support/project.ts";
import { until } from "../support/wait.ts";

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
