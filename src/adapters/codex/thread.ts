import type { RunEnd } from "../../link/agent/adapter.ts";
import type { Activity } from "../../link/agent/presence.ts";
import type { Context } from "../../link/protocol/values.ts";
import {
  type Item,
  ItemEvent,
  isMisunderstood,
  type Opened,
  type Params,
  type Reply,
  read,
  SettingsEvent,
  StatusEvent,
  Terminals,
  TurnEvent,
  Turns,
  UsageEvent,
} from "./protocol.ts";
import type { Relay } from "./relay.ts";
import { Skills } from "./skills.ts";
import { Turn } from "./turn.ts";

export interface ThreadListener {
  itemStarted(item: Item): void;
  /** `turn` has yet to take note of the item. */
  itemCompleted(item: Item, turn: Turn): void;
  /** What is sent now enters ahead of a model call that is due anyway. */
  boundary(turn: Turn): void;
  turnEnded(end: RunEnd, turn: Turn): void;
  changed(): void;
}

/** The thread that is on screen, as told by its notifications. */
export class Thread {
  readonly id: string;
  readonly relay: Relay;
  readonly skills: Skills;
  turn: Turn | undefined;
  context: Context | undefined;
  private readonly listener: ThreadListener;
  private model: string;
  private status: Opened["thread"]["status"];
  /** Why the last turn failed. */
  private error: string | undefined;
  private totalTokens: number | undefined;
  /** A turn has been asked for, and is not yet announced. */
  private isStarting = false;
  /** What our own interrupt is to mean. Its events are those of Esc. */
  private interruptAs: "interrupted" | "stopped" | undefined;

  constructor(relay: Relay, { thread, model, cwd }: Opened, listener: ThreadListener) {
    this.id = thread.id;
    this.status = thread.status;
    this.relay = relay;
    this.model = model;
    this.listener = listener;
    this.skills = new Skills(relay, cwd, () => listener.changed());
  }

  get isBusy(): boolean {
    return this.isStarting || this.turn !== undefined || this.status.type === "active";
  }

  get activity(): Activity {
    const { id: session, model, context, error } = this;
    const isWaiting = this.status.activeFlags?.some((flag) => flag.startsWith("waitingOn"));
    const doing = isWaiting ? "waiting" : (this.turn?.doing ?? (this.isBusy ? "thinking" : undefined));
    return { session, model, context, error, doing };
  }

  /** A request of the link's own. One that Codex does not understand ends the membership. */
  call(method: string, params: Params, replied: (reply: Reply) => void = () => {}): void {
    this.relay.call(method, { threadId: this.id, ...params }, (reply) => {
      if (isMisunderstood(reply)) throw new Error(`it does not understand ${method}`);
      replied(reply);
    });
  }

  /** Call it with each request that starts a turn, and give what it returns the reply. */
  expectTurn(): (reply: Reply) => void {
    this.isStarting = true;
    return ({ error }) => {
      if (!error) return;
      this.isStarting = false;
      if (!this.turn) this.interruptAs = undefined;
      this.listener.changed();
    };
  }

  /** Ends the turn that is under way or about to start, with its commands and subagents. */
  interrupt(as: "interrupted" | "stopped"): void {
    if (!this.isBusy) return;
    this.interruptAs = as;
    if (this.turn) this.call("turn/interrupt", { turnId: this.turn.id });
  }

  notified(method: string, params: Params): void {
    switch (method) {
      case "turn/started":
        this.begin(read(TurnEvent, params, method).turn.id);
        break;
      case "item/started":
      case "item/completed":
        this.itemChanged(method, params);
        break;
      case "thread/tokenUsage/updated":
        this.measured(method, params);
        break;
      case "turn/completed":
        this.end(method, params);
        break;
      case "thread/status/changed":
        this.status = read(StatusEvent, params, method).status;
        break;
      case "thread/settings/updated":
        this.model = read(SettingsEvent, params, method).threadSettings.model;
        break;
      default:
        return;
    }
    this.listener.changed();
  }

  private begin(id: string): void {
    this.turn = new Turn(id);
    this.isStarting = false;
    this.error = undefined;
    if (this.interruptAs) this.interrupt(this.interruptAs);
  }

  private itemChanged(method: "item/started" | "item/completed", params: Params): void {
    const { turnId, item } = read(ItemEvent, params, method);
    // The thread was already at work when it came on screen.
    if (!this.turn && method === "item/started" && this.status.type === "active") this.begin(turnId);
    const { turn, listener } = this;
    // A command in the background may outlive its turn.
    if (turn?.id !== turnId) return;
    if (method === "item/started") {
      listener.itemStarted(item);
      turn.started(item);
      if (turn.isInTool) listener.boundary(turn);
    } else {
      listener.itemCompleted(item, turn);
      turn.completed(item);
    }
  }

  private measured(method: string, params: Params): void {
    const { total, last, modelContextWindow: window } = read(UsageEvent, params, method).tokenUsage;
    this.context = window ? { tokens: last.totalTokens, window } : undefined;
    // Codex also repeats its figures when nothing was spent.
    if (total.totalTokens === this.totalTokens) return;
    this.totalTokens = total.totalTokens;
    if (this.turn?.stepEnded(last.totalTokens)) this.listener.boundary(this.turn);
  }

  private end(method: string, params: Params): void {
    const { id, status, error } = read(TurnEvent, params, method).turn;
    const { turn = new Turn(id), interruptAs } = this;
    const end = endOf(status, error?.message, turn, interruptAs);
    if (interruptAs) {
      this.endCommands(turn);
      for (const threadId of turn.agents) this.endAgent(threadId);
    }
    [this.turn, this.interruptAs, this.isStarting] = [undefined, undefined, false];
    this.error = end.is === "failed" ? end.reason : undefined;
    this.listener.turnEnded(end, turn);
  }

  /** An interrupt leaves them running. Those of earlier turns, such as a server, are left alone. */
  private endCommands({ items }: Turn): void {
    const method = "thread/backgroundTerminals/list";
    this.call(method, {}, ({ result, error }) => {
      for (const { itemId, processId } of error ? [] : read(Terminals, result, method).data)
        if (items.has(itemId)) this.call("thread/backgroundTerminals/terminate", { processId });
    });
  }

  private endAgent(threadId: string): void {
    const method = "thread/turns/list";
    this.call(method, { threadId, limit: 1 }, ({ result, error }) => {
      const [last] = error ? [] : read(Turns, result, method).data;
      if (last?.status !== "inProgress") return;
      this.call("turn/interrupt", { threadId, turnId: last.id }, () =>
        this.call("thread/backgroundTerminals/clean", { threadId }),
      );
    });
  }
}

function endOf(
  status: string,
  error = "Its model gave an error.",
  turn: Turn,
  interruptAs: "interrupted" | "stopped" = "stopped",
): RunEnd {
  if (status === "completed") return { is: "replied", text: turn.reply ?? "" };
  if (status === "interrupted") return { is: interruptAs };
  if (status !== "failed") throw new Error(`a turn ended as "${status}"`);
  return error.includes("reason: max_output_tokens") ? { is: "cut_off" } : { is: "failed", reason: error };
}
