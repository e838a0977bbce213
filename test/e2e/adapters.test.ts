import { describe } from "vitest";
import { HeldRuns, keepsTheContract, type Reader, readingOf } from "../support/contract.ts";
import { connectMcp } from "../support/mcp.ts";
import { call } from "../support/model.ts";
import { startPi } from "../support/pi.ts";
import type { Sandbox } from "../support/sandbox.ts";
import { startScript } from "../support/team.ts";
import { until } from "../support/wait.ts";

async function pi(sandbox: Sandbox): Promise<Reader> {
  const w = await startPi(sandbox, "w");
  await w.slash("/link-pause");
  // A session that has a file acknowledges at once.
  await w.run("Hello");
  const runs = new HeldRuns(w.model);
  const use = async (tool: string, args: object) => {
    const result = w.toolResults.next();
    if (!runs.release(call(tool, args))) await w.prompt("Go", call(tool, args));
    return result;
  };
  return {
    async read() {
      runs.release();
      await w.prompt("/link-resume");
      const request = await runs.next();
      return readingOf(request.unanswered);
    },
    send: (to, message, reply_to) => use("link_send", { to, message, reply_to }),
    ask: (to, message) => use("link_ask", { to, message }),
    isTold(text) {
      runs.release(" ");
      return until(async () => JSON.stringify(await w.entries()).includes(text));
    },
    quit: () => w.child.kill(),
  };
}

async function mcp(sandbox: Sandbox): Promise<Reader> {
  const { client, use } = await connectMcp(sandbox, "w");
  await use("link_list");
  return {
    read: async () => readingOf((await use("link_wait")).replace(/\n.*call link_wait]$/, "")),
    send: (to, message, reply_to) => use("link_send", { to, message, reply_to }),
    ask: (to, message) => use("link_ask", { to, message }),
    isTold: (text) => until(async () => (await use("link_wait")).includes(text)),
    quit: () => client.close(),
  };
}

async function script(sandbox: Sandbox): Promise<Reader> {
  const link = await startScript(sandbox, "w");
  let answers: Promise<{ from: string; text: string }[]> | undefined;
  return {
    async read() {
      const all = (await answers) ?? [await link.receive()];
      answers = undefined;
      const messages = all.map(({ from, text }) => `${from}: ${text}`);
      return { messages, asks: all.flatMap(({ ask }) => ask ?? []), text: messages.join("\n") };
    },
    send: (to, message, replyTo) => link.send(to, message, { replyTo }),
    async ask(to, message) {
      answers = link.ask(to, message);
    },
    isTold: (text) => until(async () => (await link.receive()).text.includes(text)),
    quit: () => link.leave(),
  };
}

describe("Pi", () => keepsTheContract(pi, 96_000));
describe("MCP", () => keepsTheContract(mcp, 8192));
describe("join()", () => keepsTheContract(script, Number.POSITIVE_INFINITY));
