// Claude Code as a member, beside a mod that does nothing but submit a prompt.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Claude, prepareClaude, startClaude } from "../test/support/claude.ts";
import type { Sandbox } from "../test/support/sandbox.ts";
import { startScript } from "../test/support/team.ts";
import { until } from "../test/support/wait.ts";
import { compare, inSandbox, medians, type Row } from "./measure.ts";

/** Lets the last turn and its drawing end, so that each sample starts from rest. */
const REST_MS = 300;
const IDLE_MS = 10_000;
const ROUNDS = 30;

export default async function claude(): Promise<Row[]> {
  if (Object.keys(networkInterfaces()).join() !== "lo") {
    console.error("Skipped. Run: node scripts/with-agents.ts node bench/run.ts claude");
    return [];
  }
  return inSandbox(async (sandbox) => {
    const lead = await startScript(sandbox, "lead");
    const member = await startClaude(sandbox, "w");
    const { bare, pipe } = await startBare(sandbox);
    await until(() => lead.roster().some(({ name, status }) => name === "w" && status === "idle"));

    const [message, task, route] = await medians(
      ROUNDS,
      () => timeToRequest(member, () => lead.send("w", "Hello")),
      () => timeToRequest(member, () => lead.ask("w", "Hello")),
      () => timeToRequest(bare, () => pipe.write("Hello")),
    );
    const before = member.model.requests.items.length;
    await sleep(IDLE_MS);
    const measured = String(member.model.requests.items.length - before);
    const [against, target] = ["a bare mod", "at most 20 ms more"];
    return [
      compare("Claude Code, from a message to the model request", message, route, against, target),
      compare("Claude Code, from a task to the model request", task, route, against, target),
      { work: "Claude Code, model calls in 10 s of idling", measured, baseline: "", ratio: "", target: "0" },
    ];
  });
}

async function timeToRequest({ model }: Claude, send: () => unknown): Promise<number> {
  await sleep(REST_MS);
  const request = model.requests.next();
  const began = performance.now();
  await send();
  return (await request).arrivedAt - began;
}

/** A Claude Code that submits whatever is written to `pipe`. */
async function startBare(sandbox: Sandbox): Promise<{ bare: Claude; pipe: Socket }> {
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
  return { bare, pipe: pipe.on("error", () => {}) };
}
