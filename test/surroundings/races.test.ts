// Things that happen at once, which a slow extension beside ours makes certain.
import { expect } from "vitest";
import { test } from "../support/fixtures.ts";
import { lockStore } from "../support/link.ts";
import { call, hold } from "../support/model.ts";
import { Pi } from "../support/pi.ts";
import { footerShows, mailIn, PROBE, replyWhenReminded, slowIn } from "../support/team.ts";
import { until } from "../support/wait.ts";

test("mail waits until the other extensions have started", async ({ startScript, sandbox }) => {
  const lead = await startScript("lead");
  const { gate, w } = slowIn(sandbox, "session_start", "after ours");
  const pi = new Pi(sandbox, "w", w);
  await until(() => lead.roster().length === 2);
  await lead.send("w", "mail");
  await pi.footer.find("1 waiting");
  expect(pi.model.requests.items).toEqual([]);
  gate.release();
  await pi.model.requests.find("mail");
});

test("a prompt that mail overtakes joins the mail's run", async ({ startTeam, startScript, sandbox }) => {
  const { gate, ...options } = slowIn(sandbox, "input", "before ours");
  const { w } = await startTeam(options);
  const lead = await startScript("lead");
  const reply = hold();
  w.model.on("mail", reply);
  const prompt = w.prompt("Human words");
  await gate.entered();
  await lead.send("w", "mail");
  await w.model.requests.find("mail");
  gate.release();
  await prompt;
  reply.release();
  expect((await w.model.requests.find("Human words")).role).toBe("user");
});

test("mail during a slow /new is for the new session", async ({ startTeam, startScript, sandbox }) => {
  const { gate, ...options } = slowIn(sandbox, "session_shutdown", "before ours");
  const { w } = await startTeam(options);
  const lead = await startScript("lead");
  await w.run("Old talk");
  const switched = w.rpc("new_session");
  await gate.entered();
  await lead.send("w", "mail");
  await footerShows(w, "1 waiting");
  gate.release();
  await switched;
  expect((await w.model.requests.find("mail")).messages).toHaveLength(1);
});

test("a command in a session that is ending starts nothing", async ({ startTeam, startScript, sandbox }) => {
  const { gate, ...options } = slowIn(sandbox, "session_shutdown", "after ours");
  const { w } = await startTeam(options);
  const lead = await startScript("lead");
  const switched = w.rpc("new_session");
  await gate.entered();
  await w.prompt("/link-connect");
  expect(w.footer.last).toBe("");
  gate.release();
  await switched;
  await lead.send("w", "mail");
  await w.model.requests.find("mail");
});

test.for(["/new", "/reload"])(
  "%s twice at once leaves one terminal",
  async (command, { startTeam, startScript }) => {
    const { w } = await startTeam({ w: { args: PROBE } });
    const lead = await startScript("lead");
    const change = () => (command === "/new" ? w.rpc("new_session") : w.prompt("/probe-reload"));
    await Promise.allSettled([change(), change()]);
    await lead.send("w", "mail");
    await until(async () => mailIn(await w.entries()).length === 1);
    await until(
      () =>
        lead
          .roster()
          .map(({ name }) => name)
          .join() === "lead,w",
    );
  },
);

test("a batch on its way in outlasts a disconnect, once", async ({ startTeam, startScript, sandbox }) => {
  const { gate, ...options } = slowIn(sandbox, "before_agent_start", "after ours");
  const { w } = await startTeam(options);
  const lead = await startScript("lead");
  await lead.send("w", "mail");
  await gate.entered();
  const reconnected = Promise.all([w.prompt("/link-disconnect"), w.prompt("/link-connect")]);
  await w.state();
  gate.release();
  await reconnected;
  await lead.send("w", "next");
  await w.model.requests.find("next");
  expect(mailIn(await w.entries())).toEqual(["lead: mail", "lead: next"]);
});

test("an ask's final text is not the reply to a queued prompt", async ({ startTeam, startScript }) => {
  const { w } = await startTeam({ w: {} });
  const lead = await startScript("lead");
  const reply = hold();
  w.model.on("How many bugs?", reply);
  const answers = lead.ask("w", "How many bugs?");
  await w.model.requests.find("How many bugs?");
  await w.rpc("follow_up", { message: "Write a poem" });
  reply.release("Two.");
  expect(await answers).toEqual([{ from: "w", outcome: "finished", text: "Two." }]);
});

test("reconnecting during a retry does not fail the ask", async ({ startTeam, startScript }) => {
  const settings = { retry: { enabled: true, baseDelayMs: 1000 } };
  const { w } = await startTeam({ w: { settings, script: replyWhenReminded("lead", "The answer") } });
  const lead = await startScript("lead");
  w.model.on("Question", { status: 503 });
  const answers = lead.ask("w", "Question");
  await w.events.find(({ type }) => type === "auto_retry_start");
  await w.prompt("/link-disconnect");
  await w.prompt("/link-connect");
  expect(await answers).toEqual([{ from: "w", outcome: "answered", text: "The answer" }]);
});

test("an ask waits for a question that was unconfirmed at a reload", async ({
  startTeam,
  startScript,
  sandbox,
}) => {
  const { w } = await startTeam({ w: { args: PROBE } });
  const [lead, expert] = await Promise.all([startScript("lead"), startScript("expert")]);
  await w.run("Make the file");
  const reply = hold();
  w.model.on("Question", reply);
  w.model.script = replyWhenReminded("lead", "It is blue.");
  const answers = lead.ask("w", "Question");
  await w.model.requests.find("Question");
  const unlock = lockStore({ dir: sandbox.linkDir, port: sandbox.port });
  reply.release(call("link_ask", { to: ["expert"], message: "Which colour?" }));
  await w.toolResults.find("unconfirmed");
  await w.settled();
  await w.prompt("/probe-reload");
  unlock();
  await expert.send("w", "Blue", { replyTo: (await expert.receive()).ask });
  expect(await answers).toEqual([{ from: "w", outcome: "answered", text: "It is blue." }]);
  expect(w.model.requests.filter(/Blue|is still open/)[0].text).toContain("Blue");
});

test("a /compact that aborts a run and has nothing to do is no Esc", async ({ startTeam, startScript }) => {
  const { w } = await startTeam({ w: { settings: { compaction: {} } } });
  const lead = await startScript("lead");
  await w.prompt("Work", hold());
  await w.model.requests.find("Work");
  await lead.send("w", "mail");
  await footerShows(w, "1 waiting");
  await expect(w.rpc("compact")).rejects.toThrow("Nothing to compact");
  await w.model.requests.find("mail");
});
