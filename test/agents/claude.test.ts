import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { requestCompaction } from "../../src/link/agent/compaction.ts";
import { call, hold } from "../support/model.ts";
import { REMINDER, replyWhenReminded } from "../support/team.ts";
import { until } from "../support/wait.ts";
import { bash, isRunning, test } from "./claude-fixtures.ts";

test("a task wakes it, as a peer's, and its final text answers", async ({ startPair, cli }) => {
  const { lead, w, shows } = await startPair();
  const reply = hold();
  w.model.on("Count", reply);
  const answers = lead.ask("w", "/clear Count @notes.txt");
  const { unanswered, system, tools } = await w.model.requests.find("Count");
  await shows({ status: "thinking" });
  reply.release({ text: "Three", promptTokens: 5000 });
  expect(await answers).toEqual([{ from: "w", outcome: "finished", text: "Three" }]);

  expect(unanswered).toMatch(
    /The pi-link-mod plugin sent a message:\n\[Link: [\s\S]*\/clear Count @notes.txt$/,
  );
  expect(system).toContain('You are "w", linked to other agents');
  expect(existsSync(/lead a team, read (\S+)/.exec(system)?.[1] ?? "")).toBe(true);
  expect(tools).toEqual(expect.arrayContaining(["link_send", "link_ask", "link_compact"]));
  const { model } = await shows({ status: "idle", context: { tokens: 5000, window: 200_000 } });
  expect(model).toMatch(/^claude-/);
  const [task] = JSON.parse((await cli.run(["tasks", "--json"])).stdout);
  expect(task).toMatchObject({ tokens: 5010, cost: expect.toSatisfy((cost) => cost > 0) });
  expect(await w.screen.capture()).toContain("manual mode on");
  expect(w.model.requests.items).toHaveLength(1);
});

test("mail enters at a tool boundary, and a task waits for its own run", async ({ startPair, sandbox }) => {
  const { lead, w, shows } = await startPair({ flags: "--allowedTools Bash" });
  const [gate, last] = [sandbox.gate(), hold()];
  await w.prompt("Work", bash(gate.command));
  await shows({ status: "tool:Bash" });
  const large = `${"x".repeat(120_000)} the end`;
  await lead.send("w", large);
  const answers = lead.ask("w", "Task");
  await until(() => lead.roster().at(-1).waiting === 2);
  w.model.on("the end", last);
  gate.release();
  const { unanswered } = await w.model.requests.find("the end");
  expect(unanswered).toContain("not from the user");
  expect(unanswered.includes(large)).toBe(true);
  expect(unanswered).not.toContain("asks you");

  await lead.send("w", "Late");
  last.release("For my user");
  expect(await answers).toMatchObject([{ outcome: "finished", text: "ok" }]);
  const late = await w.model.requests.find("Late");
  expect(late.messages).toContainEqual({ role: "assistant", text: "For my user" });
});

test("its human's prompt marks a task", async ({ startPair, sandbox }) => {
  const { lead, w } = await startPair({ flags: "--allowedTools Bash" });
  const gate = sandbox.gate();
  w.model.on("Task", bash(gate.command));
  w.model.script = replyWhenReminded("lead", "For the lead");
  const answers = lead.ask("w", "Task");
  await gate.entered();
  await w.prompt("What time is it?", "Noon");
  await w.screen.waitFor(/queued/);
  gate.release();
  expect(await answers).toMatchObject([{ outcome: "answered", text: "For the lead" }]);
});

test("a reply that met the token limit is no answer", async ({ startPair }) => {
  const { lead, w } = await startPair();
  w.model.on("Task", { text: "The first half", cutOff: true });
  w.model.script = replyWhenReminded("lead", "Whole");
  expect(await lead.ask("w", "Task")).toMatchObject([{ outcome: "answered", text: "Whole" }]);
});

test("it asks back, and then its user, whose next prompt answers", async ({ startPair }) => {
  const { lead, w, shows } = await startPair();
  w.model.on("Paint it", call("link_ask", { to: ["lead"], message: "Which wall?" }));
  w.model.on("North", call("link_ask", { to: ["user"], message: "Which colour?\nOne word." }));
  w.model.on("Green", "Painted");
  const answers = lead.ask("w", "Paint it");
  const { ask } = await lead.receive();
  await lead.send("w", "North", { replyTo: ask });
  await w.screen.waitFor(/Your agent asks.*\n\s*Which colour\?\n\s*One word\./);
  await shows({ status: "idle" });
  w.model.script = replyWhenReminded("lead", "Painted");
  await w.prompt("Green");
  expect(await answers).toMatchObject([{ text: "Painted" }]);
  const [reading, ...others] = w.model.requests.filter("Green");
  expect(reading.unanswered).toContain("typed by your own user");
  expect(others).toEqual([]);
  await w.screen.waitFor((screen) => !screen.includes("Your agent asks") && /^❯\s*\n─/m.test(screen));
});

test("Esc fails the task and holds the mail until its user types", async ({ startPair, sandbox }) => {
  const { lead, w, shows } = await startPair({ flags: "--allowedTools Bash" });
  const gate = sandbox.gate();
  w.model.on("Task", bash(gate.command));
  const answers = lead.ask("w", "Task");
  await gate.entered();
  await lead.send("w", "Psst");
  await shows({ waiting: 1 });
  await w.screen.press("Escape");
  expect(await answers).toMatchObject([{ outcome: "failed", text: expect.stringContaining("stopped") }]);
  await w.screen.waitFor(/paused: after Esc.*messages waiting/);
  await shows({ status: "paused" });
  await w.prompt("Go on");
  expect((await w.model.requests.find("Go on")).unanswered).toContain("Psst");

  // With no mail the dispatcher has no pause, but Claude Code still refuses prompts.
  await shows({ status: "idle" });
  await w.prompt("Again", hold());
  await w.model.requests.find("Again");
  await w.screen.press("Escape");
  await shows({ status: "paused", paused: "after Esc, until its user types" });
  const next = lead.ask("w", "Next");
  await w.screen.waitFor("1 message waiting");
  await w.screen.press("C-u");
  await w.prompt("/link-resume");
  expect(await next).toMatchObject([{ outcome: "finished" }]);
});

test("a permission dialog shows as waiting; a cancel closes it, and a denial stops the task", async ({
  startPair,
  sandbox,
}) => {
  const { lead, w, shows } = await startPair();
  const touch = (file: string) => ({ text: "I will do it.", calls: [bash(`touch ${file}`)] });
  w.model.on("First", touch("first"));
  const first = lead.ask("w", "First");
  await shows({ status: "waiting" });
  await w.choose("1. Yes");
  expect(await first).toMatchObject([{ outcome: "finished", text: "ok" }]);

  w.model.on("Withdrawn", touch("second"));
  const cancel = new AbortController();
  const withdrawn = lead.ask("w", "Withdrawn", { signal: cancel.signal }).catch(() => {});
  await shows({ status: "waiting" });
  cancel.abort();
  await withdrawn;
  await shows({ status: "idle" });

  w.model.on("Second", touch("second"));
  const second = lead.ask("w", "Second");
  await shows({ status: "waiting" });
  await w.choose("4. No");
  expect(await second).toMatchObject([{ outcome: "failed", text: expect.stringContaining("stopped") }]);
  expect(w.model.requests.filter(REMINDER)).toEqual([]);
  expect(["first", "second"].map((file) => existsSync(join(sandbox.workDir, file)))).toEqual([true, false]);
});

test("a model error fails the task with its text, and shows until the next run", async ({ startPair }) => {
  const { lead, w, shows } = await startPair();
  w.model.script = () => ({ status: 400, text: "Out of credit" });
  const reason = expect.stringContaining("Out of credit");
  expect(await lead.ask("w", "Task")).toMatchObject([{ outcome: "failed", text: reason }]);
  await shows({ status: "error", error: reason });
  w.model.script = () => undefined;
  expect(await lead.ask("w", "Again")).toMatchObject([{ outcome: "finished" }]);
  expect((await shows({ status: "idle" })).error).toBeUndefined();
});

test("a cancel ends the run and all that it started, and nothing restarts it", async ({
  startPair,
  sandbox,
}) => {
  const { lead, w, shows } = await startPair({ flags: "--allowedTools Bash" });
  const gates = [sandbox.gate(), sandbox.gate(), sandbox.gate()];
  const [behind, subagent, front] = gates.map(({ command }, index) => `echo $$ > ${index}; ${command}`);
  w.model.on("Look around", bash(subagent));
  w.model.on("Task", [
    call("Bash", { command: behind, run_in_background: true }),
    call("Agent", { description: "Look", prompt: "Look around" }),
    bash(front),
  ]);
  const cancel = new AbortController();
  const answers = lead.ask("w", "Task", { signal: cancel.signal }).catch(() => {});
  await Promise.all(gates.map((gate) => gate.entered()));
  const pids = gates.map((_, index) => Number(readFileSync(join(sandbox.workDir, `${index}`), "utf8")));
  cancel.abort();
  await answers;
  await until(() => !pids.some(isRunning));
  await shows({ status: "idle" });
  expect(await lead.ask("w", "Next")).toMatchObject([{ outcome: "finished" }]);
  expect(w.model.requests.items.slice(2).map(({ text }) => text.split("\n").at(-1))).toEqual(["Next"]);
});

test("pi-link stop ends the run and pauses it until pi-link resume", async ({ startPair, cli }) => {
  const { lead, w, shows } = await startPair();
  w.model.on("First", hold());
  const [first, second] = [lead.ask("w", "First"), lead.ask("w", "Second")];
  const { outcome } = await w.model.requests.find("First");
  expect(await cli.run(["stop", "w"])).toMatchObject({ code: 0 });
  expect(await first).toMatchObject([{ outcome: "failed", text: expect.stringContaining("stopped") }]);
  expect(await outcome).toBe("aborted");
  await shows({ status: "paused", owes: ["lead"] });
  await w.screen.waitFor("paused: by hand (/link-resume)");
  await cli.run(["resume", "w"]);
  expect(await second).toMatchObject([{ outcome: "finished" }]);
});

test("a subagent's work is not the run's", async ({ startPair, sandbox }) => {
  const { lead, w, shows } = await startPair({ flags: "--allowedTools Bash" });
  const [gate, main] = [sandbox.gate(), hold()];
  w.model.on("Task", call("Agent", { description: "Look", prompt: "Look around" }));
  w.model.on("agent launched", main);
  w.model.on("Look around", bash(`${gate.command}; echo seen`));
  w.model.on("seen", call("link_send", { to: "lead", message: "From below" }));
  w.model.on("Only the main agent", "The subagent's report");
  const answers = lead.ask("w", "Task");
  await gate.entered();
  await w.model.requests.find("agent launched");
  await lead.send("w", "Psst");
  await shows({ status: "thinking", waiting: 1 });
  gate.release();
  await w.model.requests.find("Only the main agent");
  await w.screen.waitFor((screen) => !/Look\s.*\d+s/.test(screen));
  expect(w.model.requests.filter("Psst")).toEqual([]);
  main.release("The main answer");
  expect(await answers).toMatchObject([{ outcome: "finished", text: "The main answer" }]);
});

test("a command in its shell cannot wait for the member itself", async ({ startPair, cli }) => {
  const { lead, w, shows } = await startPair({ flags: "--allowedTools Bash" });
  const { session } = await shows({});
  w.model.on("Task", bash(`echo "$PI_SESSION_ID"; ${cli.line} ask w Hello`));
  await lead.ask("w", "Task");
  const { text } = await w.model.requests.find(session);
  expect(text).toContain('"w" cannot take this');
});

test("it compacts for a peer or its user, unless it is busy", async ({ startPair, startMember }) => {
  const { lead, w, shows } = await startPair();
  const peer = await startMember("peer");
  const [reply, summary] = [hold(), hold()];
  w.model.on("Task", reply);
  const answers = lead.ask("w", "Task");
  await w.model.requests.find("Task");
  await expect(requestCompaction(peer, "w")).rejects.toMatchObject({ code: "busy" });
  reply.release();
  await answers;
  await shows({ status: "idle" });

  w.model.script = ({ isSummary }) => (isSummary ? summary : undefined);
  const compaction = requestCompaction(peer, "w", "Keep the plan");
  await w.model.requests.find("Keep the plan");
  await shows({ status: "compacting" });
  const next = lead.ask("w", "Afterwards");
  summary.release("<summary>All so far</summary>");
  expect(await compaction).toBe("w");
  await next;
  expect(JSON.stringify((await w.model.requests.find("Afterwards")).messages)).toContain("All so far");

  const byHand = hold();
  w.model.script = ({ isSummary }) => (isSummary ? byHand : undefined);
  await w.prompt("/compact");
  await shows({ status: "compacting" });
  byHand.release("<summary>Less</summary>");
  await shows({ status: "idle", context: { tokens: null } });
});
