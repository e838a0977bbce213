/** The programs that can be full members, by the names of their commands. */
export const AGENT_NAMES = ["pi", "claude", "codex"] as const;
export type Agent = (typeof AGENT_NAMES)[number];
