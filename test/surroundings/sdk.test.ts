// Several sessions in one process, through Pi's SDK.
import { findPackageJSON } from "node:module";
import { join } from "node:path";
import { expect } from "vitest";
import { test } from "../support/fixtures.ts";
import { hold } from "../support/model.ts";
import { EXTENSION } from "../support/pi.ts";
import { PI_CLI, PROJECT_ROOT, type Sandbox } from "../support/sandbox.ts";
import { mailIn } from "../support/team.ts";
import { until } from "../support/wait.ts";

function startHost(sandbox: Sandbox) {
  const sdk = join(findPackageJSON("@earendil-works/pi-coding-agent", PI_CLI), "../dist/index.js");
  const child = sandbox.spawn("node", [join(PROJECT_ROOT, "test/support/sdk-host.ts"), sdk, EXTENSION]);
  /** Returns the session's entries once the host has done it. */
  const tell = async (...command: unknown[]) => {
    const done = child.stdout.next();
    child.process.stdin.write(`${JSON.stringify(command)}\n`);
    return JSON.parse(await done).entries;
  };
  return { child, tell };
}

const namesOn = (link) =>
  link
    .roster()
    .map(({ name }) => name)
    .sort()
    .join();

test.for([
  ["files", false],
  ["memory", true],
])(
  "sessions in %s each keep their name and mail through any change",
  async ([, inMemory], { sandbox, startScript }) => {
    const lead = await startScript("lead");
    const { child, tell } = startHost(sandbox);
    for (const name of ["a", "b", "unlinked"]) await tell("open", name, { mode: "rpc", inMemory });
    // With a name that no flag gives, a session that merely started afresh would be noticed.
    await tell("prompt", "b", { text: "/link-name b2" });

    for (const change of ["reload", "new"]) {
      for (const name of ["unlinked", "b", "a"]) await tell(change, name);
      await until(() => namesOn(lead) === "a,b2,lead");
      for (const to of ["a", "b2"]) await lead.ask(to, `${change} for ${to}`);
      const mail = [];
      for (const name of ["a", "b", "unlinked"]) mail.push(mailIn(await tell("read", name)));
      expect(mail).toEqual([
        [expect.stringContaining(`${change} for a`)],
        [expect.stringContaining(`${change} for b2`)],
        [],
      ]);
    }
    expect(child.stderr.items).toEqual([]);
  },
);

test("a disposed session fails its task, leaves the roster and lets its host exit", async ({
  sandbox,
  startScript,
  model,
}) => {
  const { child, tell } = startHost(sandbox);
  for (const name of ["a", "b"]) await tell("open", name, { mode: "rpc" });
  const lead = await startScript("lead");
  await until(() => namesOn(lead) === "a,b,lead");
  model.of("default").on("Think", hold());
  const answers = lead.ask("a", "Think");
  await model.of("default").requests.find("Think");

  await tell("dispose", "a");
  expect(await answers).toMatchObject([{ outcome: "failed" }]);
  await until(() => namesOn(lead) === "b,lead");
  expect(await lead.ask("b", "Still there?")).toMatchObject([{ outcome: "finished" }]);

  await tell("dispose", "b");
  child.process.stdin.end();
  expect(await child.exited).toMatchObject({ code: 0, stderr: "" });
});

test("a session in the SDK's default mode is not idle, and reads its mail with its next prompt", async ({
  sandbox,
  startScript,
}) => {
  const lead = await startScript("lead");
  const { tell } = startHost(sandbox);
  await tell("open", "a");
  const peer = await until(() => lead.roster().find(({ name }) => name === "a"));
  expect(peer).toMatchObject({ status: "paused", paused: "print mode" });
  expect(await lead.send("a", "mail")).toMatchObject({ state: "queued" });
  await until(async () => mailIn(await tell("prompt", "a", { text: "Go on" })).includes("lead: mail"));
});
