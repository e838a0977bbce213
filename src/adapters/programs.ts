import type { OtherAgent, Program } from "./program.ts";

/** Each loads only when it is needed. */
export const PROGRAMS: Record<OtherAgent, () => Promise<Program>> = {
  claude: async () => (await import("./claude/program.ts")).claude,
  codex: async () => (await import("./codex/program.ts")).codex,
};
