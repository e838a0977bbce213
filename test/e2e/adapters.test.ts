import { describe } from "vitest";
import { keepsTheContract, type Reader, readingOf } from "../support/contract.ts";
import { connectMcp } from "../support/mcp.ts";
import { call, hold } from "../support/model.ts";
import { startPi } from "../support/pi.ts";
import type { Sandbox } from "../support/sandbox.ts";
import { startScript } from "../support/team.ts";
import { until } from "../support/wait.ts";

async function pi(sandbox: Sandbox): Promise<Reader> {
  const w = await startPi(sandbox, "w");
  const replies = new Map<object, ReturnType<typeof hold>>();
  let from = w.model.requests.items.length;
  let open: ReturnType<typeof hold> | undefined;
  await w.slash("/link-pause");
  // A session that has a file acknowledges at once.
  await w.run("Hello");
  w.model.script = (request) => {
    if (!request.unanswered.includes("[Link:")) return undefined;
    replies.set(request, hold());
    return replies.get(request);
  };
  const use = async (tool: string, args: object) => {
    const result = w.toolResults.next();
    if (open) open.release(call(tool, args));
    else await w.prompt("Go", call(tool, args));
    open = undefined;
    return result;
  };
  return {
    async read() {
      open?.release();
      await w.prompt("/link-resume");
      const request = await w.model.requests.find("[Link:", { from });
      from = w.model.requests.items.indexOf(request) + 1;
      await until(() => replies.has(request));
      open = replies.get(request);
      return readingOf(request.unanswered);
    },
    send: (to, message, reply_to) => use("link_send", { to, message, reply_to }),
    ask: (to, message) => use("link_ask", { to, message }),
    isTold(text) {
      open?.release(" ");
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
