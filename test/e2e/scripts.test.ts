import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { test } from "../cli/fixtures.ts";
import { CLI } from "../support/cli.ts";
import { call, hold } from "../support/model.ts";
import { readSession } from "../support/pi.ts";
import { PROJECT_ROOT } from "../support/sandbox.ts";
import { footerShows, mailIn, slowIn } from "../support/team.ts";

test("the documented git hook gives two commits at once a verdict each", async ({ sandbox, startTeam }) => {
  const { reviewer } = await startTeam({ reviewer: {} });
  // Given both diffs at once, this reviewer speaks of the harmless one.
  reviewer.model.script = ({ unanswered }) =>
    unanswered.includes("+hello") ? "[ ]" : '["It leaks a password."]';
  const manual = readFileSync(join(PROJECT_ROOT, "docs/scripting.md"), "utf8");
  const [hook] = /#!\/bin\/sh\n[^`]*/.exec(manual) ?? [""];
  const [, schema] = /```json\n([^`]*)/.exec(manual) ?? [];
  symlinkSync(CLI, join(sandbox.root, "bin/pi-link"));
  const commit = async (text: string) => {
    const git = (...args: string[]) => sandbox.run("git", args, { cwd: text });
    await git("init");
    writeFileSync(join(sandbox.dir(`${text}/.git/hooks`), "pre-commit"), hook, { mode: 0o755 });
    writeFileSync(join(sandbox.dir(`${text}/.git/hooks`), "problems.json"), schema);
    writeFileSync(join(sandbox.dir(text), "file"), `${text}\n`);
    await git("add", "file");
    return git("-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Add");
  };

  await reviewer.slash("/link-pause");
  const commits = Promise.all([commit("password"), commit("hello")]);
  await footerShows(reviewer, "2 waiting");
  await reviewer.slash("/link-resume");
  expect(await commits).toMatchObject([{ code: 1, stderr: '["It leaks a password."]\n' }, { code: 0 }]);
  expect(reviewer.notices.filter("hook")).toEqual([]);
});

test("wait --idle does not return while a message is on its way to the model", async ({
  cli,
  sandbox,
  startTeam,
}) => {
  const { gate, w } = slowIn(sandbox, "before_agent_start", "after ours");
  await startTeam({ w });
  await cli.run(["send", "w", "Build it"]);
  await gate.entered();
  expect(await cli.run(["wait", "w", "--idle", "--timeout", "1"])).toMatchObject({ code: 3 });
  gate.release();
  expect((await cli.run(["wait", "w", "--idle"])).code).toBe(0);
  expect(sandbox.model.of("w").requests.filter("Build it")).toHaveLength(1);
});

test("send --wait means in the session, wait --idle means done, and a model's error fails an ask", async ({
  cli,
  startTeam,
}) => {
  const { builder } = await startTeam({ builder: {} });
  await builder.run("Start a session file.");
  const work = hold();
  builder.model.on("Build it", work);
  expect((await cli.run(["send", "builder", "Build it", "--wait"])).code).toBe(0);
  expect(mailIn(readSession(await builder.sessionFile()))).toEqual(["cli: Build it"]);

  expect((await cli.run(["wait", "builder", "--idle", "--timeout", "1"])).stderr).toContain(
    "builder (thinking)",
  );
  work.release("Built.");
  expect((await cli.run(["wait", "builder", "--idle"])).code).toBe(0);

  builder.model.on("Again", { status: 400, text: "out of credit" });
  expect(await cli.run(["ask", "builder", "Again"])).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringMatching(/^No answer from "builder" \(failed\): .*out of credit/),
  });
});

test("the library's example answers an ask, and leaves", async ({ cli, sandbox }) => {
  const example = sandbox.spawn("node", [join(PROJECT_ROOT, "examples/word-count.js")]);
  await example.stdout.find('On the link as "counter"');
  expect((await cli.run(["ask", "counter", "-"], { input: "one two\nthree\n" })).stdout).toBe("3 words\n");
  expect((await cli.run(["send", "counter", "stop"])).code).toBe(0);
  expect(await example.exited).toMatchObject({ code: 0, stderr: "" });
});

test("a command in an agent's own tool cannot wait for that agent", async ({ startTeam }) => {
  const { a, b } = await startTeam({ a: {}, b: {} });
  const command = (to: string) => ({ command: `node ${CLI} ask ${to} "Review it"` });
  expect((await a.call("bash", command("a"))).text).toContain('"a" cannot take this');

  b.model.on("Review it", call("link_ask", { to: ["a"], message: "What for?" }));
  b.model.on("cannot take this", "Reviewed without asking");
  expect((await a.call("bash", command("b"))).text).toContain("Reviewed without asking");
});

test("a command that is killed takes its ask along", async ({ cli, startTeam }) => {
  const { w } = await startTeam({ w: { script: () => hold() } });
  const asking = cli.start("ask", "w", "Ponder");
  const request = await w.model.requests.find("Ponder");
  await asking.kill();
  expect(await request.outcome).toBe("aborted");
  await footerShows(w, /1 online$/);
});
