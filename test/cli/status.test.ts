import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import { stripVTControlCharacters } from "node:util";
import * as fc from "fast-check";
import stringWidth from "string-width";
import { expect } from "vitest";
import { renderStatus } from "../../src/cli/status-table.ts";
import type { Sandbox } from "../support/sandbox.ts";
import { test } from "./fixtures.ts";

const context = { tokens: 92_000, window: 272_000 };
const cells = (table: string) =>
  table
    .trimEnd()
    .split("\n")
    .map((line) => line.split(/ {2,}/));

async function serve(sandbox: Sandbox, listener: RequestListener) {
  const server = createServer(listener).listen(sandbox.port, "127.0.0.1");
  sandbox.onDispose(() => server.close());
  await once(server, "listening");
}

test("the table has the hub first, ? for the unknown, and who owes whom", async ({ cli, startMember }) => {
  const lead = await startMember("lead", {
    status: "idle",
    since: Date.now() - 420_000,
    context,
    model: "m/x",
  });
  await startMember("builder", {
    status: "paused",
    since: 0,
    paused: "by hand",
    context: { ...context, tokens: null },
  });
  await startMember("new@other");
  await lead.ask(["builder"], "Build it").routes;

  const { stdout, stderr, code } = await cli.run(["--status"]);
  expect(cells(stdout)).toEqual([
    ["NAME", "STATUS", "CONTEXT", "CWD", "MODEL", "NOTES"],
    ["lead", "idle (7m)", "92K/272K (34%)", "~/work", "m/x", "awaits builder"],
    [
      "builder",
      expect.stringMatching(/^paused/),
      "?/272K",
      "~/work",
      "paused: by hand · 1 waiting · owes lead",
    ],
    ["new@other", "?", "?", "~/work"],
  ]);
  expect([stderr, code]).toEqual(["", 0]);
});

test("no hub exits 2, and an unreadable answer exits 1", async ({ cli, sandbox }) => {
  expect(await cli.run(["status"])).toMatchObject({
    code: 2,
    stderr: `No link hub running on :${sandbox.port}.\n`,
  });

  await serve(sandbox, (_, response) =>
    response.end('{"terminals":[{"name":"a","status":"idle","context":null}]}'),
  );
  const message = "Link hub does not support /status — update pi-link and restart terminals.";
  expect(await cli.run(["status"])).toMatchObject({ code: 1, stdout: "", stderr: `${message}\n` });
  const { stdout, code } = await cli.run(["status", "--json"]);
  expect([JSON.parse(stdout), code]).toEqual([{ error: { code: "unsupported", message } }, 1]);
});

test("a stranger's answer is printed harmlessly, with a warning", async ({ cli, sandbox }) => {
  const body =
    '{ "more": 1, "terminals": [{"name":"a\\u001b[2J","status":"new","sinceSeconds":3,"context":null}] }';
  await serve(sandbox, (_, response) => response.end(body));
  const table = await cli.run(["status"]);
  expect(cells(table.stdout)[1]).toEqual(["a\\x1b[2J", "new (3s)", "?", "?"]);
  expect(table).toMatchObject({ code: 0, stderr: expect.stringContaining("held by pi-link 0.5") });
  expect((await cli.run(["status", "--json"])).stdout).toBe(body);
});

test("the table fits any window, and names each terminal", async () => {
  const words = fc.string({ unit: fc.constantFrom("a", "/", "界", "🙂"), minLength: 1, maxLength: 60 });
  const terminal = fc.record({ name: words, status: words, cwd: words, model: words, owes: fc.array(words) });
  await fc.assert(
    fc.property(
      fc.array(terminal, { maxLength: 4 }),
      fc.integer({ min: 10, max: 200 }),
      (terminals, width) => {
        const team = terminals.map((fields) => ({ ...fields, role: "client" as const, context }));
        const lines = renderStatus(team, width).map(stripVTControlCharacters);
        expect(Math.max(...lines.map((line) => stringWidth(line)))).toBeLessThanOrEqual(width);
        expect(lines.filter((line) => !line.startsWith(" "))).toHaveLength(team.length + 1);
      },
    ),
    { seed: 1 },
  );
});

test("--watch --json prints each change, across a change of hub, and joins nothing", async ({
  cli,
  startMember,
}) => {
  const watch = cli.start("status", "--watch", "--json");
  await watch.stdout.find('"code":"no_hub"');
  const first = await startMember("first");
  const second = await startMember("second");
  await watch.stdout.find(/"hub":"first".*"name":"second"/);
  await first.close("leave");
  second.publish({ status: "thinking" });
  await watch.stdout.find(/"hub":"second".*"thinking"/);
  expect([...second.client.roster.keys()]).toEqual(["second"]);

  watch.process.stdout.destroy();
  second.publish({ status: "idle" });
  expect(await watch.exited).toMatchObject({ code: 0, stderr: "" });
});

test("--watch follows the window's size, and gives the screen back", async ({
  cli,
  startMember,
  startShell,
}) => {
  const lead = await startMember("lead", { status: "idle", context, model: "provider/a-model" });
  for (const name of ["w1", "w2", "w3", "w4"]) await startMember(name);
  const screen = await startShell({ columns: 80, rows: 10 });
  await screen.type(`clear; echo before; ${cli.line} status --watch`);
  await screen.waitFor(/lead +idle .*provider\/a-model/);
  lead.publish({ status: "thinking" });
  await screen.waitFor(/lead +thinking/);

  await screen.tmux("resize-window", "-x", "30", "-y", "4");
  await screen.waitFor(/^NAME .*\nlead .*\nw1 .*\n… 3 more/);
  await screen.tmux("resize-window", "-x", "80", "-y", "10");
  await screen.press("C-z");
  expect(await screen.waitFor("Stopped")).not.toContain("NAME");
  await screen.type("fg");
  await screen.waitFor(/^NAME/);
  await screen.press("C-c");
  expect(await screen.waitFor("before")).not.toContain("NAME");
});
