import { randomUUID } from "node:crypto";
import type { Pause } from "../../link/agent/pauses.ts";
import { printable } from "../../link/base/text.ts";
import type { Terminal } from "../terminal.ts";
import type { Prompt, Request } from "./protocol.ts";
import type { Thread } from "./thread.ts";

/** Adds lines to the TUI's transcript, as a hook's message: a `warning` would stay hidden behind a key. */
export function show({ id: threadId, relay }: Thread, text: string): void {
  const run = {
    id: randomUUID(),
    eventName: "userPromptSubmit",
    handlerType: "command",
    executionMode: "sync",
    scope: "thread",
    sourcePath: "/pi-link",
    source: "unknown",
    displayOrder: 0,
    status: "completed",
    startedAt: Math.floor(Date.now() / 1000),
    entries: [{ kind: "warning", text: printable(text) }],
  };
  relay.tell({ method: "hook/completed", params: { threadId, run } });
}

/** Ends the TUI's wait for a prompt that the app-server will never get. */
export function absorb(
  { id: threadId, relay, turn: running }: Thread,
  request: Request,
  prompt: Prompt,
): void {
  const turn = { id: running?.id ?? randomUUID(), items: [], itemsView: "notLoaded", status: "inProgress" };
  const item = {
    type: "userMessage",
    id: randomUUID(),
    clientId: prompt.clientUserMessageId,
    content: prompt.input,
  };
  const notify = (method: string, params: object): void =>
    relay.tell({ method, params: { threadId, ...params } });
  relay.tell({ id: request.id, result: request.method === "turn/steer" ? { turnId: turn.id } : { turn } });
  if (!running) notify("turn/started", { turn });
  notify("item/completed", { turnId: turn.id, item, completedAtMs: Date.now() });
  if (!running) notify("turn/completed", { turn: { ...turn, status: "completed" } });
}

/** Tells the person of a pause and of the agent's question, once each. */
export class Notices {
  private readonly terminal: Terminal;
  private thread: Thread | undefined;
  private pause: Pause | undefined;
  private ask: string | undefined;

  constructor(terminal: Terminal) {
    this.terminal = terminal;
  }

  /** A prompt can answer only a question that the person has been shown. */
  get isAsking(): boolean {
    return this.ask !== undefined;
  }

  refresh(thread: Thread): void {
    const { dispatcher, member, question } = this.terminal;
    // Each thread has a transcript of its own.
    if (thread !== this.thread) [this.thread, this.pause] = [thread, undefined];
    if (dispatcher.pause !== this.pause) show(thread, describePause(dispatcher.pause, member.name));
    if (question && question.ask !== this.ask)
      show(thread, `Your agent asks (ask ${question.ask}):\n${question.text}\nYour next prompt answers it.`);
    [this.pause, this.ask] = [dispatcher.pause, question?.ask];
  }
}

function describePause(pause: Pause | undefined, name: string): string {
  const command = `\`pi-link resume ${name}\``;
  switch (pause) {
    case "hand":
      return `Link paused. Messages wait until ${command}.`;
    case "esc":
      return `Link paused, so that the agent stays stopped. Your next prompt or ${command} resumes it.`;
    case "brake":
      return `Link paused: agents have been passing messages without doing any work. Your next prompt or ${command} resumes it.`;
    default:
      return "Link resumed.";
  }
}
