import type { Adapter, Batch, Readiness } from "../../link/agent/adapter.ts";
import { capacityFor } from "../../link/agent/capacity.ts";
import type { Activity } from "../../link/agent/presence.ts";
import { TOOLS } from "../../link/agent/tools.ts";
import { Terminal, type TerminalOptions } from "../terminal.ts";
import type { Command, Event, EventOf, Replies, Session } from "./protocol.ts";
import { Turn } from "./turn.ts";

const AFTER_ESC = "after Esc, until its user types";
/** The origins of a prompt that a person typed, here or by Remote Control. */
const HUMAN = ["composer", "bridge"];

/** The batch that is on its way. A note that a running turn has accepted is stored with its next request. */
interface Delivery {
  batch: Batch;
  startsTurn: boolean;
  hasEntered?: boolean;
  /** `stop` came while it was waiting to start its turn. */
  isStopped?: boolean;
}

export type MemberOptions = Pick<TerminalOptions, "config" | "name" | "cwd" | "role">;

/**
 * Puts batches into Claude Code as the prompt of a turn of their own, or as a note beside a prompt or a tool's
 * result. It never steers by the prompt queue, from which a task could join another run and which Esc empties.
 */
export class ClaudeAdapter implements Adapter {
  readonly kind = "agent";
  readonly terminal: Terminal;
  private readonly send: (command: Command) => void;
  private session: Session;
  private turn: Turn | undefined;
  private delivery: Delivery | undefined;
  /** Why Claude Code takes no prompt of ours. Whatever its user enters ends that. */
  private obstacle: string | undefined;
  private error: string | undefined;
  /** It has its tools, and is not between two sessions. */
  private isReady = false;
  private isAtDialog = false;
  private isCompacting = false;
  /** A turn's prompts enter before it starts, and so before the dispatcher knows it for a task's run. */
  private hasReadOthers = false;
  private compacted: ((refusal: string | undefined) => void) | undefined;
  /** Background work that an abort has ended. The news of that would start a turn. */
  private readonly ended: string[] = [];

  constructor(options: MemberOptions, start: EventOf<"start">, send: (command: Command) => void) {
    this.send = send;
    this.session = start.session;
    const warn = (text: string): void => send({ type: "warn", text });
    this.terminal = new Terminal({ ...options, agent: "claude", session: start.session.id, warn }, this);
    if (!start.isInteractive) this.obstacle = "print mode";
  }

  readiness(): Readiness {
    const isBusy = this.turn || this.delivery || this.isCompacting || this.isAtDialog;
    return isBusy || this.obstacle || !this.isReady ? "busy" : "idle";
  }

  capacity(): number {
    return capacityFor(this.session.window);
  }

  deliver(batch: Batch): void {
    this.delivery = { batch, startsTurn: batch.wakes };
    this.send({ type: batch.wakes ? "submit" : "note", text: batch.text });
  }

  abort(): void {
    this.abortAs("interrupted");
  }

  stop(): void {
    if (this.delivery?.startsTurn) this.delivery.isStopped = true;
    this.abortAs("stopped");
  }

  /** On this signal Claude Code saves its session, and ends it as it would on `/exit`. */
  quit(): void {
    process.kill(process.ppid, "SIGTERM");
  }

  async compact(instructions: string | undefined): Promise<void> {
    if (this.doing()) throw new Error("busy");
    this.handle({ type: "compacting", isUnderWay: true });
    const refusal = await new Promise<string | undefined>((resolve) => {
      this.compacted = resolve;
      this.send({ type: "compact", instructions });
    });
    this.handle({ type: "compacting", isUnderWay: false });
    if (refusal !== undefined) throw new Error(refusal);
  }

  changed(): void {
    const { id, model, tokens = null, window } = this.session;
    const { obstacle, error } = this;
    const context = { tokens, window };
    this.terminal.publish({ doing: this.doing(), obstacle, error, session: id, model, context });
  }

  handle(event: Event): void {
    this.apply(event);
    this.changed();
    this.terminal.dispatcher.poke();
  }

  async callTool({ tool, args, isSubagent }: EventOf<"link_tool">): Promise<Replies["link_tool"]> {
    // What it sent would pass for the main agent's, and no answer could reach it.
    if (isSubagent) return { text: "Only the main agent is on the link.", isError: true };
    const { text, isError } = await this.terminal.callTool(tool, args, { signal: this.turn?.signal });
    return { text, isError };
  }

