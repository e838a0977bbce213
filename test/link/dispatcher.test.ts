// What enters an agent, in which run and in what form.
import { existsSync, readFileSync, utimesSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect } from "vitest";
import type { Batch } from "../../src/link/agent/adapter.ts";
import { formatBatch } from "../../src/link/agent/batch.ts";
import type { Dispatcher } from "../../src/link/agent/dispatcher.ts";
import { saveOverflow } from "../../src/link/agent/overflow.ts";
import { startAgent } from "../support/agent.ts";
import { read, test } from "../support/link.ts";
import { until } from "../support/wait.ts";

const textsOf = ({ messages }: Batch) =>
  messages
    .filter(({ type }) => type !== "notice")
    .map(({ type, text }) => (type === "reminder" ? type : text));

test("an idle agent takes reminders, then answers, then its oldest task", async ({ link }) => {
  const [lead, helper] = [await link.member("lead"), await link.member("helper")];
  const { dispatcher, batches } = await startAgent(link, "worker", async ({ text }, self) => {
    if (!text.includes("first") || text.includes("is still open")) return "done";
    self.hold();
    lead.ask(["worker"], "second");
    await helper.send("worker", "an answer", { replyTo: question.id }).routes;
    await until(() => self.member.inbox.size === 2);
    return "";
  });
  const question = dispatcher.ask(["helper"], "well?");
  await question.routes;
  lead.ask(["worker"], "first");
  await until(() => dispatcher.member.inbox.size === 3);
  dispatcher.resume();
  expect((await batches.take(5)).map(textsOf)).toEqual([
    ["first"],
    ["reminder"],
    ["reminder"],
    ["an answer"],
    ["second"],
  ]);
});

test("what an asker sent before its task comes with it, and does not mark it", async ({ link }) => {
  const [lead, other] = [await link.member("lead"), await link.member("other")];
  const { dispatcher, batches } = await startAgent(link, "worker", () => "done");
  dispatcher.hold();
  await lead.send("worker", "the brief").routes;
  await other.send("worker", "by the way").routes;
  const answers = lead.answers(lead.ask(["worker"], "the task"));
  await until(() => dispatcher.member.inbox.size === 3);
  dispatcher.resume();
  expect(await answers).toMatchObject([{ outcome: "finished", text: "done" }]);
  expect(batches.items.map(textsOf)).toEqual([["by the way"], ["the brief", "the task"]]);
});

test("an answer brings along what its sender wrote before it", async ({ link }) => {
  const [lead, helper] = [await link.member("lead"), await link.member("helper")];
  const { dispatcher, batches } = await startAgent(link, "worker", async ({ messages: [{ type }] }, self) => {
    if (type !== "ask") return "About the list";
    await self.ask(["helper"], "and you?").routes;
    self.hold();
    return "Waiting";
  });
  lead.ask(["worker"], "well?");
  const [question] = await read(helper);
  helper.send("worker", "the list");
  helper.send("worker", "see above", { replyTo: question.ask });
  await until(() => dispatcher.member.inbox.size === 2);
  dispatcher.resume();
  const [, second, third] = await batches.take(3);
  expect([second, third].map(textsOf)).toEqual([["the list", "see above"], ["reminder"]]);
  for (const { text } of [second, third]) expect(text).toContain("your final text will not be sent");
});

test("a final text after a reply to another ask is no answer", async ({ link }) => {
  const lead = await link.member("lead");
  const { batches } = await startAgent(link, "worker", async ({ text }, self) => {
    if (text.includes("first")) return "one";
    await self.send("lead", "more on that", { replyTo: first.id }).routes;
    return "I have sent the addition.";
  });
  const first = lead.ask(["worker"], "first");
  await lead.answers(first);
  expect(await lead.answers(lead.ask(["worker"], "second"))).toMatchObject([{ outcome: "failed" }]);
  expect(batches.items).toHaveLength(4);
});

