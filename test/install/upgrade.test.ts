// The released 1.0.0, taken from this repository's history, beside the present version.
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { Database, storePath } from "../../src/link/store/database.ts";
import { test } from "../cli/fixtures.ts";
import { PROJECT_ROOT, type Sandbox } from "../support/sandbox.ts";

const RELEASE = "c72e0b2";

async function unpackRelease(sandbox: Sandbox): Promise<string> {
  const root = sandbox.dir("release");
  const script = 'git -c safe.directory="$1" -C "$1" archive "$2" src package.json | tar -x';
  const unpacked = await sandbox.run("sh", ["-c", script, "sh", PROJECT_ROOT, RELEASE], { cwd: root });
  expect(unpacked).toMatchObject({ code: 0, stderr: "" });
  symlinkSync(join(PROJECT_ROOT, "node_modules"), join(root, "node_modules"));
  return root;
}

async function runReleased(sandbox: Sandbox, program: string) {
  const cwd = await unpackRelease(sandbox);
  const child = sandbox.spawn("node", ["--input-type=module", "--eval", program], { cwd });
  await child.stdout.find("ready");
  return child;
}

test("a 1.0.0 terminal hands its hub over, and its open ask ends under the new one", async ({
  sandbox,
  startScript,
}) => {
  const old = await runReleased(
    sandbox,
    `import { join } from "./src/link/index.ts";
     const cwd = process.env.HOME + "/work";
     const [lead, away] = [await join({ name: "lead" }), await join({ name: "worker", cwd })];
     const answers = lead.ask("worker", "Ready?");
     await lead.send("worker", "Waiting mail");
     await away.leave();
     console.log("ready");
     console.log((await answers)[0].text);`,
  );
  const worker = await startScript("worker");
  const [question, message] = [await worker.receive(), await worker.receive()];
  expect([question.text, message.text]).toEqual(["Ready?", "Waiting mail"]);
  await worker.send("lead", "Yes, after the upgrade", { replyTo: question.ask });
  expect(await old.stdout.find("Yes")).toBe("Yes, after the upgrade");
});

test("a 1.0.0 `pi-link hub` keeps its store, and the new version says what to restart", async ({
  sandbox,
  cli,
}) => {
  const old = await runReleased(
    sandbox,
    `import { readConfig } from "./src/link/config.ts";
     import { runHub } from "./src/link/net/standalone.ts";
     await runHub(readConfig(process.env), new AbortController().signal, () => console.log("ready"));`,
  );
  const restart = expect.stringContaining("runs an older pi-link. Restart");
  expect(await cli.run(["send", "worker", "Hello"])).toMatchObject({ code: 1, stderr: restart });
  expect(await cli.run(["doctor"])).toMatchObject({ code: 1, stdout: restart });

  // As in a container, where another port of the same number is free.
  const path = storePath({ dir: sandbox.linkDir, port: sandbox.port });
  expect(() => new Database(path, "write")).toThrow("another process has it open");
  expect(old.running).toBe(true);
});
