import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { test } from "../cli/fixtures.ts";
import { CLI } from "../support/cli.ts";
import { hold } from "../support/model.ts";
import { readSession } from "../support/pi.ts";
import { PROJECT_ROOT } from "../support/sandbox.ts";
import { mailIn } from "../support/team.ts";

test("the documented git hook lets a reviewer stop a commit", async ({ sandbox, startTeam }) => {
  const { reviewer } = await startTeam({ reviewer: {} });
  reviewer.model.on("+password", "It leaks a password.");
  reviewer.model.on("+hello", "OK");
  const manual = readFileSync(join(PROJECT_ROOT, "docs/scripting.md"), "utf8");
  const [hook] = /#!\/bin\/sh\n[^`]*/.exec(manual) ?? [""];
  symlinkSync(CLI, join(sandbox.root, "bin/pi-link"));
  await sandbox.run("git", ["init"]);
  writeFileSync(join(sandbox.dir(".git/hooks"), "pre-commit"), hook, { mode: 0o755 });
  const commit = async (text: string) => {
    writeFileSync(join(sandbox.workDir, "file"), text);
    await sandbox.run("git", ["add", "file"]);
    return sandbox.run("git", [
      "-c",
      "user.name=test",
      "-c",
      "user.email=test@example.com",
      "commit",
      "-m",
      "Add",
    ]);
  };

  expect(await commit("password\n")).toMatchObject({ code: 1, stderr: "It leaks a password.\n" });
  expect(await commit("hello\n")).toMatchObject({ code: 0 });
  expect(reviewer.notices.filter("hook")).toEqual([]);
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
