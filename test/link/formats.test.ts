import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, vi } from "vitest";
import { systemClock } from "../../src/link/base/clock.ts";
import { Database, storePath } from "../../src/link/store/database.ts";
import { History } from "../../src/link/store/history.ts";
import { startAgent } from "../support/agent.ts";
import { read, type TestLink, test } from "../support/link.ts";

/** Puts a dump in the link's place, and sets the clock to just after its last message. */
function restore({ config }: TestLink, file: string): DatabaseSync {
  mkdirSync(config.dir, { recursive: true, mode: 0o700 });
  const db = new DatabaseSync(storePath(config));
  db.exec(`PRAGMA journal_mode = WAL; ${readFileSync(join(import.meta.dirname, "stores", file), "utf8")}`);
  const { at } = db.prepare("SELECT max(at) AS at FROM messages").get();
  vi.spyOn(systemClock, "now").mockReturnValue(at + 1000);
  return db;
}

function historyOf({ config }: TestLink) {
  const history = new History(config, { count: 100 });
  const entries = [...history.news()].map(({ entry }) => entry);
  history.close();
  return entries;
}

test("a store in format 1 keeps its history, mail and asks", async ({ link }) => {
  restore(link, "format-1.sql").close();
  const worker = await link.member("worker");
  const [message, question] = await read(worker, 2);
  expect([message.text, question.text]).toEqual(["Still waiting", "Still open?"]);
  await worker.send("lead", "Yes", { replyTo: question.ask }).routes;
  expect(await read(await link.member("lead"))).toMatchObject([
    { outcome: "answered", last: true, text: "Yes" },
  ]);
  expect(historyOf(link)[0]).toMatchObject({ text: "Read long ago", state: "delivered" });
});

test.for(["format-1-asks.sql", "format-2.sql", "format-3.sql"])(
  "the asks in %s go on from where they stood",
  async (file, { link }) => {
    restore(link, file).close();
    const before = historyOf(link);
    await link.hub();
    expect(historyOf(link)).toEqual(before);

    const lead = await link.member("lead");
    expect(await read(lead, 2)).toMatchObject([
      { text: "Between the answers" },
      { text: "Complete", last: true },
    ]);
    await startAgent(link, "begun", async ({ messages: [{ subject, text }] }, self) => {
      await self.send("lead", `Reminded of: ${text.split("\n").at(-1)}`, { replyTo: subject.ask }).routes;
      return "";
    });
    await startAgent(link, "unread", () => "Unread is ready");
    const answers = await read(lead);
    expect(answers.map(({ text }) => text).sort()).toEqual([
      "Quick is ready",
      "Reminded of: Ready to ship?",
      "Unread is ready",
    ]);
  },
);

test("a store is not upgraded while another connection has it open", async ({ link }) => {
  const old = restore(link, "format-1.sql");
  expect(() => new Database(storePath(link.config), "write")).toThrow(
    /needs an upgrade.*Close the terminals/,
  );
  expect(old.prepare("PRAGMA user_version").get()).toEqual({ user_version: 1 });
  old.close();
  await link.member("worker");
  expect(historyOf(link)).toHaveLength(3);
});
