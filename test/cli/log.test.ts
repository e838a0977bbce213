import { expect } from "vitest";
import { test } from "./fixtures.ts";

test("it prints the conversation with no hub up", async ({ cli, startScript }) => {
  expect(await cli.run(["log"])).toMatchObject({ code: 0, stdout: "", stderr: "No messages yet.\n" });
  const [a, b, c] = [await startScript("a"), await startScript("b"), await startScript("c")];
  await a.send("b", "Two\nlines");
  await b.receive();
  await a.ask("c", "Well?", { timeoutSeconds: 0.01 });
  await a.send("b", "Unread");
  for (const link of [c, b, a]) await link.leave();

  const { stdout } = await cli.run(["log"]);
  expect(stdout.replace(/^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d {2}/gm, "").replace(/ask \w{8}/g, "ask ID")).toBe(
    [
      "a → b  delivered\n  Two\n  lines\n",
      "a → c  ask ID  withdrawn\n  Well?\n",
      "c → a  ask ID: timeout  delivered\n  It did not answer in time.\n",
      "a → b  queued\n  Unread\n",
    ].join(""),
  );
  const last = await cli.run(["log", "c", "-n", "1", "--json"]);
  expect(JSON.parse(last.stdout)).toMatchObject({ type: "answer", from: "c", to: "a", outcome: "timeout" });
});

test("-f starts before the store exists, and follows across a change of hub", async ({
  cli,
  startScript,
}) => {
  const log = cli.start("log", "-f");
  await log.stderr.find("No messages yet.");
  const [hub, a, b] = [await startScript("hub"), await startScript("a"), await startScript("b")];
  await a.send("b", "Before");
  await log.stdout.find("a → b  queued");
  await hub.leave();
  await b.receive();
  await log.stdout.find("a → b  now delivered  Before");
  await b.send("a", "After");
  await log.stdout.find("  After");

  log.process.stdout.destroy();
  await b.send("a", "Unseen");
  expect(await log.exited).toMatchObject({ code: 0, stderr: "No messages yet.\n" });
});

test("a terminal gets the text wrapped, indented and harmless", async ({ cli, startScript, startShell }) => {
  const [a] = [await startScript("a"), await startScript("b")];
  await a.send("b", `\x1b[2J${" word".repeat(8)} ${"界".repeat(25)}`);
  const screen = await startShell({ columns: 40 });
  await screen.type(`clear; ${cli.line} log`);
  expect((await screen.waitFor(/界\n\$$/)).split("\n").slice(1, -1)).toEqual([
    "  \\x1b[2J word word word word word word",
    `  word word ${"界".repeat(14)}`,
    `  ${"界".repeat(11)}`,
  ]);
});
