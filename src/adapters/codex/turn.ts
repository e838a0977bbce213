import type { Activity } from "../../link/agent/presence.ts";
import { AgentMessage, type Item, read } from "./protocol.ts";

/** The items whose results go to a further model call, by the name that a status gives each. */
const TOOLS: Record<string, string> = {
  commandExecution: "shell",
  fileChange: "apply_patch",
  imageView: "view_image",
  sleep: "sleep",
  mcpToolCall: "mcp",
  dynamicToolCall: "tool",
  collabAgentToolCall: "agents",
};

/** A command that the person runs with `!` is followed by no model call. */
export function isTool({ type, source }: Item): boolean {
  return Object.hasOwn(TOOLS, type) && source !== "userShell";
}

/** What has happened so far in one of Codex's turns, which is a run to the link. */
export class Turn {
  readonly id: string;
  /** The ids of all its items. */
  readonly items = new Set<string>();
  /** The threads of the subagents that it has dealt with. */
  readonly agents = new Set<string>();
  tokens = 0;
  /** A review does not, which shows only when it refuses some. */
  takesInput = true;
  /** Whether anything but a compaction has been completed in it. */
  hasContent = false;
  /** What the model said last, unless something has followed. */
  reply: string | undefined;
  /** By item id, in the order in which they started. */
  private readonly tools = new Map<string, string>();
  private isCompacting = false;

  constructor(id: string) {
    this.id = id;
  }

  get doing(): Activity["doing"] {
    const [tool] = this.tools.values();
    if (this.isCompacting) return "compacting";
    return tool === undefined ? "thinking" : `tool:${tool}`;
  }

  get isInTool(): boolean {
    return this.tools.size > 0;
  }

  started(item: Item): void {
    this.items.add(item.id);
    if (item.type === "contextCompaction") this.isCompacting = true;
    if (!isTool(item)) return;
    this.tools.set(item.id, String(item.tool ?? TOOLS[item.type]));
    this.reply = undefined;
  }

  completed(item: Item): void {
    this.tools.delete(item.id);
    for (const id of [item.receiverThreadIds, item.agentThreadId].flat())
      if (typeof id === "string") this.agents.add(id);
    if (item.type === "contextCompaction") this.isCompacting = false;
    else this.hasContent = true;
    if (item.type === "userMessage") this.reply = undefined;
    if (item.type !== "agentMessage") return;
    const { text, phase } = read(AgentMessage, item, "an agentMessage");
    // Not every model gives a phase.
    this.reply = !phase || phase === "final_answer" ? text.trim() : undefined;
  }

  /** A model call and its tools are over. Returns whether another is likely to follow. */
  stepEnded(tokens: number): boolean {
    this.tokens += tokens;
    // A command that is still running has gone into the background.
    this.tools.clear();
    return this.reply === undefined && !this.isCompacting;
  }
}