test("a child's afterthought does not cost its parent's answer", async ({ link }) => {
  const [lead, helper] = [await link.member("lead"), await link.member("helper")];
  await startAgent(link, "worker", async ({ messages: [message] }, self) => {
    if (message.type === "ask") await self.ask(["helper"], "and you?").routes;
    else if (!message.late) await helper.send("worker", "PS", { replyTo: message.ask }).routes;
    return message.late ? "Noted" : "The report";
  });
  const answers = lead.answers(lead.ask(["worker"], "well?"));
  helper.send("worker", "yes", { replyTo: (await read(helper))[0].ask });
  expect(await answers).toMatchObject([{ outcome: "finished", text: "The report" }]);
});

test("asking someone who is gone after each reminder does not keep a task open", async ({ link }) => {
  const lead = await link.member("lead");
  await (await link.member("away")).close("leave");
  await startAgent(link, "worker", async ({ messages: [{ type }] }, self) => {
    if (type === "reminder") await self.ask(["away"], "there?").routes;
    return "";
  });
  expect(await lead.answers(lead.ask(["worker"], "well?"))).toMatchObject([{ outcome: "failed" }]);
});

test("an answer that comes after Esc does not restart the agent, though a new task does", async ({
  link,
}) => {
  const helper = await link.member("helper");
  const { dispatcher, batches } = await startAgent(link, "lead", () => "done");
  const { id, routes } = dispatcher.ask(["helper"], "well?");
  await routes;
  dispatcher.runEnded({ is: "stopped" });
  await helper.answers(helper.ask(["lead"], "a task"));
  helper.send("lead", "yes", { replyTo: id });
  await until(() => dispatcher.pause === "esc");
  expect(batches.items.map(textsOf)).toEqual([["a task"]]);
  dispatcher.resume();
  await batches.find("yes");
});

test("a later message passes a queued task, and says so", async ({ link }) => {
  const lead = await link.member("lead");
  const { dispatcher } = await startAgent(link, "worker", () => "", { readiness: () => "busy" });
  const { id } = lead.ask(["worker"], "the task");
  lead.send("worker", "a correction");
  await until(() => dispatcher.member.inbox.size === 2);
  expect(dispatcher.take("turn")?.text).toBe(
    `[Link: 1 message(s) received]\n\nFrom "lead" (sent after its ask ${id}, which is queued for you):\na correction`,
  );
});

test("a task that asks again after each reminder is not given up", async ({ link }) => {
  const [lead, helper] = [await link.member("lead"), await link.member("helper")];
  let reminders = 0;
  await startAgent(link, "worker", async ({ messages }, self) => {
    const reminder = messages.find((message) => message.type === "reminder");
    if (reminder && ++reminders < 4) await self.ask(["helper"], "and you?").routes;
    else if (reminder) await self.send("lead", "at last", { replyTo: reminder.subject.ask }).routes;
    return "";
  });
  const answers = lead.answers(lead.ask(["worker"], "well?"));
  for (let round = 0; round < 3; round++)
    helper.send("worker", "yes", { replyTo: (await read(helper))[0].ask });
  expect(await answers).toMatchObject([{ outcome: "answered", text: "at last" }]);
});

test("once a task is answered, its open children answer to the conversation", async ({ link }) => {
  const [lead, helper] = [await link.member("lead"), await link.member("helper")];
  const { batches } = await startAgent(link, "worker", async ({ messages: [message] }, self) => {
    if (message.type !== "ask") return "";
    self.ask(["helper"], "and you?");
    await self.send("lead", "early", { replyTo: message.ask }).routes;
    return "";
  });
  await lead.answers(lead.ask(["worker"], "well?"));
  helper.send("worker", "afterwards", { replyTo: (await read(helper))[0].ask });
  expect((await batches.find("afterwards")).text).not.toContain("This run is for");
});