  prompted({ text, origin, isPlain }: EventOf<"prompt">): Replies["prompt"] {
    if (origin === "task-notification" && this.ended.some((id) => text.includes(id)))
      return { drop: "The link stopped the run that began this background task." };
    if (!HUMAN.includes(origin)) return {};
    this.terminal.dispatcher.humanTyped();
    this.obstacle = undefined;
    this.changed();
    if (isPlain && this.terminal.answer(text)) return { drop: "It was sent as your answer to the question." };
    if (!this.turn) this.take("start");
    return {};
  }

  private apply(event: Event): void {
    const { turn } = this;
    switch (event.type) {
      case "ready":
        this.isReady = true;
        break;
      case "session":
        if (event.session.id !== this.session.id) this.obstacle = undefined;
        this.session = event.session;
        break;
      case "turn_start":
        this.turn = new Turn(event.turn, this.session.cost);
        this.error = undefined;
        break;
      case "request":
        turn?.requested();
        this.store();
        break;
      case "response":
        turn?.responded(event.stopReason);
        break;
      case "tool_start":
        turn?.tools.set(event.call, event.tool);
        if (!TOOLS.some(({ name }) => name === event.tool)) this.terminal.dispatcher.worked();
        break;
      case "tool_end":
        turn?.tools.delete(event.call);
        if (event.background) turn?.background.push(event.background);
        break;
      case "boundary":
        this.take("turn");
        break;
      case "model_error":
        if (turn) turn.error = event.reason;
        break;
      case "turn_end":
        this.turnEnded(event);
        break;
      case "other_prompt":
        this.hasReadOthers = true;
        break;
      case "command":
        this.obstacle = undefined;
        break;
      case "escape":
        turn?.abort({ is: "stopped" });
        this.obstacle = AFTER_ESC;
        break;
      case "dialog":
        this.isAtDialog = event.isOpen;
        if (event.isOpen) turn?.showedDialog();
        break;
      case "loading":
        this.isReady = !event.isUnderWay;
        break;
      case "compacting":
        this.isCompacting = event.isUnderWay;
        break;
      case "receipt":
        this.received(event.refusal);
        break;
      case "compacted":
        this.compacted?.(event.refusal);
        break;
    }
  }

  private take(at: "start" | "turn"): void {
    if (this.delivery || this.turn?.signal.aborted) return;
    const batch = this.terminal.dispatcher.take(at);
    if (!batch) return;
    this.delivery = { batch, startsTurn: false };
    this.send({ type: "note", text: batch.text });
  }

  private received(refusal: string | undefined): void {
    const { delivery } = this;
    if (!delivery) return;
    if (refusal !== undefined) {
      this.delivery = undefined;
      this.obstacle ??= `Claude Code refused its mail: ${refusal}`;
      this.terminal.dispatcher.lost(delivery.batch);
      return;
    }
    delivery.hasEntered = true;
    if (delivery.startsTurn || !this.turn) this.store();
    if (delivery.isStopped) this.stop();
  }

  private store(): void {
    if (!this.delivery?.hasEntered) return;
    const { batch } = this.delivery;
    this.delivery = undefined;
    // The status goes first, or peers could see an idle terminal with no mail as it starts to work.
    this.changed();
    this.terminal.stored(batch);
  }

  private turnEnded(event: EventOf<"turn_end">): void {
    const { turn } = this;
    const { dispatcher } = this.terminal;
    if (!turn) return;
    this.store();
    if (this.hasReadOthers) dispatcher.mark();
    const end = turn.endOf(event);
    this.turn = undefined;
    this.hasReadOthers = false;
    this.error = end.is === "failed" ? end.reason : undefined;
    dispatcher.runEnded(end, turn.usageOf(event, this.session.cost));
  }

  private abortAs(end: "stopped" | "interrupted"): void {
    const { turn } = this;
    if (!turn || turn.signal.aborted) return;
    turn.abort({ is: end });
    this.ended.push(...turn.background);
    this.send({ type: "abort", turn: turn.id, background: turn.background });
  }

  private doing(): Activity["doing"] {
    const [tool] = this.turn?.tools.values() ?? [];
    if (this.isCompacting) return "compacting";
    if (this.isAtDialog) return "waiting";
    if (tool !== undefined) return `tool:${tool}`;
    return this.turn || this.delivery?.startsTurn ? "thinking" : undefined;
  }
}
