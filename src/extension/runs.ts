import type { MessageEndEvent, SessionEntry } from "@earendil-works/pi-coding-agent";
import { getKeybindings } from "@earendil-works/pi-tui";
import type { RunEnd } from "../link/agent/adapter.ts";
import type { Usage } from "../link/protocol/values.ts";
import { BATCH_TYPE } from "./panel.ts";
import type { Scope } from "./scope.ts";

type Reply = Extract<MessageEndEvent["message"], { role: "assistant" }>;

interface RunEvents {
  /** The agent gave its final reply. Pi may go on with a follow-up, which to the link is another run. */
  replied(text: string): void;
  /** Pi has stopped. `end` is unset if the last run ended with a final reply. */
  settled(end: RunEnd | "aborted" | undefined): void;
}

/** Tells how each of the session's runs ends. */
export function watchRuns(scope: Scope, events: RunEvents): void {
  const { on, ctx } = scope;
  let reply: Reply | undefined;
  /** Esc during a retry's countdown or an automatic compaction ends the run too, but Pi calls neither an abort. */
  let escaped = false;
  let hasReplied = false;

  on("message_end", ({ message }) => {
    if (message.role !== "assistant") return;
    reply = message;
    escaped = false;
    hasReplied = false;
  });
  const checkForFinalReply = (): void => {
    if (reply?.stopReason !== "stop" || reply.content.some(({ type }) => type === "toolCall")) return;
    const text = reply.content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
    reply = undefined;
    hasReplied = true;
    events.replied(text.trim());
  };
  on("turn_start", checkForFinalReply);
  on("agent_end", checkForFinalReply);
  on("session_compact_failed", ({ reason, aborted }) => {
    escaped ||= aborted && reason !== "manual";
  });
  on("agent_settled", ({ aborted }) => {
    const end = aborted || escaped ? "aborted" : hasReplied ? undefined : endOf(reply);
    [reply, escaped, hasReplied] = [undefined, false, false];
    events.settled(end);
  });
  scope.own(
    ctx.ui.onTerminalInput((keys) => {
      escaped ||= reply?.stopReason === "error" && getKeybindings().matches(keys, "app.interrupt");
      return undefined;
    }),
  );
}

function endOf(reply: Reply | undefined): RunEnd {
  if (reply?.stopReason === "length") return { is: "cut_off" };
  if (reply?.stopReason === "error" || reply?.stopReason === "aborted") {
    return { is: "failed", reason: reply.errorMessage ?? "Its model gave an error." };
  }
  // A tool ended the run.
  return { is: "replied", text: "" };
}

/**
 * Whether the model has read a prompt, or another extension's message, in these entries of a run. Events would
 * miss what is added at a turn's end. What extensions add ahead of the first reply sets the scene, and is left out.
 */
export function hasReadOthers(entries: readonly SessionEntry[]): boolean {
  const isReply = (entry: SessionEntry): boolean =>
    entry.type === "message" && entry.message.role === "assistant";
  const first = entries.findIndex(isReply);
  return entries.slice(0, entries.findLastIndex(isReply) + 1).some((entry, index) => {
    if (entry.type === "custom_message") return entry.customType !== BATCH_TYPE && index > first;
    return entry.type === "message" && ["user", "bashExecution"].includes(entry.message.role);
  });
}

export function usageOf(entries: readonly SessionEntry[]): Usage {
  const total = { tokens: 0, cost: 0 };
  for (const entry of entries) {
    if (entry.type !== "message" || entry.message.role !== "assistant") continue;
    total.tokens += entry.message.usage.totalTokens || 0;
    total.cost += entry.message.usage.cost.total || 0;
  }
  return total;
}
