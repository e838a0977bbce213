// How mail enters a real Codex, and how its runs end.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { test } from "../cli/fixtures.ts";
import { CLI } from "../support/cli.ts";
import { setUpCodex, shell, startCodex } from "../support/codex.ts";
import { call, hold } from "../support/model.ts";
import type { Sandbox } from "../support/sandbox.ts";
import { messagesIn, replyWhenReminded } from "../support/team.ts";
import { until } from "../support/wait.ts";

/** A gate whose command can be seen to have ended. */
function longCommand(sandbox: Sandbox) {
  const gate = sandbox.gate();
  const file = join(sandbox.root, "pid");
  const isRunning = () => process.kill(Number(readFileSync(file, "utf8")), 0);
  return {
    ...gate,
    call: shell(`echo $$ > ${file}; ${gate.command}`),
    ended: () => until(() => expect(isRunning).toThrow("ESRCH") ?? true),
  };
}

test("a task wakes it, is labelled, and is answered by the final text", async ({
  sandbox,
  cli,
  startScript,
}) => {
  const lead = await startScript("lead");
  const w = await startCodex(sandbox, "w");
  expect(w.peer).toMatchObject({ agent: "codex", status: "idle", model: "m" });
  w.model.on("Count", call("link_list"));
  w.model.on("(you)", { text: "Two", promptTokens: 3000 });
  expect(await lead.ask("w", "Count")).toEqual([{ from: "w", outcome: "finished", text: "Two" }]);

  const [first, ...rest] = w.model.requests.items;
  expect(first?.text).toMatch(/^\[Link: /);
  expect(first?.system).toContain('You are "w", linked to other agents.');
  expect(rest).toHaveLength(1);
  expect((await w.shows("idle")).context).toEqual({ tokens: 3010, window: 121_600 });
  // The thread that makes the title has spent tokens too.
  expect(JSON.parse((await cli.run(["tasks", "--json"])).stdout)).toMatchObject([{ tokens: 4020 }]);
});

test("mail enters after a tool, a task waits, and mail at the last call starts a run", async ({
  sandbox,
  startScript,
}) => {
  const lead = await startScript("lead");
  const w = await startCodex(sandbox, "w");
  const [gate, last] = [sandbox.gate(), hold()];
  await w.prompt("Work", shell(gate.command));
  await w.shows("tool:shell");
  const answer = lead.ask("w", "Task");
  for (const text of ["One", "Two"]) await w.isHanded(() => lead.send("w", text));
  w.model.on("Two", last);
  gate.release();
  const second = await w.model.requests.find("Two");
  expect(second.messages.slice(-3).map(({ role, text }) => messagesIn(text)[0] ?? role)).toEqual([
    "tool",
    "lead: One",
    "lead: Two",
  ]);

  await lead.send("w", "Three");
  await w.shows(({ waiting, status }) => waiting === 2 && status === "thinking");
  last.release();
  expect(await second.outcome).toBe("replied");
  expect(await answer).toMatchObject([{ outcome: "finished" }]);
  await w.model.requests.find("Three");
  const turnOf = (text: string) => w.model.requests.filter(text).map(({ body }) => turnId(body));
  expect(turnOf("Two")).toEqual(turnOf("Work"));
  expect([...turnOf("Task"), ...turnOf("Three")]).not.toContain(turnOf("Work")[0]);
});

const turnId = (body: object) =>
  /turn_id\\*":\\*"([\w-]+)/.exec(JSON.stringify(body))?.[1] ?? expect.unreachable();

test("Esc fails the task, and keeps the mail that Codex drops until the next prompt", async ({
  sandbox,
  startScript,
}) => {
  const lead = await startScript("lead");
  const w = await startCodex(sandbox, "w");
  w.model.on("Task", shell(sandbox.gate().command));
  const answer = lead.ask("w", "Task");
  await w.shows("tool:shell");
  await w.isHanded(() => lead.send("w", "Note"));
  await w.screen.press("Escape");
  expect(await answer).toMatchObject([{ outcome: "failed" }]);
  await w.shows("paused");
  await w.screen.waitFor("Link paused, so that the agent stays stopped.");
  expect(w.model.requests.items).toHaveLength(1);

  await w.prompt("Go on");
  await w.model.requests.find("Note");
  await w.shows(({ status, waiting }) => status === "idle" && !waiting);
  expect(JSON.stringify(w.model.requests.last?.messages).match(/Note/g)).toHaveLength(1);
});

test("a permission dialog shows as waiting, and a denial fails the task", async ({
  sandbox,
  startScript,
}) => {
  const lead = await startScript("lead");
  const w = await startCodex(sandbox, "w", ["--sandbox", "read-only"]);
  const decide = async (key: string) => {
    w.model.on(
      "Touch",
      shell("true", { sandbox_permissions: "require_escalated", justification: `Press ${key}` }),
    );
    const answer = lead.ask("w", "Touch");
    await w.shows("waiting");
    await w.screen.waitFor(`Reason: Press ${key}`);
    // A TUI that has just started discards keys.
    await until(() => w.screen.press(key).then(() => w.peer?.status !== "waiting"));
    return answer;
  };
  expect(await decide("Enter")).toMatchObject([{ outcome: "finished" }]);
  expect(await decide("Escape")).toMatchObject([{ outcome: "failed" }]);
  expect(w.model.requests.last?.system).toContain("`sandbox_mode` is `read-only`");
});

test("a model error fails the task, and a reply that is cut off is no answer", async ({
  sandbox,
  startScript,
}) => {
  const lead = await startScript("lead");
  const w = await startCodex(sandbox, "w");
  w.model.on("First", { status: 400, text: "No credit" });
  expect(await lead.ask("w", "First")).toMatchObject([
    { outcome: "failed", text: expect.stringContaining("No credit") },
  ]);
  expect((await w.shows("error")).error).toContain("No credit");

  w.model.on("Second", { text: "Half", cutOff: true });
  w.model.script = replyWhenReminded("lead", "Whole");
  expect(await lead.ask("w", "Second")).toMatchObject([{ outcome: "answered", text: "Whole" }]);
});

test("a cancel and a stop each end the run and its command", async ({ sandbox, cli, startScript }) => {
  const lead = await startScript("lead");
  const w = await startCodex(sandbox, "w");
  const first = longCommand(sandbox);
  w.model.on("First", first.call);
  const asking = cli.start("ask", "w", "First");
  await first.entered();
  asking.signal("SIGINT");
  await first.ended();
  await w.shows("idle");

  const second = longCommand(sandbox);
  w.model.on("Second", second.call);
  const answer = lead.ask("w", "Second");
  await second.entered();
  await cli.run(["stop", "w"]);
  await second.ended();
  expect(await answer).toMatchObject([{ outcome: "failed" }]);
  await w.screen.waitFor("Messages wait until `pi-link resume w`.");
  await w.type("/new");
  await w.screen.waitFor((screen) => screen.includes("Link paused") && !screen.includes("Second"));
  await cli.run(["resume", "w"]);
  await w.screen.waitFor("Link resumed.");
  expect(w.model.requests.items).toHaveLength(2);
});

test("it asks back and asks its human, whose next prompt answers", async ({ sandbox, startScript }) => {
  const lead = await startScript("lead");
  const w = await startCodex(sandbox, "w");
  w.model.on("Paint", call("link_ask", { to: ["lead"], message: "Which wall?" }));
  w.model.on("North", call("link_ask", { to: ["user"], message: "Which colour?" }));
  w.model.script = replyWhenReminded("lead", "Done");
  const answer = lead.ask("w", "Paint");
  await lead.send("w", "North", { replyTo: (await lead.receive()).ask });
  await w.screen.waitFor(/Which colour\?\s+Your next prompt answers it/);
  await w.shows("idle");
  await w.type("Ochre");
  expect(await answer).toMatchObject([{ outcome: "answered", text: "Done" }]);
  expect(w.model.requests.filter("Ochre").map(({ unanswered }) => unanswered)).toEqual([
    expect.stringMatching(/^\[Link: /),
  ]);
  await w.shows("idle");
  expect((await w.prompt("Thanks")).unanswered).toBe("Thanks");
});

test("a prompt marks the task whose run reads it", async ({ sandbox, startScript }) => {
  const lead = await startScript("lead");
  const w = await startCodex(sandbox, "w");
  const gate = sandbox.gate();
  w.model.on("Task", shell(gate.command));
  w.model.script = replyWhenReminded("lead", "By reply_to");
  const answer = lead.ask("w", "Task");
  await gate.entered();
  await w.type("Aside");
  await w.screen.waitFor("↳ Aside");
  gate.release();
  expect(await answer).toMatchObject([{ outcome: "answered", text: "By reply_to" }]);
});

test("a subagent neither ends the run nor speaks for it", async ({ sandbox, startScript }) => {
  const lead = await startScript("lead");
  const w = await startCodex(sandbox, "w");
  const parent = hold();
  w.model.on("Delegate", call("spawn_agent", { message: "Subtask" }));
  w.model.on("agent_id", parent);
  w.model.on("Subtask", call("link_send", { to: "lead", message: "From below" }));
  w.model.on("not on the link", "The subagent's reply");
  const answer = lead.ask("w", "Delegate");
  await (await w.model.requests.find("not on the link")).outcome;
  w.model.script = () => "The parent's reply";
  parent.release(
    call("wait_agent", {
      targets: [/agent_id":"([\w-]+)/.exec((await w.model.requests.find("agent_id")).text)?.[1]],
    }),
  );
  expect(await answer).toMatchObject([{ outcome: "finished", text: "The parent's reply" }]);
});

test("a cancel ends a subagent and its command", async ({ sandbox, cli, startScript }) => {
  await startScript("host");
  const w = await startCodex(sandbox, "w");
  const command = longCommand(sandbox);
  w.model.on("Delegate", call("spawn_agent", { message: "Subtask" }));
  w.model.on("agent_id", hold());
  w.model.on("Subtask", command.call);
  const asking = cli.start("ask", "w", "Delegate");
  await Promise.all([command.entered(), w.model.requests.find("agent_id")]);
  asking.signal("SIGINT");
  await command.ended();
  await w.prompt("Hello");
  expect(w.model.requests.items).toHaveLength(4);
});

test("a peer can compact it while it is idle, and it keeps its instructions", async ({
  sandbox,
  startScript,
}) => {
  const lead = await startScript("lead");
  const [w, other] = await Promise.all([startCodex(sandbox, "w"), startCodex(sandbox, "other")]);
  const compact = async () => {
    await other.shows("idle");
    const result = other.model.requests.next(({ role }) => role === "tool");
    await other.prompt("Compact", call("link_compact", { to: "w", instructions: "Keep the dates" }));
    return (await result).text;
  };
  const [reply, summary] = [hold(), hold()];
  await w.prompt("Work", reply);
  expect(await compact()).toContain("busy");
  reply.release();
  await w.shows("idle");

  w.model.script = ({ isSummary }) => (isSummary ? summary : undefined);
  const compacted = compact();
  await w.shows("compacting");
  await lead.send("w", "Meanwhile");
  summary.release("The summary");
  expect(await compacted).toContain('Compacted "w"');
  expect((await w.model.requests.find(({ isSummary }) => isSummary)).unanswered).toContain("Keep the dates");
  const after = await w.model.requests.find("Meanwhile");
  expect(after.unanswered).toContain("The summary");
  expect(after.system).toContain('You are "w"');
  // Two windows in one folder are two members.
  expect(other.model.requests.filter("Meanwhile")).toEqual([]);
  expect(other.peer?.session).not.toBe(w.peer?.session);
});

test("a command that asks its own member is refused", async ({ sandbox, startScript }) => {
  await startScript("host");
  const w = await startCodex(sandbox, "w");
  await w.prompt("Ask", shell(`${process.execPath} ${CLI} ask w Hello`));
  expect((await w.model.requests.find(({ role }) => role === "tool")).text).toMatch(/waiting for/);
});

test("mail that a hook blocks pauses the link, and is kept", async ({ sandbox, cli, startScript }) => {
  const lead = await startScript("lead");
  const block = join(sandbox.root, "block");
  const command = `if [ -s ${block} ]; then echo No >&2; exit 2; fi`;
  const hooks = { UserPromptSubmit: [{ hooks: [{ type: "command", command }] }] };
  writeFileSync(join(setUpCodex(sandbox), "hooks.json"), JSON.stringify({ hooks }));
  writeFileSync(block, "yes");
  const w = await startCodex(sandbox, "w", ["--dangerously-bypass-hook-trust"]);
  const answer = lead.ask("w", "Task");
  await w.screen.waitFor("Codex did not take a link message in");
  await w.shows("paused");
  writeFileSync(block, "");
  await cli.run(["resume", "w"]);
  expect(await answer).toMatchObject([{ outcome: "finished", text: "ok" }]);
});
