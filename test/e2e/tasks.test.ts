// Whose answer an asker gets, and how each task ends, in real Pi.
import { rmSync } from "node:fs";
import { expect } from "vitest";
import { test } from "../support/fixtures.ts";
import { call, hold, type ModelRequest } from "../support/model.ts";
import type { Pi } from "../support/pi.ts";
import { askIds, footerShows, numbers, PROBE, REMINDER, replyWhenReminded } from "../support/team.ts";
import { until } from "../support/wait.ts";

const ask = (to: string, message: string) => call("link_ask", { to: [to], message });
const work = call("read", { path: "missing" });
const replyTo = (to: string, { unanswered }: ModelRequest, message: string) =>
  call("link_send", { to, reply_to: askIds(unanswered)[0], message });

const sessionHas = (pi: Pi, text: string) =>
  until(async () => JSON.stringify(await pi.entries()).includes(text));

test("an ask and its answer cost the worker one model call, and the asker one", async ({ startTeam }) => {
  const { lead, w } = await startTeam({ lead: {}, w: { script: () => "42" } });
  const { details } = await lead.call("link_ask", { to: ["w"], message: "What is six times seven?" });
  expect((await lead.model.requests.find("[Link:")).text).toContain(
    `From "w" (ask ${details.id}: finished with this final text; you asked "What is six times seven?"):\n42`,
  );
  await sessionHas(w, "Your final text was its answer");
  await Promise.all([lead.settled(), w.settled()]);
  expect(lead.model.requests.filter("[Link:")).toHaveLength(1);
  expect(w.model.requests.items.map(({ text }) => text)).toEqual([
    expect.stringMatching(`This run is for ask ${details.id} from "lead".*Do not end your turn`),
  ]);
});

test("a worker that delegates for two askers gives each its own result", async ({
  startTeam,
  startScript,
}) => {
  const { w } = await startTeam({ w: {} });
  const [a, b, helper] = await Promise.all(["a", "b", "helper"].map(startScript));
  for (const fruit of ["apples", "pears"]) {
    w.model.on(`Price the ${fruit}`, ask("helper", `Count the ${fruit}`));
    w.model.on(`Counted the ${fruit}`, `The price of ${fruit}`);
  }
  const apples = a.ask("w", "Price the apples");
  const first = await helper.receive();
  const pears = b.ask("w", "Price the pears");
  const second = await helper.receive();

  await helper.send("w", "Counted the apples", { replyTo: first.ask });
  await w.model.requests.find("Counted the apples");
  await helper.send("w", "Counted the pears", { replyTo: second.ask });
  expect([await apples, await pears]).toEqual([
    [{ from: "w", outcome: "finished", text: "The price of apples" }],
    [{ from: "w", outcome: "finished", text: "The price of pears" }],
  ]);
});

test.for(["a human's prompt", "another extension's message"])(
  "the reply to %s during a task does not go to its asker",
  async (source, { startTeam, startScript }) => {
    const { w } = await startTeam({ w: { args: PROBE, REMINDER, replyWhenReminded } });
    const lead = await startScript("lead");
    const thinking = hold();
    w.model.on("Count the bugs", thinking);
    w.model.on("my salary", "Your salary is private.");
    w.model.script = replyWhenReminded("lead", "Three bugs");
    const answers = lead.ask("w", "Count the bugs");
    await w.model.requests.find("Count the bugs");
    if (source === "a human's prompt") await w.rpc("steer", { message: "What is my salary?" });
    else await w.prompt("/probe-say What is my salary?");
    thinking.release(work);
    expect(await answers).toEqual([{ from: "w", outcome: "answered", text: "Three bugs" }]);
    expect(w.model.requests.filter(REMINDER)[0].text).toContain("Count the bugs");
  },
);

test("a human's talk with a worker that waits is no part of its task", async ({ startTeam, startScript }) => {
  const { w } = await startTeam({ w: {} });
  const [lead, helper] = await Promise.all(["lead", "helper"].map(startScript));
  w.model.on("Count the bugs", ask("helper", "Look for bugs"));
  w.model.on("Found three", "Three bugs");
  const answers = lead.ask("w", "Count the bugs");
  const question = await helper.receive();
  await w.settled();

  const thinking = hold();
  await w.prompt("What is my salary?", thinking);
  await helper.send("w", "Found three", { replyTo: question.ask });
  await footerShows(w, "1 waiting");
  w.model.on("missing", "Your salary is private.");
  thinking.release(work);
  expect(await answers).toEqual([{ from: "w", outcome: "finished", text: "Three bugs" }]);
});

