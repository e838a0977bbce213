import { existsSync } from "node:fs";
import { expect } from "vitest";
import { test as base } from "../cli/fixtures.ts";
import { type ClaudeOptions, startClaude } from "../support/claude.ts";
import { call } from "../support/model.ts";
import type { Sandbox } from "../support/sandbox.ts";
import { startScript } from "../support/team.ts";
import { until } from "../support/wait.ts";

export const bash = (command: string) => call("Bash", { command });

export const isRunning = (pid: number) => existsSync(`/proc/${pid}`);

/** A script `lead`, and a Claude Code `w` that is on the link. */
async function startPair(sandbox: Sandbox, options?: ClaudeOptions) {
  const lead = await startScript(sandbox, "lead");
  const w = await startClaude(sandbox, "w", options);
  /** Waits until the roster's entry for `name` has these fields, and returns it. */
  const shows = (fields: object, name = "w") =>
    until(() => {
      const entry = lead.roster().find((each) => each.name === name);
      expect(entry, JSON.stringify(entry)).toMatchObject(fields);
      return entry;
    });
  await shows({ status: "idle" });
  return { lead, w, shows };
}

export const test = base.extend<{ startPair: (options?: ClaudeOptions) => ReturnType<typeof startPair> }>({
  startPair: ({ sandbox }, use) => use(startPair.bind(null, sandbox)),
});
