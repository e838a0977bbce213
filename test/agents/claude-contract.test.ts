import { describe } from "vitest";
import { startClaude } from "../support/claude.ts";
import { HeldRuns, keepsTheContract, type Reader, readingOf } from "../support/contract.ts";
import { call } from "../support/model.ts";
import type { Sandbox } from "../support/sandbox.ts";
import { until } from "../support/wait.ts";

async function claude(sandbox: Sandbox): Promise<Reader> {
  const w = await startClaude(sandbox, "w");
  const { requests } = w.model;
  let isPaused = true;
  const runs = new HeldRuns(w.model);
  await w.prompt("/link-pause");
  await w.screen.waitFor("paused: by hand");
  const use = async (tool: string, args: object) => {
    const result = requests.next(({ messages }) => messages.some(({ role }) => role === "tool"));
    if (!runs.release(call(tool, args))) await w.prompt("Go", call(tool, args));
    return result;
  };
  return {
    async read() {
      runs.release();
      if (isPaused) await w.prompt("/link-resume");
      isPaused = false;
      const request = await runs.next();
      return readingOf(request.unanswered.slice(request.unanswered.indexOf("[Link:")));
    },
    send: (to, message, reply_to) => use("link_send", { to, message, reply_to }),
    ask: (to, message) => use("link_ask", { to, message }),
    async isTold(text) {
      await until(async () => !(await w.screen.capture()).includes("esc to interrupt"));
      await w.prompt("What is new?");
      return (await requests.find(text)).unanswered.includes(text);
    },
    quit: () => w.kill("SIGKILL"),
  };
}

// A quarter of a window of 200,000 tokens.
describe("Claude Code", () => keepsTheContract(claude, 150_000));