test("what another extension adds as a run starts does not mark its task", async ({
  startTeam,
  startScript,
}) => {
  const { w } = await startTeam({
    w: { args: PROBE, env: { PROBE_PREAMBLE: "Be brief." }, script: () => "42" },
  });
  expect(await (await startScript("lead")).ask("w", "Well?")).toMatchObject([
    { outcome: "finished", text: "42" },
  ]);
  expect(w.model.requests.last.text).toBe("Be brief.");
});

test.for([
  ["cut off at the token limit", { text: "The bugs are, first", cutOff: true }],
  ["empty", " "],
] as const)("a final text that is %s is no answer", async ([, reply], { startTeam, startScript }) => {
  const { w } = await startTeam({ w: { script: () => reply, settings: { compaction: { enabled: false } } } });
  expect(await (await startScript("lead")).ask("w", "List the bugs")).toMatchObject([
    { outcome: "failed", text: expect.stringContaining("two reminders") },
  ]);
  expect(w.model.requests.filter(REMINDER)).toHaveLength(2);
});

test.for([
  ["Esc", "its user may still have it answer"],
  ["a model error", "out of credit"],
])(
  "%s in a worker that has delegated fails its task, and sticks",
  async ([cause, reason], { startTeam, startScript }) => {
    const { w, helper } = await startTeam({ w: {}, helper: { script: () => hold() } });
    const lead = await startScript("lead");
    const thinking = hold();
    w.model.on("Build it", ask("helper", "Dig"));
    w.model.on("Asked", thinking);
    const answers = lead.ask("w", "Build it");
    const [digging] = await Promise.all([helper.model.requests.find("Dig"), w.model.requests.find("Asked")]);
    if (cause === "Esc") await w.escape();
    else thinking.release({ status: 400, text: "out of credit" });

    expect(await answers).toMatchObject([{ outcome: "failed", text: expect.stringContaining(reason) }]);
    expect(await digging.outcome).toBe("aborted");
    await Promise.all([sessionHas(w, ": cancelled;"), sessionHas(helper, "was cancelled")]);
    await helper.prompt("Answer anyway", replyTo("w", digging, "Dug anyway"));
    await sessionHas(w, "Dug anyway");
    expect(w.model.requests.items).toHaveLength(2);
    expect([w, helper].flatMap(({ footer }) => footer.filter("paused"))).toEqual([]);
  },
);

test("/new fails the tasks that the old session held, and keeps those that were queued", async ({
  startTeam,
  startScript,
}) => {
  const { w } = await startTeam({ w: {} });
  const [lead, helper] = await Promise.all(["lead", "helper"].map(startScript));
  w.model.on("Delegate", ask("helper", "Dig"));
  w.model.on("Ponder", hold());
  w.model.on("Add up", "42");
  const answers = Promise.all(["Delegate", "Ponder", "Add up"].map((text) => lead.ask("w", text)));
  await Promise.all([helper.receive(), w.model.requests.find("Ponder")]);
  await w.rpc("new_session");
  expect((await answers).map(([{ outcome }]) => outcome)).toEqual(["failed", "failed", "finished"]);
  expect(await helper.receive()).toMatchObject({
    kind: "notice",
    text: expect.stringContaining("cancelled"),
  });
});

test("after /tree has left a task behind, the model is reminded of it", async ({
  startTeam,
  startScript,
}) => {
  const { w } = await startTeam({ w: { args: PROBE } });
  const [lead, helper] = await Promise.all(["lead", "helper"].map(startScript));
  await w.run("Before");
  w.model.on("Count the bugs", ask("helper", "Look"));
  w.model.script = replyWhenReminded("lead", "Three bugs");
  const answers = lead.ask("w", "Count the bugs");
  const question = await helper.receive();
  await w.model.requests.find("Asked");
  await w.settled();
  await w.prompt(
    `/probe-tree ${(await w.entries()).find(({ message }) => message?.role === "assistant").id}`,
  );
  await helper.send("w", "Found three", { replyTo: question.ask });
  expect(await answers).toEqual([{ from: "w", outcome: "answered", text: "Three bugs" }]);
});

