import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { CLI } from "../support/cli.ts";
import { startCodex } from "../support/codex.ts";
import { HeldRuns, keepsTheContract, type Reader, readingOf } from "../support/contract.ts";
import { call } from "../support/model.ts";
import type { Sandbox } from "../support/sandbox.ts";
import { until } from "../support/wait.ts";

/** All that Codex has saved of its threads. */
function savedThreads({ home }: Sandbox): string {
  const folder = join(home, ".codex/sessions");
  const files = readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((file) =>
    file.endsWith(".jsonl"),
  );
  return files.map((file) => readFileSync(join(folder, file), "utf8")).join("");
}

async function codex(sandbox: Sandbox): Promise<Reader> {
  const model = sandbox.model.of("w");
  const runs = new HeldRuns(model);
  const w = await startCodex(sandbox, "w");
  const control = (action: string) => sandbox.run("node", [CLI, action, "w"]);
  // Mail waits for the first `read`, unless some has been waiting for this launch.
  let isPaused = model.requests.items.length === 0;
  if (isPaused) await control("stop");
  const use = async (tool: string, args: object) => {
    const result = model.requests.next(({ unanswered }) => unanswered.startsWith("Wall time"));
    if (!runs.release(call(tool, args))) await w.prompt("Go", call(tool, args));
    return result;
  };
  return {
    async read() {
      runs.release();
      if (isPaused) await control("resume");
      isPaused = false;
      const request = await runs.next();
      // A thread that resumes may end in an older batch that had no reply.
      return readingOf(request.text);
    },
    send: (to, message, reply_to) => use("link_send", { to, message, reply_to }),
    ask: (to, message) => use("link_ask", { to, message }),
    isTold: (text) => until(() => savedThreads(sandbox).includes(text)),
    quit: () => w.close(),
  };
}

keepsTheContract(codex, 96_000);
