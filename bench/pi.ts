// What a user of real Pi feels, on a scripted model that answers at once.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { install } from "../test/support/copy.ts";
import { call, hold } from "../test/support/model.ts";
import { type Pi, type PiOptions, startPi } from "../test/support/pi.ts";
import type { Sandbox } from "../test/support/sandbox.ts";
import { footerShows, numbers, startTeam } from "../test/support/team.ts";
import { compare, inSandbox, medians, medianTimes, percentile, type Row, timed } from "./measure.ts";
import { flood, joinAs } from "./programs/link.ts";

/** Lets the last round's work end, so that each sample starts from rest. */
const REST_MS = 30;

export default async function pi(): Promise<Row[]> {
  const rows: Row[] = [];
  for (const measure of [handOff, modelCalls, requestSize, longSession, startUp, idleCpu, stutter]) {
    rows.push(...(await inSandbox(measure)));
  }
  return rows;
}

/** From `begin`'s returned moment to the model's request, in a Pi that was at rest. */
async function timeToRequest(pi: Pi, begin: () => Promise<number>): Promise<number> {
  await sleep(REST_MS);
  const request = pi.model.requests.next();
  const began = await begin();
  const { arrivedAt } = await request;
  await pi.settled();
  return arrivedAt - began;
}

const prompt = (pi: Pi) => () =>
  timeToRequest(pi, async () => {
    const began = performance.now();
    await pi.prompt("Hello");
    return began;
  });

async function handOff(sandbox: Sandbox): Promise<Row[]> {
  const { a, b } = await startTeam(sandbox, { a: {}, b: {} });
  const bare = await startPi(sandbox, "bare", { extension: false });
  const send =
    (from: Pi, to: Pi, tool = "link_send") =>
    async () => {
      const reply = hold();
      const before = from.model.requests.items.length;
      const asked = from.model.requests.next();
      await from.prompt("Send", reply);
      await asked;
      const ms = await timeToRequest(to, async () => {
        reply.release(call(tool, { to: tool === "link_ask" ? [to.name] : to.name, message: "Hello" }));
        return performance.now();
      });
      if (tool === "link_ask") await from.model.requests.find("[Link:", { from: before });
      await from.settled();
      return ms;
    };
  const [fromHub, toHub, askFromHub, askToHub, promptA, promptB, promptBare] = await medians(
    40,
    send(a, b),
    send(b, a),
    send(a, b, "link_ask"),
    send(b, a, "link_ask"),
    prompt(a),
    prompt(b),
    prompt(bare),
  );
  const what = "an RPC prompt to the receiver";
  return [
    compare("Hand-off, from the hub's terminal", fromHub, promptB, what, "at most 2x"),
    compare("Hand-off, to the hub's terminal", toHub, promptA, what, "at most 2x"),
    compare("Hand-off, to the hub's terminal", toHub, promptBare, "an RPC prompt to a bare Pi"),
    compare("Hand-off of a task, from the hub's terminal", askFromHub, promptB, what, "at most 2x"),
    compare("Hand-off of a task, to the hub's terminal", askToHub, promptA, what, "at most 2x"),
  ];
}

async function modelCalls(sandbox: Sandbox): Promise<Row[]> {
  const { a, b } = await startTeam(sandbox, { a: {}, b: {} });
  const callsUntil = async (text: string, before: number) => {
    await b.model.requests.find(text, { from: before });
    await b.settled();
    return b.model.requests.items.length - before;
  };
  await a.run(
    "Send",
    numbers(20).map((message) => call("link_send", { to: "b", message })),
  );
  const burst = await callsUntil("#19.", 0);

  const gate = sandbox.gate();
  await b.prompt("Work", call("bash", { command: gate.command }));
  await gate.entered();
  for (const message of numbers(8)) await a.call("link_send", { to: "b", message });
  await footerShows(b, "8 waiting");
  gate.release();
  // The prompt and the tool's result would cost two calls anyway.
  const extra = (await callsUntil("#7.", burst)) - 2;

  const calls = () => [a, b].flatMap(({ model }) => model.requests.items).length;
  const before = calls();
  await a.call("link_ask", { to: ["b"], message: "Well?" });
  await a.model.requests.find("you asked");
  await Promise.all([a.settled(), b.settled()]);
  // So would the prompt that asks, and the result of `link_ask`.
  const asking = calls() - before - 2;
  return [
    count("Model calls for an ask and its answer", asking, "2"),
    count("Model calls for 20 sends in one response", burst, "1"),
    count("Extra model calls for 8 messages during a tool", extra, "0"),
  ];
}

async function requestSize(sandbox: Sandbox): Promise<Row[]> {
  const [bare, off, on] = await Promise.all(
    [{ extension: false }, { link: false }, {}].map(async (options, index) => {
      const pi = await startPi(sandbox, `pi${index}`, options);
      await pi.run("Hello");
      const { body, system } = await pi.model.requests.find();
      return JSON.stringify(body.tools).length + system.length;
    }),
  );
  return [
    count("Characters added to a request, link on", on - bare, "at most 2,200"),
    count("Characters added to a request, link off", off - bare, "0"),
  ];
}

