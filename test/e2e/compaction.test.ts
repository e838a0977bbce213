import { expect } from "vitest";
import { test } from "../support/fixtures.ts";
import { call, hold } from "../support/model.ts";
import type { Pi } from "../support/pi.ts";
import { footerShows, mailIn, PROBE } from "../support/team.ts";
import { until } from "../support/wait.ts";

/** Gives a terminal something to compact, and keeps its summaries open until they are released. */
async function prepare(pi: Pi) {
  await pi.run("One");
  await pi.run("Two");
  const summary = hold();
  pi.model.script = ({ isSummary }) => (isSummary ? summary : undefined);
  return { release: summary.release, started: () => pi.model.requests.find(({ isSummary }) => isSummary) };
}
const compactions = async (pi: Pi) => (await pi.entries()).filter(({ type }) => type === "compaction");

test("link_compact reports each outcome", async ({ startTeam, startScript }) => {
  const { lead, worker } = await startTeam({ lead: {}, worker: {} });
  await startScript("script");
  const compact = async (to: string, instructions?: string) =>
    lead.call("link_compact", { to, instructions });

  expect(await compact("lead")).toMatchObject({
    text: "Cannot compact yourself.",
    details: { error: "self_target" },
  });
  expect((await compact("nobody")).details.error).toBe("not_found");
  expect((await compact("script")).text).toBe('Compact on "script" not done: unsupported');
  expect((await compact("worker")).text).toBe(
    'Compact on "worker" not done: Nothing to compact (session too small)',
  );

  const reply = hold();
  await worker.prompt("Think", reply);
  const thinking = await worker.model.requests.find("Think");
  expect(await compact("worker")).toMatchObject({
    text: 'Compact on "worker" not done: busy',
    details: { error: "busy" },
  });
  reply.release();
  expect(await thinking.outcome).toBe("replied");
  await worker.settled();
  await worker.run("More");

  expect(await compact("worker", "Keep the plan")).toMatchObject({
    text: 'Compacted "worker"',
    isError: false,
  });
  expect(worker.model.requests.filter("Keep the plan").length).toBeGreaterThan(0);
  expect((await compact("worker")).text).toBe('Compact on "worker" not done: Already compacted');

  await worker.quit();
  expect((await compact("worker")).details.error).toBe("not_found");
});

test("a request that a change of hub repeats compacts once", async ({ startTeam }) => {
  const { host, lead, worker } = await startTeam({ host: {}, lead: {}, worker: {} });
  const summary = await prepare(worker);
  const result = lead.call("link_compact", { to: "worker" });
  await summary.started();
  const rejoined = worker.footer.next("2 online");
  await host.child.kill();
  await rejoined;
  summary.release();
  expect((await result).text).toBe('Compacted "worker"');
  expect(await compactions(worker)).toHaveLength(1);
});

test("aborting the caller ends its wait, and not the compaction", async ({ startTeam }) => {
  const { lead, worker } = await startTeam({ lead: {}, worker: {} });
  const summary = await prepare(worker);
  await lead.prompt("Compact", call("link_compact", { to: "worker" }));
  await summary.started();
  await lead.escape();
  expect(lead.toolResults.last.details.error).toBe("aborted");
  summary.release();
  await until(async () => (await compactions(worker)).length === 1);
  await footerShows(lead, /online$/);
  expect(mailIn(await lead.entries())).toEqual([]);
});

const manually = (pi: Pi) => void pi.rpc("compact").catch(() => {});
const byTree = async (pi: Pi) => {
  const { id } = (await pi.entries()).find(({ message }) => message?.role === "assistant");
  void pi.prompt(`/probe-tree ${id}`);
};
const succeed = (_pi: Pi, release) => release("A summary");
const fail = (_pi: Pi, release) => release({ status: 400 });
const cancel = (pi: Pi) => pi.escape();

test.for([
  ["a compaction", manually, succeed],
  ["a compaction that fails", manually, fail],
  ["a compaction that is cancelled", manually, cancel],
  ["a branch summary", byTree, succeed],
  ["a branch summary that fails", byTree, fail],
  ["a branch summary that is cancelled", byTree, cancel],
] as const)(
  "mail waits for %s, then reaches the live branch",
  async ([, begin, end], { startTeam, startScript }) => {
    const { worker } = await startTeam({ worker: { args: PROBE } });
    const lead = await startScript("lead");
    const summary = await prepare(worker);
    await begin(worker);
    await summary.started();
    await until(() => lead.roster().at(-1).status === "compacting");
    expect(await lead.send("worker", "held")).toMatchObject({ state: "queued", cause: "compacting" });
    await footerShows(worker, "1 waiting");
    expect(worker.model.requests.filter("held")).toEqual([]);

    await end(worker, summary.release);
    await worker.model.requests.find("held");
    await worker.settled();
    await worker.run("What now?");
    expect(worker.model.requests.last.messages.filter(({ text }) => text.includes("held"))).toHaveLength(1);
    expect(mailIn(await worker.entries())).toEqual(["lead: held"]);
  },
);

test("mail during an automatic compaction follows it", async ({ startTeam, startScript }) => {
  const { worker } = await startTeam({ worker: {} });
  const lead = await startScript("lead");
  const summary = await prepare(worker);
  await worker.prompt("Fill the context", { text: "Full", promptTokens: 120_000 });
  await summary.started();
  await lead.send("worker", "held");
  await footerShows(worker, "1 waiting");
  summary.release();
  await worker.model.requests.find("held");
  const types = (await worker.entries()).map(({ type }) => type);
  expect(types.filter((type) => type === "compaction" || type === "custom_message")).toEqual([
    "compaction",
    "custom_message",
  ]);
});

test("/compact during a run is no reason to pause", async ({ startTeam, startScript }) => {
  const { worker } = await startTeam({ worker: {} });
  const lead = await startScript("lead");
  const summary = await prepare(worker);
  await worker.prompt("Think", hold());
  await worker.model.requests.find("Think");
  await lead.send("worker", "held");
  await footerShows(worker, "1 waiting");
  manually(worker);
  await summary.started();
  summary.release();
  await worker.model.requests.find("held");
  expect(worker.footer.filter("paused")).toEqual([]);
});
