import type { Config } from "../link/base/config.ts";
import type { Agent } from "../link/protocol/agents.ts";

/** What a team file may say of a member, in any program. */
export interface Settings {
  role?: string;
  model?: string;
  thinking?: string;
  /** Its only tools, beside the link's. */
  tools?: string[];
}

export interface Launch extends Settings {
  config: Config;
  name: string;
  /** This process is already there. */
  cwd: string;
  /** The user's own flags for the program. */
  args: string[];
}

/** An agent program other than Pi. A failure is a `LinkError` that names its cause and its cure. */
export interface Program {
  /** Says what is installed, or throws if that cannot be a member. */
  check(): Promise<string>;
  /** Runs its TUI on this terminal, as a member, until that ends. A setting that it lacks is refused. */
  launch(launch: Launch): Promise<void>;
}

/** By the name of each one's command. */
export const AGENTS: Record<Agent, { title: string; npm: string }> = {
  pi: { title: "Pi", npm: "@earendil-works/pi-coding-agent" },
  claude: { title: "Claude Code", npm: "@anthropic-ai/claude-code" },
  codex: { title: "Codex", npm: "@openai/codex" },
};

export type OtherAgent = Exclude<Agent, "pi">;
