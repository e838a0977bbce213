import { once } from "node:events";
import { join } from "node:path";
import { expect } from "vitest";
import { memberOf, readTeam, starterFor } from "../../src/cli/team/file.ts";
import { TeamFile } from "../../src/cli/team/schema.ts";
import { projectOf } from "../../src/link/net/project.ts";
import { Project } from "../support/project.ts";
import { test } from "./fixtures.ts";

test("the JSON Schema that we ship is the one that we check with", async () => {
  const schema = { $schema: "http://json-schema.org/draft-07/schema#", ...TeamFile };
  await expect(`${JSON.stringify(schema, null, 2)}\n`).toMatchFileSnapshot("../../schemas/team.schema.json");
});

test("a file with a byte-order mark and CRLF gives numbered members, named after the project", ({
  sandbox,
}) => {
  const project = new Project(sandbox, ".my shop.v2");
  project.write(".pi/team.json", `\ufeff${starterFor(project.dir).replaceAll("\n", "\r\n")}\r\n\r\n`);
  const team = readTeam(project.dir);
  expect(team.members.map(({ address }) => address)).toEqual(
    ["lead", "dev-1", "dev-2", "reviewer"].map((name) => `${name}@my-shop-v2`),
  );
  expect(memberOf(team, "dev-2").cwd).toBe(project.worktree("dev-2"));
});

