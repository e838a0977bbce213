import { join } from "node:path";
import { expect } from "vitest";
import { test } from "../cli/fixtures.ts";
import { CLI } from "../support/cli.ts";
import { call, hold } from "../support/model.ts";
import { Project, speakerOf } from "../support/project.ts";
import { numbers } from "../support/team.ts";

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