function count(work: string, measured: number, target: string): Row {
  return { work, measured: measured.toLocaleString("en"), baseline: "", ratio: "", target };
}

async function longSession(sandbox: Sandbox): Promise<Row[]> {
  const open = (name: string): PiOptions => ({ args: ["--session", writeLongSession(sandbox, name)] });
  const { b } = await startTeam(sandbox, { b: open("b") });
  const bare = await startPi(sandbox, "bare", { ...open("bare"), extension: false });
  const sender = await joinAs(sandbox, "a");
  const send = () =>
    timeToRequest(b, async () => {
      sender.send("b", "Hello");
      return performance.now();
    });
  const [ours, baseline] = await medians(9, send, prompt(bare));
  return [
    compare("Delivery into a session of 50,000 entries", ours, baseline, "an RPC prompt there", "at most 2x"),
  ];
}

/** A long history behind a compaction, as real sessions of that size are. */
function writeLongSession(sandbox: Sandbox, id: string): string {
  const timestamp = new Date().toISOString();
  const entry = (n: number, fields: object) => ({
    ...fields,
    id: `e${n}`,
    parentId: n ? `e${n - 1}` : null,
    timestamp,
  });
  const lines = [
    { type: "session", version: 3, id, timestamp, cwd: sandbox.workDir },
    ...Array.from({ length: 50_000 }, (_, n) =>
      n % 2
        ? entry(n, {
            type: "custom_message",
            customType: "link",
            content: "Mail",
            display: true,
            details: { ids: [`m${n}`] },
          })
        : entry(n, { type: "message", message: { role: "user", content: "Prompt", timestamp: 0 } }),
    ),
    entry(50_000, { type: "compaction", summary: "So far", firstKeptEntryId: "e49990", tokensBefore: 1 }),
  ];
  const path = join(sandbox.root, `${id}.jsonl`);
  writeFileSync(path, lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
  return path;
}

/** From the start of the process to its first RPC reply. */
async function startUp(sandbox: Sandbox): Promise<Row[]> {
  const empty = join(sandbox.root, "empty.ts");
  writeFileSync(empty, "export default function empty(): void {}\n");
  const start = (options: PiOptions) => async () => {
    const began = performance.now();
    const pi = await startPi(sandbox, "pi", options);
    const ms = performance.now() - began;
    await pi.quit();
    return ms;
  };
  const installed = ["-e", join(install(sandbox), "src/extension/index.ts")];
  const [bare, anyExtension, off, on, fromClone] = await medians(
    21,
    start({ extension: false }),
    start({ extension: false, args: ["-e", empty] }),
    start({ extension: false, args: installed }),
    start({ extension: false, link: true, args: installed }),
    start({}),
  );
  return [
    compare("Pi's start-up, link off", off, bare, "bare Pi"),
    compare("Pi's start-up, link off", off, anyExtension, "Pi with an empty extension"),
    compare("Pi's start-up, link on", on, bare, "bare Pi"),
    compare("Pi's start-up, link on, from a clone", fromClone, bare, "bare Pi"),
  ];
}

async function idleCpu(sandbox: Sandbox): Promise<Row[]> {
  const { hub } = await startTeam(sandbox, { hub: {}, a: {}, b: {} });
  const bare = await startPi(sandbox, "bare", { extension: false });
  const cpuMs = ({ child }: Pi) =>
    Number(readFileSync(`/proc/${child.process.pid}/schedstat`, "utf8").split(" ")[0]) / 1e6;
  // Node collects garbage for some seconds after it falls idle.
  await sleep(10_000);
  const before = [hub, bare].map(cpuMs);
  await sleep(10_000);
  const [ours, baseline] = [hub, bare].map((pi, index) => cpuMs(pi) - before[index]);
  return [{ ...compare("CPU of an idle hub's Pi in 10 s", ours, baseline, "bare Pi"), ratio: "" }];
}

/** A key press waits for the event loop just as an RPC command does. */
async function stutter(sandbox: Sandbox): Promise<Row[]> {
  const { hub } = await startTeam(sandbox, { hub: {} });
  const [sender, receiver] = await Promise.all([joinAs(sandbox, "a"), joinAs(sandbox, "b")]);
  const [atRest] = await medianTimes(200, () => hub.state());
  let flooding = true;
  const load = flood(sender, receiver, { text: "x".repeat(200), count: 100_000, inFlight: 1000 }).then(() => {
    flooding = false;
  });
  const samples: number[] = [];
  while (flooding) samples.push(await timed(() => hub.state()));
  await load;
  const worst = percentile(samples, 0.99);
  return [
    {
      ...compare("Input delay of a flooded hub's Pi, p99", worst, atRest, "at rest", "under 50 ms"),
      ratio: "",
    },
  ];
}