test.for([
  ['{"members": {"a": {},}}', /is not JSON/],
  ["[]", /It must be an object/],
  ["{}", /members must be an object with at least one member/],
  ['{"members": {}}', /members must be an object with at least one member/],
  ['{"members": {"a": "lead"}}', /members\.a must be an object/],
  ['{"members": {"a": {"modle": "m"}}}', /members\.a\.modle is no key.*Did you mean model\?$/],
  ['{"members": {"a": {"command": "rm"}}}', /members\.a\.command is no key.*The keys there are: role, agent/],
  [
    '{"members": {"a": {"count": 0, "agent": "vi"}}}',
    /a\.agent must be one of pi, claude, codex.*a\.count must be a whole/s,
  ],
  ['{"members": {"a": {"tools": ["read", 3]}}}', /members\.a\.tools must be a list/],
  ['{"members": {"a": {"model": "--extension"}}}', /members\.a\.model must be the name of a model/],
  ['{"name": "a:b", "members": {"a": {}}}', /name must be the team's name: up to 40 letters/],
  ['{"members": {"$(x);": {}}}', /json: "\$\(x\);" cannot name a member\. Use up to 40 letters[^\n]*$/],
  ['{"members": {"a": {"count": 2}, "A-1": {}}}', /has "a-1" twice/],
  ['{"members": {"a": {"count": 50}, "b": {}}}', /add up to 51/],
  ['{"members": {"user": {}}}', /members\.user is how agents address you/],
  ['{"members": {"a": {"dir": "..", "worktree": true}}}', /members\.a\.dir must lie in the project/],
])("%s is refused with its key and its cure", ([text, error], { sandbox }) => {
  const project = new Project(sandbox, "shop");
  project.write(".pi/team.json", text);
  expect(() => readTeam(project.dir)).toThrow(error);
});

test("a project is a repository with its worktrees, or else the folder of a team file, or else a directory", ({
  sandbox,
}) => {
  const repository = new Project(sandbox, "shop").commit();
  repository.git("worktree", "add", "--quiet", "../tree");
  const folder = new Project(sandbox, "notes", { members: { a: {} } });
  sandbox.dir(".git");
  const projects = ["shop/src", "tree/src", "notes/2027", "plain"].map((dir) => projectOf(sandbox.dir(dir)));
  expect(projects).toEqual([repository.dir, repository.dir, folder.dir, sandbox.dir("plain")]);
});

test("with no file, up prints one to start from", async ({ sandbox }) => {
  const { code, stderr } = await new Project(sandbox, "shop").cli(["up"]);
  expect([code, stderr]).toEqual([
    1,
    expect.stringContaining(`~/work/shop/.pi/team.json, and run it again:\n\n${starterFor("shop")}`),
  ]);
});

test("up names a team file that is not at the top of its repository", async ({ sandbox }) => {
  const project = new Project(sandbox, "shop").commit();
  project.write("web/.pi/team.json", "{}");
  expect((await project.cli(["up"], { cwd: "shop/web" })).stderr).toMatch(
    /web\/.pi\/team.json has no effect.*Move it to/,
  );
});

test("a worktree is refused, before anyone starts, without a repository or a commit", async ({ sandbox }) => {
  const project = new Project(sandbox, "shop", { members: { lead: {}, dev: { worktree: true } } });
  expect((await project.cli(["up"])).stderr).toMatch(/is no git repository.*take "worktree" out/);
  project.git("init", "--quiet");
  expect((await project.cli(["up"])).stderr).toMatch(/has no commit yet/);
  expect(project.panes()).toEqual({});
});

test("a file gives bare names their meaning only after up, which without tmux prints each command", async ({
  sandbox,
  startMember,
}) => {
  const project = new Project(sandbox, "shop", { members: { reviewer: {} } });
  await startMember("reviewer", {}, sandbox.dir("blog"));
  const send = async (name: string) => (await project.json("send", name, "Hi")).to;
  expect(await send("reviewer")).toBe("reviewer");
  expect((await project.cli(["reviewer", "--version"])).stderr).toContain(
    "no effect until you run `pi-link up`",
  );

  const { code, stderr } = await project.cli(["up"], { env: { PATH: join(sandbox.root, "bin") } });
  expect([code, stderr]).toEqual([
    1,
    expect.stringMatching(/apt install tmux.*\n {2}pi-link launch reviewer\n$/),
  ]);
  expect(await send("reviewer")).toBeUndefined();
  await startMember("reviewer@shop", {}, project.dir);
  expect([await send("reviewer"), await send("@reviewer")]).toEqual(["reviewer@shop", "reviewer@shop"]);
  expect(await project.json("wait", "reviewer")).toMatchObject({ terminals: [{ name: "reviewer@shop" }] });
  expect(await project.json("log", "reviewer", "-n", "1")).toMatchObject({ to: "reviewer@shop" });
});

test("up fails if a name, or the team's, is in use elsewhere, and down leaves that one alone", async ({
  sandbox,
  startMember,
}) => {
  const project = new Project(sandbox, "shop", { members: { lead: {} } });
  await project.cli(["up"], { env: { PATH: join(sandbox.root, "bin") } });
  for (const name of ["lead@shop", "other@shop"]) {
    const member = await startMember(name, { session: "s" }, sandbox.dir("blog"));
    const { error } = await project.json("up");
    expect(error).toEqual({
      code: "name_taken",
      message: expect.stringContaining(`"${name}" is on the link from`),
    });
    expect(await project.json("down")).toEqual({ ended: [] });
    await member.close("leave");
  }
});

test("commands take @api for a mention, unless someone has that very name", async ({ cli, startMember }) => {
  const send = async () => JSON.parse((await cli.run(["send", "@api", "Hi", "--json"])).stdout).to;
  await startMember("api");
  expect(await send()).toBe("api");
  expect((await cli.run(["wait", "@api"])).code).toBe(0);
  await startMember("@api");
  expect(await send()).toBe("@api");
});

test("outside its project, a command is told the full name of a member", async ({ cli, startMember }) => {
  await startMember("reviewer@shop");
  expect((await cli.run(["ask", "reviewer", "Hi"])).stderr).toContain("In a group: reviewer@shop");
});

test("down outlasts a change of hub that a member's order is lost in", async ({ sandbox, startMember }) => {
  const project = new Project(sandbox, "shop", { members: { dev: {} } });
  await project.cli(["up"], { env: { PATH: join(sandbox.root, "bin") } });
  const host = await startMember("host");
  const dev = await startMember("dev@shop", { session: "s" }, project.dir);
  const down = project.json("down");
  await once(dev.client, "dismissed");
  await host.close("leave");
  await once(dev.client, "dismissed");
  await dev.close("leave");
  expect(await down).toEqual({ ended: ["dev@shop"] });
});

test("a command does not cross into the project that took a name first", async ({ sandbox, startMember }) => {
  const [blog, shop] = [new Project(sandbox, "blog"), new Project(sandbox, "shop")];
  for (const { dir } of [blog, shop]) await startMember("reviewer", {}, dir);
  for (const args of [
    ["ask", "reviewer", "Hi"],
    ["wait", "reviewer"],
  ])
    expect((await shop.json(...args)).error).toMatchObject({
      code: "ambiguous",
      message: expect.stringContaining('"reviewer-2"'),
    });
  expect((await blog.json("send", "reviewer", "Hi")).to).toBe("reviewer");
});
