// The real Claude Code, Codex and OpenCode, which scripts/with-agents.ts installs and keeps off the network.
import { symlinkSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { join, resolve } from "node:path";
import type { Sandbox } from "./sandbox.ts";

export const AGENTS_FOLDER = resolve(import.meta.dirname, "../../.runtimes/agents");

export const hasOnlyLoopback = (): boolean => Object.keys(networkInterfaces()).join() === "lo";

/** Puts our own copy of a program first on the sandbox's PATH. */
export function provide(sandbox: Sandbox, program: "claude" | "codex" | "opencode"): void {
  if (!hasOnlyLoopback())
    throw new Error(`${program} may run only where there is nothing but loopback. Use npm run test:agents.`);
  try {
    symlinkSync(join(AGENTS_FOLDER, "node_modules/.bin", program), join(sandbox.root, "bin", program));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
}
