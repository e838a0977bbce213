// Codex as a member, beside a relay that does nothing but start a turn.
import { once } from "node:events";
import { createServer } from "node:http";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { WebSocketServer } from "ws-npm";
import { Relay } from "../src/adapters/codex/relay.ts";
import { Codex, startCodex } from "../test/support/codex.ts";
import type { Sandbox } from "../test/support/sandbox.ts";
import { startScript } from "../test/support/team.ts";
import { compare, inSandbox, medians, type Row } from "./measure.ts";

/** Lets the last turn and its drawing end, so that each sample starts from rest. */
const REST_MS = 300;
const IDLE_MS = 10_000;
const ROUNDS = 30;

export default async function codex(): Promise<Row[]> {
  if (Object.keys(networkInterfaces()).join() !== "lo") {
    console.error("Skipped. Run: node scripts/with-agents.ts node bench/run.ts codex");
    return [];
  }
  return inSandbox(async (sandbox) => {
    const lead = await startScript(sandbox, "lead");
    const member = await startCodex(sandbox, "w");
    const { bare, startTurn } = await startBare(sandbox);

    const [message, task, route] = await medians(
      ROUNDS,
      () => timeToRequest(member, () => lead.send("w", "Hello")),
      () => timeToRequest(member, () => lead.ask("w", "Hello")),
      () => timeToRequest(bare, startTurn),
    );
    const before = member.model.requests.items.length;
    await sleep(IDLE_MS);
    const measured = String(member.model.requests.items.length - before);
    const [against, target] = ["a bare turn/start", "at most 20 ms more"];
    return [
      compare("Codex, from a message to the model request", message, route, against, target),
      compare("Codex, from a task to the model request", task, route, against, target),
      { work: "Codex, model calls in 10 s of idling", measured, baseline: "", ratio: "", target: "0" },
    ];
  });
}

async function timeToRequest({ model }: Codex, send: () => unknown): Promise<number> {
  await sleep(REST_MS);
  const request = model.requests.next();
  const began = performance.now();
  await send();
  return (await request).arrivedAt - began;
}

/** A Codex TUI with no member and none of the link's tools. */
async function startBare(sandbox: Sandbox): Promise<{ bare: Codex; startTurn(): void }> {
  const bare = await Codex.open(sandbox, "bare");
  const path = join(bare.tmpdir, "relay");
  const connection = once(new WebSocketServer({ server: createServer().listen(path).unref() }), "connection");
  await bare.screen.type(`codex --remote unix://${path}`);
  const [tui] = await connection;

  const started = Promise.withResolvers<string>();
  const command = {
    program: "codex",
    args: [],
    env: { ...sandbox.env, ...bare.model.env },
    cwd: sandbox.workDir,
  };
  const relay = new Relay(tui, command, {
    intercept: () => false,
    notified(_relay, method, { thread }) {
      if (method === "thread/started") started.resolve((thread as { id: string }).id);
    },
    closed: () => started.reject(new Error("The TUI has ended.")),
    failedToStart: started.reject,
    failed: started.reject,
  });
  const params = { threadId: await started.promise, input: [{ type: "text", text: "Hello" }] };
  return { bare, startTurn: () => relay.call("turn/start", params, () => {}) };
}
