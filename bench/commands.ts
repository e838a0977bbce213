// The commands as whole processes against an empty Node, and a round trip through the MCP server.
import { writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { LIMITS } from "../src/link/base/limits.ts";
import { CLI } from "../test/support/cli.ts";
import { install } from "../test/support/copy.ts";
import { hold } from "../test/support/model.ts";
import { startPi } from "../test/support/pi.ts";
import type { Sandbox } from "../test/support/sandbox.ts";
import { askIds, startScript, startTeam } from "../test/support/team.ts";
import { compare, inSandbox, medians, medianTimes, type Row, timed } from "./measure.ts";
import { flood, joinAs, startHub } from "./programs/link.ts";

const ROUNDS = 11;
const TARGET = "at most 3x";

interface Case {
  work: string;
  args: string[];
  input?: string;
  target?: string;
}

export default async function commands(): Promise<Row[]> {
  const rows: Row[] = [];
  for (const measure of [withoutHub, withHub, withHistory, withCrowd, controls, headless, mcp])
    rows.push(...(await inSandbox(measure)));
  return rows;
}

async function withoutHub(sandbox: Sandbox): Promise<Row[]> {
  await (await joinAs(sandbox, "builder")).close("leave");
  // A Pi that ends at once leaves the launcher's own time.
  const bin = sandbox.dir("bin");
  writeFileSync(join(bin, "pi"), "#!/bin/sh\necho 1.11.0\n", { mode: 0o755 });
  sandbox.env.PATH = bin + delimiter + sandbox.env.PATH;
  return time(sandbox, [
    { work: "send, with no hub", args: ["send", "builder", "Hello"], target: TARGET },
    { work: "launch, until Pi starts", args: ["builder"] },
    { work: "doctor, without Pi's own time", args: ["doctor"] },
  ]);
}

async function withHub(sandbox: Sandbox): Promise<Row[]> {
  await startHub(sandbox);
  await startEcho(sandbox);
  return time(sandbox, [
    { work: "status", args: ["status"], target: TARGET },
    { work: "send", args: ["send", "echo", "Hello"], target: TARGET },
    {
      work: "send, 256 KiB",
      args: ["send", "echo", "-"],
      input: "x".repeat(LIMITS.textBytes),
      target: TARGET,
    },
    { work: "ask, answered at once", args: ["ask", "echo", "Hello"] },
    { work: "wait, already online", args: ["wait", "echo"] },
  ]);
}

async function withHistory(sandbox: Sandbox): Promise<Row[]> {
  await startHub(sandbox);
  const text = "A report of some length. ".repeat(20);
  await flood(await joinAs(sandbox, "a"), await joinAs(sandbox, "b"), {
    text,
    count: 100_000,
    inFlight: 1000,
  });
  return time(sandbox, [
    { work: "log, of 100,000 messages", args: ["log"] },
    { work: "log NAME, who is in none of them", args: ["log", "nobody"] },
  ]);
}

async function withCrowd(sandbox: Sandbox): Promise<Row[]> {
  await startHub(sandbox);
  await Promise.all(Array.from({ length: 1000 }, (_, index) => joinAs(sandbox, `worker@team-${index % 50}`)));
  return time(sandbox, [{ work: "status, of 1,000 terminals", args: ["status"] }]);
}

/** Each sample gets a real Pi into the state that the command is for. */
async function controls(sandbox: Sandbox): Promise<Row[]> {
  const { w } = await startTeam(sandbox, { w: {} });
  const lead = await startScript(sandbox, "lead");
  const cli = (...args: string[]) => timed(run(sandbox, [CLI, ...args]));
  const busy = async () => {
    w.model.on("Ponder", hold());
    const request = w.model.requests.next("Ponder");
    lead.ask("w", "Ponder").catch(() => {});
    return askIds((await request).text).at(-1) as string;
  };
  const question = async () => (await w.call("link_ask", { to: ["user"], message: "Well?" })).details.id;
  const [empty, ...times] = await medians(
    ROUNDS,
    () => timed(run(sandbox, ["-e", "0"])),
    async () => cli("cancel", await busy()),
    () => busy().then(() => cli("stop", "w")),
    () => cli("resume", "w"),
    async () => cli("reply", await question(), "Yes").finally(() => w.settled()),
    () => cli("tasks"),
  );
  const works = ["cancel", "stop, until the run has ended", "resume", "reply", "tasks, with a few"];
  return works.map((work, index) => compare(work, times[index], empty, "node -e 0"));
}

async function headless(sandbox: Sandbox): Promise<Row[]> {
  const bin = join(install(sandbox), "bin/pi-link.js");
  const [ours, bare] = await medians(
    ROUNDS,
    async () => {
      const child = sandbox.spawn("node", [bin, "launch", "--headless", "w"]);
      const ms = await timed(() => child.stderr.find("Joined"));
      child.signal("SIGTERM");
      return child.exited.then(() => ms);
    },
    async () => {
      const starting = startPi(sandbox, "bare", { extension: false });
      return timed(() => starting).finally(async () => (await starting).quit());
    },
  );
  return [compare("launch --headless, until it has joined", ours, bare, "bare Pi in RPC mode")];
}

async function mcp(sandbox: Sandbox): Promise<Row[]> {
  await startHub(sandbox);
  await startEcho(sandbox);
  const direct = await startScript(sandbox, "direct");
  const client = new Client({ name: "bench", version: "1" });
  const server = { command: process.execPath, args: [CLI, "mcp", "--name", "mcp"] };
  await client.connect(new StdioClientTransport({ ...server, env: sandbox.env as Record<string, string> }));
  const [ours, baseline] = await medianTimes(
    200,
    async () => {
      await client.callTool({ name: "link_ask", arguments: { to: ["echo"], message: "Hello" } });
      await client.callTool({ name: "link_wait", arguments: {} });
    },
    () => direct.ask("echo", "Hello"),
  );
  await client.close();
  return [compare("MCP round trip: link_ask, then link_wait", ours, baseline, "the library's ask")];
}

async function startEcho(sandbox: Sandbox): Promise<void> {
  const echo = await startScript(sandbox, "echo");
  const serve = async () => {
    for (;;) {
      const { from, text, ask } = await echo.receive();
      if (ask) await echo.send(from, text, { replyTo: ask });
    }
  };
  // It ends by leaving.
  serve().catch(() => {});
}

function run(sandbox: Sandbox, args: string[], input?: string): () => Promise<void> {
  return async () => {
    const { code, stderr, stdout } = await sandbox.run("node", args, { input });
    if (code !== 0) throw new Error(`${args.join(" ")} failed: ${stderr || stdout}`);
  };
}

async function time(sandbox: Sandbox, cases: Case[]): Promise<Row[]> {
  const jobs = cases.map(({ args, input }) => run(sandbox, [CLI, ...args], input));
  const [empty, ...times] = await medianTimes(ROUNDS, run(sandbox, ["-e", "0"]), ...jobs);
  return cases.map(({ work, target }, index) => compare(work, times[index], empty, "node -e 0", target));
}
