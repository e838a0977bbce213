// Claude Code and Codex as members, each beside a route that does nothing but start a turn.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import { createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { WebSocketServer } from "ws-npm";
import { Relay } from "../src/adapters/codex/relay.ts";
import { hasOnlyLoopback } from "../test/support/agent-programs.ts";
import { prepareClaude, startClaude } from "../test/support/claude.ts";
import { Codex, startCodex } from "../test/support/codex.ts";
import type { Sandbox } from "../test/support/sandbox.ts";
import { startScript } from "../test/support/team.ts";
import { until } from "../test/support/wait.ts";
import { compare, inSandbox, medians, type Row } from "./measure.ts";

/** Lets the last turn and its drawing end, so that each sample starts from rest. */
const REST_MS = 300;
const IDLE_MS = 10_000;
const ROUNDS = 30;
const TARGET = "at most 20 ms more";

/** Starts the program without the link, on the model `bare`, and returns what gives it a prompt. */
type StartBare = (sandbox: Sandbox) => Promise<(text: string) => unknown>;

export default async function agents(): Promise<Row[]> {
  if (!hasOnlyLoopback()) {
    console.error("Skipping agents: they run only off the network, by npm run bench:agents");
    return [];
  }
  return [
    ...(await inSandbox((sandbox) => measure(sandbox, "Claude Code", startClaude, startBareClaude))),
    ...(await inSandbox((sandbox) => measure(sandbox, "Codex", startCodex, startBareCodex))),
  ];
}

async function measure(
  sandbox: Sandbox,
  title: string,
  start: (sandbox: Sandbox, name: string) => Promise<unknown>,
  startBare: StartBare,
): Promise<Row[]> {
  const lead = await startScript(sandbox, "lead");
  await start(sandbox, "w");
  const prompt = await startBare(sandbox);
  await until(() => lead.roster().some(({ name, status }) => name === "w" && status === "idle"));
  const timeToRequest = (name: string, send: () => unknown) => async () => {
    await sleep(REST_MS);
    const request = sandbox.model.of(name).requests.next();
    const began = performance.now();
    await send();
    return (await request).arrivedAt - began;
  };
  const [message, task, route] = await medians(
    ROUNDS,
    timeToRequest("w", () => lead.send("w", "Hello")),
    timeToRequest("w", () => lead.ask("w", "Hello")),
    timeToRequest("bare", () => prompt("Hello")),
  );
  const large = "A report of some length. ".repeat(800);
  const [longMessage, longRoute] = await medians(
    9,
    timeToRequest("w", () => lead.send("w", large)),
    timeToRequest("bare", () => prompt(large)),
  );
  const { items } = sandbox.model.of("w").requests;
  const before = items.length;
  await sleep(IDLE_MS);
  const measured = String(items.length - before);
  return [
    compare(`${title}, from a message to the model request`, message, route, "the bare route", TARGET),
    compare(`${title}, the same for a task`, task, route, "the bare route", TARGET),
    compare(`${title}, the same for 20 KB`, longMessage, longRoute, "the bare route", TARGET),
    { work: `${title}, model calls in 10 s of idling`, measured, baseline: "", ratio: "", target: "0" },
  ];
}

/** A Claude Code whose mod submits whatever is written to a pipe. */
async function startBareClaude(sandbox: Sandbox): ReturnType<StartBare> {
  const path = join(sandbox.root, "bare.socket");
  const server = createServer().listen(path).unref();
  const connection = once(server, "connection");
  const relay = `require("net").connect(${JSON.stringify(path)}).pipe(process.stdout)`;
  const module = `export function register(on) {
    on("session.start", async ($, e, next) => {
      const { token } = await $.process.open({ argv: ${JSON.stringify([process.execPath, "-e", relay])} });
      void (async () => {
        for (let piece; (piece = await $.process.read({ token })).text; ) void $.prompt.submit({ text: piece.text });
      })();
      return next(e);
    });
  }`;
  writeFileSync(join(sandbox.dir("../bare/.claude-plugin"), "plugin.json"), '{"name":"bare"}');
  writeFileSync(join(sandbox.dir("../bare/hooks"), "hooks.json"), '{"modules":["./register.js"]}');
  writeFileSync(join(sandbox.dir("../bare/hooks"), "register.js"), module);
  const bare = await prepareClaude(sandbox, "bare");
  await bare.launch("claude --plugin-dir ../bare");
  const [pipe] = await connection;
  pipe.on("error", () => {});
  return (text) => pipe.write(text);
}

/** A Codex TUI with no member and none of the link's tools. */
async function startBareCodex(sandbox: Sandbox): ReturnType<StartBare> {
  const bare = await Codex.open(sandbox, "bare");
  const path = join(bare.tmpdir, "relay");
  const connection = once(
    new WebSocketServer({ server: createHttpServer().listen(path).unref() }),
    "connection",
  );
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
  const threadId = await started.promise;
  return (text) => relay.call("turn/start", { threadId, input: [{ type: "text", text }] }, () => {});
}
