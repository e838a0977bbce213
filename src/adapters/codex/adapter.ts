import type { Adapter, Batch, Readiness, RunEnd } from "../../link/agent/adapter.ts";
import { capacityFor } from "../../link/agent/capacity.ts";
import type { Dispatcher } from "../../link/agent/dispatcher.ts";
import { coalesce, systemClock } from "../../link/base/clock.ts";
import { LIMITS } from "../../link/base/limits.ts";
import { Terminal, type TerminalOptions } from "../terminal.ts";
import { type Item, type Opened, type Params, Prompt, type Request, read, UserMessage } from "./protocol.ts";
import type { Relay } from "./relay.ts";
import { absorb, Notices, show } from "./screen.ts";
import { Thread, type ThreadListener } from "./thread.ts";
import { SERVER_NAME } from "./tools.ts";
import { isTool, type Turn } from "./turn.ts";

export type AdapterOptions = Omit<TerminalOptions, "session" | "warn">;

/**
 * Puts batches into the thread that is on screen. Codex accepts input long before it enters, and drops it
 * without a word at Esc, so the only receipt is the item that bears the batch's id.
 */
export class CodexAdapter implements Adapter, ThreadListener {
  readonly kind = "agent";
  readonly terminal: Terminal;
  thread: Thread;
  private readonly dispatcher: Dispatcher;
  private readonly notices: Notices;
  /** What Codex has been given and has not yet read, by id. */
  private readonly sent = new Map<string, Batch>();
  /** The batch that is to start a turn. */
  private opener: Batch | undefined;
  private compaction: ((end: RunEnd) => void) | undefined;
  private isClosed = false;
  readonly changed = coalesce(systemClock, () => this.refresh());

  constructor(options: AdapterOptions, relay: Relay, opened: Opened) {
    this.thread = new Thread(relay, opened, this);
    const warn = (message: string): void => show(this.thread, message);
    this.terminal = new Terminal({ ...options, session: this.thread.id, warn }, this);
    this.dispatcher = this.terminal.dispatcher;
    this.notices = new Notices(this.terminal);
    this.terminal.member.client.on("roster", this.changed);
    this.refresh();
  }

  readiness(): Readiness {
    return this.thread.isBusy || !this.thread.skills.areKnown ? "busy" : "idle";
  }

  capacity(): number {
    return capacityFor(this.thread.context?.window);
  }

  deliver(batch: Batch): void {
    if (batch.wakes) this.wake(batch);
    else this.record(batch);
  }

  abort(): void {
    this.thread.interrupt("interrupted");
  }

  stop(): void {
    this.thread.interrupt("stopped");
  }

  /** The launcher passes this signal on to the TUI, and then cleans up. */
  quit(): void {
    process.kill(process.pid, "SIGTERM");
  }

  async compact(instructions: string | undefined): Promise<void> {
    if (this.thread.isBusy) throw new Error("busy");
    const { thread } = this;
    const { promise, resolve } = Promise.withResolvers<RunEnd>();
    const replied = thread.expectTurn();
    this.compaction = resolve;
    // The request has no place for instructions.
    if (instructions)
      thread.call(
        "thread/inject_items",
        itemsOf(`[Link: A peer asks this of your next summary]\n${instructions}`),
      );
    thread.call("thread/compact/start", {}, (reply) => {
      replied(reply);
      if (reply.error) resolve({ is: "failed", reason: reply.error.message });
    });
    this.changed();
    const end = await promise;
    if (end.is !== "replied") throw new Error(end.is === "failed" ? end.reason : "It was interrupted.");
  }

  /** The person has typed a prompt, which starts a turn or joins one. */
  prompted(request: Request): void {
    const { thread } = this;
    const prompt = read(Prompt, request.params, request.method);
    const [first, ...others] = prompt.input;
    // An answer is text alone: a prompt with an image or a skill is none.
    const answer = this.notices.isAsking && others.length === 0 ? first?.text : undefined;
    this.dispatcher.humanTyped();
    if (answer && this.terminal.answer(answer)) {
      absorb(thread, request, prompt);
      return;
    }
    const replied = request.method === "turn/start" ? thread.expectTurn() : () => {};
    thread.relay.forward({ ...request, params: this.withInstructions(request.params) }, replied);
  }

  /** The TUI has gone on to this thread. */
  follow(relay: Relay, opened: Opened): void {
    if (relay === this.thread.relay && opened.thread.id === this.thread.id) return;
    this.endRun({ is: "interrupted" });
    this.thread = new Thread(relay, opened, this);
    this.refresh();
  }

  async close(end: RunEnd): Promise<void> {
    this.isClosed = true;
    await this.terminal.close(end);
  }