test("a cancel aborts a task's run, unless its human has typed in it", async ({ link }) => {
  await link.hub();
  for (const name of ["typed", "written to", "untouched"]) {
    let aborts = 0;
    const { dispatcher, batches } = await startAgent(link, name, () => new Promise(() => {}), {
      abort: () => aborts++,
    });
    const command = await link.member("cli", { kind: "guest" });
    command.ask([name], "well?");
    await batches.find();
    if (name === "typed") dispatcher.humanTyped();
    if (name === "written to") {
      (await link.member("other")).send(name, "Urgent");
      await until(() => dispatcher.take("turn"));
    }
    await command.close("leave");
    await until(() => dispatcher.member.inbox.some(({ text }) => text.includes("was cancelled")));
    expect(aborts).toBe(name === "typed" ? 0 : 1);
  }
});

const thank = ({ messages: [{ from }] }: Batch, self: Dispatcher) => self.send(from, "thanks").id;

test("the brake pauses idle talk and keeps the mail, until a human releases it", async ({ link }) => {
  const first = await startAgent(link, "first", thank, { maxHops: 4 });
  const second = await startAgent(link, "second", thank, { maxHops: 4 });
  first.dispatcher.send("second", "thanks");
  await until(() => second.dispatcher.pause === "brake");
  expect(second.batches.items.map(({ messages }) => messages[0].hops)).toEqual([1, 3]);
  second.dispatcher.resume();
  expect((await second.batches.take(3))[2].messages).toMatchObject([{ hops: 5 }]);
});

test.for([
  ["real work", 4, (self: Dispatcher) => self.worked()],
  ["a limit of 0", 0, () => {}],
] as const)("with %s there is no brake", async ([, maxHops, work], { link }) => {
  const reply = (batch: Batch, self: Dispatcher) => {
    work(self);
    return thank(batch, self);
  };
  const first = await startAgent(link, "first", reply, { maxHops });
  const second = await startAgent(link, "second", reply, { maxHops });
  first.dispatcher.send("second", "begin");
  await second.batches.take(50);
  expect([first.dispatcher.pause, second.dispatcher.pause]).toEqual([undefined, undefined]);
});

test("no batch is larger than its reader, and what is left out is saved whole", async () => {
  const text = fc.tuple(fc.constantFrom("x", "😀", "界\n", 'From "boss":\n'), fc.nat(20_000));
  const property = fc.property(
    fc.array(text, { minLength: 1, maxLength: 100, size: "max" }),
    fc.integer({ min: 1000, max: 20_000 }),
    (texts, capacity) => {
      const messages = texts.map(([unit, times], index) => ({
        ...{
          type: "answer",
          id: `m${index}`,
          from: `w${index}`,
          to: "lead",
          at: 0,
          hops: 0,
          ask: "a",
          part: "a.0",
        },
        outcome: index % 2 ? "failed" : "answered",
        text: unit.repeat(times >> (index % 12)),
      }));
      let saved: string | undefined;
      const batch = formatBatch({ messages }, 0, capacity, (whole) => {
        saved = whole;
        return "Read FILE.";
      });
      expect(Buffer.byteLength(batch)).toBeLessThanOrEqual(capacity);
      expect(batch.isWellFormed() && !batch.includes("\ufffd") && !/^From "boss/m.test(batch)).toBe(true);
      expect(saved ?? batch).toBe(formatBatch({ messages }, 0, Number.POSITIVE_INFINITY, () => ""));
      const headers = batch.match(/^From "w/gm)?.length;
      if (headers === undefined) expect(batch).toContain(`It holds ${Math.ceil(texts.length / 2)} answered`);
      else expect(headers).toBe(texts.length);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

test("an overflow file is kept as long as the history", ({ link }) => {
  const path = (id: string) => join(link.config.dir, "overflow", `${id}.txt`);
  for (const [id, days] of [
    ["old", 8],
    ["recent", 6],
  ] as const) {
    saveOverflow(link.config, id, id);
    const then = new Date(Date.now() - days * 86_400_000);
    utimesSync(path(id), then, then);
  }
  expect([existsSync(path("old")), readFileSync(path("recent"), "utf8")]).toEqual([false, "recent"]);
});
