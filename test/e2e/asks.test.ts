import { readFileSync, statSync } from "node:fs";
import { expect } from "vitest";
import { test } from "../support/fixtures.ts";
import { call, hold } from "../support/model.ts";
import type { Pi } from "../support/pi.ts";
import { askIds, footerShows, messagesIn, numbers, replyWhenReminded } from "../support/team.ts";

const ask = (to: string[], message: string, more = {}) => call("link_ask", { to, message, ...more });
const reply = (to: string, batch: string, message: string) =>
  askIds(batch).map((reply_to) => call("link_send", { to, reply_to, message }));
const wakeUps = (pi: Pi) => pi.model.requests.filter(({ text }) => text.startsWith("[Link:"));
/** `sender outcome` for each answer in a batch. */
const outcomes = (batch: string) =>
  [...batch.matchAll(/^From "(.*)" \(ask \w+: (\w+(?: late)?)/gm)]
    .map(([, from, outcome]) => `${from} ${outcome}`)
    .sort();

test("asking five workers wakes the asker once, with five outcomes", async ({ startTeam, startScript }) => {
  const retry = { retry: { enabled: true, baseDelayMs: 10 } };
  const { lead, replies, forgets, errs } = await startTeam({
    lead: {},
    replies: { settings: retry },
    forgets: {},
    errs: {},
  });
  const [away] = await Promise.all([startScript("away"), startScript("silent")]);
  await away.leave();
  // A 503 that Pi retries is no failure.
  replies.model.on("Review", { status: 503 });
  replies.model.script = ({ role, text }) =>
    role === "user" ? reply("lead", text, "Looks good") : undefined;
  forgets.model.on("Review", "I found two bugs.");
  errs.model.on("Review", { status: 400, text: "out of credit" });

  const to = ["replies", "forgets", "errs", "away", "silent"];
  const asked = await lead.call("link_ask", { to, message: "Review it", timeout_seconds: 5 });
  expect(asked.text).toMatch(
    /^Asked "replies", "forgets", "errs", "away", "silent" \(ask \w{8}\)\. "away" is offline\. End your turn/,
  );
  await footerShows(lead, /awaits silent$/);
  expect(await lead.slash("/link")).toMatch(/errs: error[\s\S]*silent: script\n {4}1 waiting · owes lead/);

  const { text } = await lead.model.requests.find("[Link: 5 message(s) received]");
  expect(outcomes(text)).toEqual([
    "away gone",
    "errs failed",
    "forgets finished",
    "replies answered",
    "silent timeout",
  ]);
  expect(text.split(`(ask ${asked.details.id}: `)).toHaveLength(6);
  expect(messagesIn(text)).toEqual(
    expect.arrayContaining([
      "replies: Looks good",
      "forgets: I found two bugs.",
      expect.stringMatching(/^errs: .*out of credit/),
    ]),
  );
  await lead.settled();
  expect(wakeUps(lead)).toHaveLength(1);
});

test("a worker that dies is gone, and one that is stopped or restarted has failed", async ({
  startTeam,
  startPi,
}) => {
  const thinking = { script: () => hold() };
  const { lead, dies, stopped, restarts } = await startTeam({
    lead: {},
    dies: thinking,
    stopped: thinking,
    restarts: {},
  });
  await restarts.run("Make the file");
  restarts.model.script = thinking.script;
  const session = await restarts.sessionFile();
  await lead.run("Ask", ask(["dies", "stopped", "restarts"], "Work"));
  await Promise.all([dies, stopped, restarts].map((pi) => pi.model.requests.find("Work")));
  await Promise.all([dies.child.kill(), stopped.escape(), restarts.child.kill()]);
  await startPi("restarts", { args: ["--session", session] });

  const { text } = await lead.model.requests.find("[Link:");
  expect(outcomes(text)).toEqual(["dies gone", "restarts failed", "stopped failed"]);
  expect(messagesIn(text)).toContain("restarts: It was restarted before it answered.");
});

test("answers that are larger than a batch arrive whole, together", async ({ startTeam, startScript }) => {
  const { lead } = await startTeam({ lead: {} });
  const workers = await Promise.all(["a", "b", "c"].map(startScript));
  await lead.run("Ask", ask(["a", "b", "c"], "Report"));
  for (const worker of workers) {
    await worker.send("lead", worker.name.repeat(30_000), { replyTo: (await worker.receive()).ask });
  }
  const { text } = await lead.model.requests.find("[Link:");
  expect(messagesIn(text)).toEqual(["a", "b", "c"].map((name) => `${name}: ${name.repeat(30_000)}`));
});

test("answers that would fill the asker's context go into a file", async ({ startTeam, startScript }) => {
  const { lead } = await startTeam({ lead: {} });
  const workers = await Promise.all(["a", "b", "c"].map(startScript));
  const report = (name: string) => `Start of ${name}\n${`${name} says more\n`.repeat(16_000)}End of ${name}`;
  await lead.run("Lead", call("link_ask", { to: ["a", "b", "c"], message: "Report" }));
  for (const worker of workers) {
    await worker.send("lead", report(worker.name), { replyTo: (await worker.receive()).ask });
  }
  const { text } = await lead.model.requests.find("[Link:");
  expect(text.length / 3).toBeLessThanOrEqual(128_000 / 4);
  const [, path] = /Read (\S+) before you answer/.exec(text);
  expect(statSync(path).mode & 0o777).toBe(0o600);
  for (const { name } of workers) {
    expect(text).toMatch(new RegExp(`From "${name}" .*\nStart of ${name}\n[^]*End of ${name}`));
    expect(readFileSync(path, "utf8").includes(report(name))).toBe(true);
  }
});

test("five asks at once run one at a time, and each gets its own answer", async ({
  startTeam,
  startScript,
}) => {
  const { worker } = await startTeam({ worker: {} });
  const lead = await startScript("lead");
  await worker.slash("/link-pause");
  const asks = numbers(5).map((text) => lead.ask("worker", text));
  await footerShows(worker, "5 waiting · owes lead");
  worker.model.script = ({ role, text }) => {
    const n = Number(/#(\d)\./.exec(text)?.[1]);
    if (role === "tool") return "This is no second answer.";
    return n % 2 ? `text ${n}` : reply("lead", text, `answer ${n}`);
  };
  await worker.slash("/link-resume");
  expect((await Promise.all(asks)).map(([{ outcome, text }]) => `${outcome}: ${text}`)).toEqual([
    "answered: answer 0",
    "finished: text 1",
    "answered: answer 2",
    "finished: text 3",
    "answered: answer 4",
  ]);
});

test("an ask that comes during a final reply gets a final text of its own", async ({
  startTeam,
  startScript,
}) => {
  const { worker } = await startTeam({ worker: {} });
  const lead = await startScript("lead");
  const first = hold();
  worker.model.on("First", first);
  worker.model.on("Second", "two");
  const one = lead.ask("worker", "First");
  await worker.model.requests.find("First");
  const two = lead.ask("worker", "Second");
  await footerShows(worker, "1 waiting");
  first.release("one");
  expect([(await one)[0].text, (await two)[0].text]).toEqual(["one", "two"]);
});

test("a wrong reply_to or recipient says what would be right", async ({ startTeam, startScript }) => {
  const { worker } = await startTeam({ worker: {} });
  const [lead] = await Promise.all([startScript("lead"), startScript("other")]);
  const whenReminded = replyWhenReminded("lead", "Done");
  worker.model.script = (request) =>
    request.messages.length === 1
      ? [
          call("link_send", { to: "lead", reply_to: "nope", message: "x" }),
          ...reply("other", request.text, "x"),
        ]
      : whenReminded(request);
  expect(await lead.ask("worker", "Work")).toEqual([{ from: "worker", outcome: "answered", text: "Done" }]);
  const [id] = askIds(worker.model.requests.items[0].text);
  const errors = worker.toolResults.filter(({ isError }) => isError);
  expect(errors.map(({ text }) => text).sort()).toEqual([
    `Ask ${id} came from "lead", not "other". Reply to "lead".`,
    expect.stringContaining(`You were not sent an ask nope. You have yet to answer ask ${id} from "lead".`),
  ]);
});

test("an answer after the timeout still comes, marked late", async ({ startTeam, startScript }) => {
  const { lead } = await startTeam({ lead: {} });
  const slow = await startScript("slow");
  const received = slow.receive();
  await lead.run("Ask", ask(["slow"], "Work", { timeout_seconds: 1 }));
  expect(outcomes((await lead.model.requests.find("[Link:")).text)).toEqual(["slow timeout"]);
  await slow.send("lead", "At last", { replyTo: (await received).ask });
  expect(outcomes((await lead.model.requests.find("At last")).text)).toEqual(["slow answered late"]);
});

test("a question back keeps the ask open, through a resume of both and a change of hub", async ({
  startTeam,
  startPi,
}) => {
  const first = await startTeam({ lead: {}, worker: {} });
  first.worker.model.on("Build it", ask(["lead"], "Which colour?"));
  await first.lead.slash("/link-pause");
  await first.lead.run("Ask", ask(["worker"], "Build it"));
  await footerShows(first.worker, "owes lead · awaits lead");
  await first.worker.model.requests.find("Asked");
  await first.worker.settled();
  const [leadFile, workerFile] = await Promise.all([first.lead.sessionFile(), first.worker.sessionFile()]);
  await Promise.all([first.lead.child.kill(), first.worker.child.kill()]);

  first.lead.model.on("Which colour?", "Blue");
  first.worker.model.on("Blue", "Built in blue");
  const [lead] = await Promise.all([
    startPi("lead", { args: ["--session", leadFile] }),
    startPi("worker", { args: ["--session", workerFile] }),
  ]);
  await lead.slash("/link-resume");
  const { text } = await lead.model.requests.find("Built in blue");
  expect(outcomes(text)).toEqual(["worker finished"]);
});

test("agents that ask each other at once all get their answers", async ({ startTeam }) => {
  const team = await startTeam({ a: {}, b: {}, c: {} });
  const agents = Object.values(team);
  const go = hold();
  const othersOf = (pi: Pi) => agents.filter((other) => other !== pi).map(({ name }) => name);
  for (const pi of agents) {
    // One that is still in its own run is shown the question early, and answers it there.
    pi.model.script = ({ unanswered }) => {
      const questions = [...unanswered.matchAll(/From "(\w)" \(asks you; reply_to: (\w+)/g)];
      const replies = questions.map(([, to, reply_to]) =>
        call("link_send", { to, reply_to, message: `${pi.name} to ${to}` }),
      );
      return replies.length > 0 ? replies : undefined;
    };
    await pi.prompt(
      "Ask",
      go.then(() => ask(othersOf(pi), "Your status?")),
    );
  }
  go.release();
  for (const pi of agents) {
    const { text } = await pi.model.requests.find(/\(ask \w+: /);
    expect(outcomes(text)).toEqual(othersOf(pi).map((name) => `${name} answered`));
    expect(messagesIn(text)).toEqual(
      expect.arrayContaining(othersOf(pi).map((name) => `${name}: ${name} to ${pi.name}`)),
    );
    await footerShows(pi, /3 online$/);
  }
});