  itemStarted(item: Item): void {
    if (item.source === "userShell") this.dispatcher.mark();
    else if (isTool(item) && item.server !== SERVER_NAME) this.dispatcher.worked();
  }

  itemCompleted(item: Item, turn: Turn): void {
    if (item.type === "hookPrompt") this.dispatcher.mark();
    if (item.type !== "userMessage") return;
    const batch = this.sent.get(read(UserMessage, item, "a userMessage").clientId ?? "");
    if (batch) {
      this.sent.delete(batch.id);
      // The status goes first, or peers could see an idle terminal with no mail as it starts to work.
      this.terminal.publish(this.thread.activity);
      this.terminal.stored(batch);
    }
    // Codex can start a turn by itself, as for a goal, in the instant before it gets ours.
    if (!batch || (batch === this.opener && turn.hasContent)) this.dispatcher.mark();
    if (batch === this.opener) this.opener = undefined;
  }

  /**
   * Input cuts a model call short, so mail is sent only here. `turn/steer`, unlike `turn/start`, fails if the
   * turn has ended meanwhile.
   */
  boundary(turn: Turn): void {
    const waiting = [...this.sent.values()].reduce((bytes, { text }) => bytes + Buffer.byteLength(text), 0);
    const batch =
      turn.takesInput && waiting < LIMITS.batchBytes && !this.opener
        ? this.dispatcher.take("turn")
        : undefined;
    if (!batch) return;
    this.thread.call("turn/steer", { expectedTurnId: turn.id, ...this.inputOf(batch) }, ({ error }) => {
      if (!error) return;
      turn.takesInput = false;
      this.giveBack(batch);
    });
  }

  turnEnded(end: RunEnd, turn: Turn): void {
    const isRefused = this.opener !== undefined && (end.is === "replied" || end.is === "failed");
    this.endRun(end, turn);
    if (isRefused) this.refused(end.is === "failed" ? end.reason : "a hook may have blocked it");
  }

  private endRun(end: RunEnd, turn?: Turn): void {
    for (const batch of this.sent.values()) this.giveBack(batch);
    this.compaction?.(end);
    [this.opener, this.compaction] = [undefined, undefined];
    // Codex reports no cost.
    this.dispatcher.runEnded(end, turn && { tokens: turn.tokens, cost: 0 });
  }

  private refresh(): void {
    if (this.isClosed) return;
    const { thread } = this;
    this.terminal.publish(thread.activity);
    this.notices.refresh(thread);
    if (thread.turn?.isInTool) this.boundary(thread.turn);
    else if (!thread.isBusy) this.dispatcher.poke();
  }

  /** Names no policy, sandbox or model, so the thread's own stay in force. */
  private wake(batch: Batch): void {
    const { thread } = this;
    const replied = thread.expectTurn();
    this.opener = batch;
    thread.call("turn/start", this.withInstructions(this.inputOf(batch)), (reply) => {
      replied(reply);
      if (!reply.error || !this.giveBack(batch)) return;
      this.opener = undefined;
      if (!thread.isBusy) this.refused(reply.error.message);
    });
  }

  /** Adds a batch to the history without a turn. The TUI would not show it. */
  private record(batch: Batch): void {
    const { thread } = this;
    this.sent.set(batch.id, batch);
    thread.call("thread/inject_items", itemsOf(batch.text), ({ error }) => {
      if (error && this.giveBack(batch)) this.refused(error.message);
      if (!this.sent.delete(batch.id)) return;
      this.terminal.stored(batch);
      show(thread, batch.text);
    });
  }

  private inputOf(batch: Batch): Params {
    this.sent.set(batch.id, batch);
    return { clientUserMessageId: batch.id, input: this.thread.skills.inputOf(batch.text) };
  }

  /** Codex adds this as a developer message whenever it changes, and the user's own instructions stay. */
  private withInstructions(params: Params): Params {
    const ours = { [SERVER_NAME]: { kind: "application", value: this.terminal.instructions } };
    return { ...params, additionalContext: { ...(params.additionalContext as Params | undefined), ...ours } };
  }

  /** Returns false if it was settled before. */
  private giveBack(batch: Batch): boolean {
    if (!this.sent.delete(batch.id)) return false;
    this.dispatcher.lost(batch);
    return true;
  }

  /** Trying again would go on for ever, and perhaps at a model call each time. */
  private refused(reason: string): void {
    show(this.thread, `Codex did not take a link message in: ${reason}`);
    this.dispatcher.hold();
  }
}

function itemsOf(text: string): Params {
  return { items: [{ type: "message", role: "user", content: [{ type: "input_text", text }] }] };
}
