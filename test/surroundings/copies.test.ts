// Which copy of the extension runs, and what one does in a Pi that is not as expected.
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { beforeAll, expect } from "vitest";
import { CLI } from "../support/cli.ts";
import { copyExtension } from "../support/copy.ts";
import { test } from "../support/fixtures.ts";
import { EXTENSION } from "../support/pi.ts";
import type { Sandbox } from "../support/sandbox.ts";
import { writeFile } from "../support/session-files.ts";

// Shared, because Pi takes seconds to compile a copy that it has not seen.
let root: string;
beforeAll(() => {
  root = copyExtension(realpathSync(mkdtempSync(join(tmpdir(), "pi-link-copy-"))));
  return () => rmSync(root, { recursive: true });
});

function giveProjectACopy(sandbox: Sandbox, filter = {}) {
  writeFile(
    join(sandbox.workDir, ".pi/settings.json"),
    JSON.stringify({ packages: [{ source: root, ...filter }] }),
  );
  return join(root, "src/extension/index.ts");
}

test.for([
  { project: "trusted", trust: true, runs: "its own" },
  { project: "trusted by a flag", flags: ["--approve"], runs: "its own" },
  { project: "not yet trusted", runs: "the CLI's" },
  { project: "distrusted", trust: false, runs: "the CLI's" },
  {
    project: "trusted, with its copy switched off",
    trust: true,
    filter: { extensions: [] },
    runs: "the CLI's",
  },
  { project: "trusted, under --no-extensions", trust: true, flags: ["-ne"], runs: "the CLI's" },
])(
  "a project that is $project links with $runs copy",
  async ({ trust, filter, flags = [], runs }, { sandbox }) => {
    const own = giveProjectACopy(sandbox, filter);
    writeFile(join(sandbox.agentDir, "trust.json"), JSON.stringify({ [sandbox.workDir]: trust }));
    const pi = sandbox.spawn(CLI, ["builder", "--mode", "rpc", ...flags]);
    await pi.stdout.find("Joined link as");
    pi.process.stdin.write('{"type":"get_commands"}\n');
    const { commands } = JSON.parse(await pi.stdout.find('"get_commands"')).data;
    const paths = commands
      .filter(({ name }) => /^link(:\d+)?$/.test(name))
      .map(({ sourceInfo }) => sourceInfo.path);
    expect(paths).toEqual([runs === "its own" ? own : EXTENSION]);
  },
);

test("a project that its user trusts at Pi's prompt links", async ({ sandbox, startShell }) => {
  giveProjectACopy(sandbox);
  const screen = await startShell();
  await screen.type(`'${CLI}' builder`);
  await screen.waitFor("Trust project folder?");
  await screen.press("Enter");
  await screen.waitFor("builder (hub)");
  expect((await sandbox.run("cat", [join(sandbox.agentDir, "trust.json")])).stdout).toContain("true");
});

test("a copy without its dependencies names the cure, and Pi works", async ({ sandbox, printPi }) => {
  await sandbox.run("pi", ["install", copyExtension(sandbox.dir("clone"), { dependencies: false })]);
  expect(await printPi("pi", "Hello", { extension: false, link: true })).toMatchObject({
    code: 0,
    stdout: "ok\n",
    stderr: expect.stringMatching(/^.*`npm install --omit=dev` in .*clone.*\n$/),
  });
});

/** Loads the extension as a fork of Pi would that lacks these members of `pi` and `ctx`. */
function asFork(sandbox: Sandbox, missing: string[]) {
  const path = writeFile(
    join(sandbox.root, "fork.ts"),
    `import link from ${JSON.stringify(EXTENSION)};
     const hide = (object, more = {}) => new Proxy(object, {
       get(target, key) {
         if (${JSON.stringify(missing)}.includes(key)) return undefined;
         return more[key] ?? (key === "ui" ? hide(target.ui) : target[key]);
       },
     });
     export default (pi) =>
       link(hide(pi, { on: (name, handler) => pi.on(name, (event, ctx) => handler(event, hide(ctx))) }));`,
  );
  return { extension: false, link: true, args: ["-e", path] };
}

test("a fork of Pi without our renderers and completions still links", async ({
  sandbox,
  startTeam,
  startScript,
}) => {
  const missing = ["registerToolRenderer", "registerMessageRenderer", "addAutocompleteProvider", "events"];
  const { w } = await startTeam({ w: asFork(sandbox, missing) });
  expect(await (await startScript("lead")).ask("w", "Ready?")).toMatchObject([{ text: "ok" }]);
  expect(w.notices.items.filter(({ level }) => level !== "info")).toEqual([]);
});

test.for(["registerCommand", "getFlag", "sendMessage", "isIdle", "onTerminalInput"])(
  "a fork of Pi without %s works, and one line says why the link is off",
  async (api, { sandbox, printPi }) => {
    expect(await printPi("pi", "Hello", asFork(sandbox, [api]))).toMatchObject({
      code: 0,
      stdout: "ok\n",
      stderr: expect.stringMatching(`^pi-link cannot run in this Pi: .*${api}.*use Pi 1.3 or later.*\n$`),
    });
  },
);