test("a /compact that cuts a task short leads to a reminder", async ({ startTeam, startScript }) => {
  const { w } = await startTeam({ w: {} });
  const lead = await startScript("lead");
  await w.run("One");
  w.model.on("Count the bugs", hold());
  w.model.script = replyWhenReminded("lead", "Three bugs");
  const answers = lead.ask("w", "Count the bugs");
  await w.model.requests.find("Count the bugs");
  await w.rpc("compact");
  expect(await answers).toEqual([{ from: "w", outcome: "answered", text: "Three bugs" }]);
});

test("a lead that polls can answer its worker's question without ending its run", async ({
  startTeam,
  startScript,
}) => {
  const { lead } = await startTeam({ lead: {} });
  const worker = await startScript("worker");
  let isDone = false;
  lead.model.script = (request) => {
    if (request.unanswered.includes("Which colour?")) return replyTo("worker", request, "Blue");
    isDone ||= request.unanswered.includes("Painted");
    return isDone ? "Done" : call("link_list");
  };
  await lead.prompt("Lead", ask("worker", "Paint it"));
  const task = await worker.receive();
  expect(await worker.ask("lead", "Which colour?")).toMatchObject([{ outcome: "answered", text: "Blue" }]);
  await worker.send("lead", "Painted", { replyTo: task.ask });
  await lead.model.requests.find("Painted");
  await lead.settled();
  expect(lead.events.filter(({ type }) => type === "agent_settled")).toHaveLength(1);
  expect(lead.model.requests.filter("Which colour?")).toHaveLength(1);
});

test("a worker is told of a timeout, goes on, and its result comes late", async ({
  startTeam,
  startScript,
}) => {
  const { w } = await startTeam({ w: { script: () => "At last" } });
  const lead = await startScript("lead");
  const thinking = hold();
  w.model.on("Slow work", thinking);
  expect(await lead.ask("w", "Slow work", { timeoutSeconds: 2 })).toMatchObject([{ outcome: "timeout" }]);
  await footerShows(w, "1 waiting");
  thinking.release(work);
  await w.model.requests.find("timed out");
  expect(await lead.receive()).toMatchObject({ kind: "answer", outcome: "finished", text: "At last" });
});

test("an ask that was withdrawn does not run when its suspended worker wakes", async ({
  startScript,
  startPi,
}) => {
  const lead = await startScript("lead");
  const w = await startPi("w");
  await w.footer.find("2 online");
  w.child.signal("SIGSTOP");
  const answers = lead.ask("w", "Drop the tables", { timeoutSeconds: 0.5 });
  // This much lies between the ask and its withdrawal, so that the worker cannot read both at once.
  for (const text of numbers(3)) await lead.send("w", text.padEnd(80_000));
  expect(await answers).toMatchObject([{ outcome: "timeout" }]);
  w.child.signal("SIGCONT");
  await w.model.requests.find("#2.");
  expect(w.model.requests.filter("Drop the tables")).toEqual([]);
});

test("an asker learns that the store was deleted under its ask", async ({
  sandbox,
  startTeam,
  startScript,
}) => {
  const first = await startTeam({ lead: {} });
  const worker = await startScript("worker");
  await first.lead.run("Lead", ask("worker", "Build it"));
  const session = await first.lead.sessionFile();
  await worker.leave();
  await first.lead.quit();
  rmSync(sandbox.linkDir, { recursive: true });

  const { lead } = await startTeam({ lead: { args: ["--session", session] } });
  expect((await lead.model.requests.find("[Link:")).text).toMatch(
    /From "worker" \(ask \w+: failed.*\n.*store/,
  );
  await lead.settled();
  await lead.quit();
  const again = await startTeam({ lead: { args: ["--session", session] } });
  await again.lead.run("Anything new?");
  expect(lead.model.requests.filter("[Link:")).toHaveLength(1);
});

test("a pause outlasts a restart, and keeps a compaction out", async ({ startTeam, startPi }) => {
  const { lead, w } = await startTeam({ lead: {}, w: {} });
  for (const prompt of ["One", "Two"]) await w.run(prompt);
  await w.slash("/link-pause");
  const session = await w.sessionFile();
  await w.child.kill();
  await footerShows(await startPi("w", { args: ["--session", session] }), "w · paused: by hand");
  expect((await lead.call("link_compact", { to: "w" })).text).toBe('Compact on "w" not done: paused');
});
