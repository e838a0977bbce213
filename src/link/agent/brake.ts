import type { Clock } from "../base/clock.ts";
import { LinkError } from "../base/errors.ts";
import { isAnswer, type Message, wakes } from "../protocol/messages.ts";

/** The link cannot see a poller's work or its human, so after this long it assumes one of them. */
const POLLER_MEMORY_MS = 10 * 60_000;

/** Counts the hops of talk since a human typed or an agent worked. */
export class Brake {
  private readonly limit: number;
  private readonly clock: Clock;
  private readonly memoryMs: number;
  private read = { hops: 0, at: 0 };
  /** The messages that were waiting when the human came back. Their hops count as none. */
  private exemptFromBrake = new Set<string>();

  constructor(maxHops: number, clock: Clock, isPoller: boolean) {
    this.limit = maxHops || Number.POSITIVE_INFINITY;
    this.clock = clock;
    this.memoryMs = isPoller ? POLLER_MEMORY_MS : Number.POSITIVE_INFINITY;
  }

  /** For what the member sends now. */
  get nextHops(): number {
    return 1 + (this.clock.now() - this.read.at < this.memoryMs ? this.read.hops : 0);
  }

  /** A late answer can be sent again and again, and so counts as a plain message. */
  stops(messages: readonly Message[]): boolean {
    const isTalk = (message: Message): boolean =>
      message.type === "chat" || (isAnswer(message) && message.late === true && wakes(message));
    return this.hopsOf(messages.filter(isTalk)) > this.limit;
  }

  checkDepth(): void {
    if (this.nextHops <= this.limit) return;
    throw new LinkError(
      "too_deep",
      `Not asked: this has been passed on ${this.limit} times with no work done. Do it yourself, or say why you cannot.`,
    );
  }

  count(messages: readonly Message[], startsRun: boolean): void {
    if (!messages.some(wakes)) return;
    const hops = Math.max(this.hopsOf(messages), startsRun ? 0 : this.read.hops);
    this.read = { hops, at: this.clock.now() };
  }

  reset(exempt?: readonly Message[]): void {
    this.read = { hops: 0, at: 0 };
    if (exempt) this.exemptFromBrake = new Set(exempt.map(({ id }) => id));
  }

  private hopsOf(messages: readonly Message[]): number {
    return Math.max(0, ...messages.map(({ id, hops }) => (this.exemptFromBrake.has(id) ? 0 : hops)));
  }
}
