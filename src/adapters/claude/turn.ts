import type { RunEnd } from "../../link/agent/adapter.ts";
import type { Usage } from "../../link/protocol/values.ts";
import type { EventOf } from "./protocol.ts";

/** A turn of the main conversation, which to the link is a run. Claude Code's own word on its end is not enough. */
export class Turn {
  readonly id: string;
  /** The running tools by their calls, in the order in which they started. */
  readonly tools = new Map<string, string>();
  /** The shell commands and subagents that it has left running. */
  readonly background: string[] = [];
  error: string | undefined;
  private readonly aborter = new AbortController();
  private readonly costBefore: number;
  private stopReason: string | null = null;
  private isCutOff = false;
  private hasShownDialog = false;

  constructor(id: string, costBefore = 0) {
    this.id = id;
    this.costBefore = costBefore;
  }

  /** Fires once Esc or the link has decided how it ends. */
  get signal(): AbortSignal {
    return this.aborter.signal;
  }

  abort(end: RunEnd): void {
    this.aborter.abort(end);
  }

  requested(): void {
    this.hasShownDialog = false;
  }

  showedDialog(): void {
    this.hasShownDialog = true;
  }

  /** Claude Code has the model go on after the token limit, and then gives only the last part as the answer. */
  responded(stopReason: string | null): void {
    this.stopReason = stopReason;
    if (stopReason === "max_tokens") this.isCutOff = true;
    if (stopReason === "tool_use") this.isCutOff = false;
  }

  endOf({ reason, answer }: EventOf<"turn_end">): RunEnd {
    if (reason === "aborted") return this.signal.reason ?? { is: "interrupted" };
    if (reason !== "answer")
      return { is: "failed", reason: this.error ?? `Its model ended with: ${reason}.` };
    // A denied permission ends the turn as an answer, with the text that came before the tool call.
    if (this.stopReason === "tool_use")
      return this.hasShownDialog ? { is: "stopped" } : { is: "replied", text: "" };
    return this.isCutOff ? { is: "cut_off" } : { is: "replied", text: answer.trim() };
  }

  usageOf({ usage }: EventOf<"turn_end">, costNow = 0): Usage {
    const cached = usage ? usage.cache_read_input_tokens + usage.cache_creation_input_tokens : 0;
    const tokens = usage ? usage.input_tokens + usage.output_tokens + cached : 0;
    return { tokens, cost: costNow - this.costBefore };
  }
}
