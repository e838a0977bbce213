import type { Message } from "../protocol/messages.ts";

/** `busy` is followed by a call to `Dispatcher.poke`. `blocked` may end unannounced, and so is polled. */
export type Readiness = "idle" | "busy" | "blocked";

/** What enters an agent at one time. */
export interface Batch {
  readonly id: string;
  readonly messages: readonly Message[];
  /** What a model reads. A script has no use for it, and gets none. */
  readonly text: string;
  /** The task whose run it starts. */
  readonly task?: string;
  /** In that run, the model is to see nothing but this task's own runs. */
  readonly fresh?: boolean;
  /** If not, it is added to the session without starting a run. */
  readonly wakes: boolean;
}

/** How a run ended, with no retry to come. */
export type RunEnd =
  | { is: "replied"; text: string }
  /** Its last reply is not whole, as at the token limit. */
  | { is: "cut_off" }
  /** By something that says nothing about its task: a compaction, a change of session, or `Adapter.abort`. */
  | { is: "interrupted" }
  /** By its human. */
  | { is: "stopped" }
  | { is: "failed"; reason: string };

/**
 * A program that reads messages, as the dispatcher sees it. Nothing here may throw, or call back at once
 * into anything but the three receipts: `entered`, `stored` and `lost`.
 *
 * For each batch that it gets, an adapter reports `entered` and then `stored`, or else `lost`. They may come
 * at any later time. One of the kind `agent` also calls `take` at each turn boundary, and `runEnded`.
 */
export interface Adapter {
  /**
   * - `agent`: the link sees its runs, so it gets one task at a time, which its final text can answer.
   * - `poller`: a model that fetches its messages with a tool, and gets every task as it comes.
   * - `script`: like a poller, but it reads whole messages, one at a time.
   */
  readonly kind: "agent" | "poller" | "script";
  readiness(): Readiness;
  /** The most bytes that a batch's text may have. */
  capacity(): number;
  /** Called only while it is idle. */
  deliver(batch: Batch): void;
  /** Ends the present run as `interrupted`, with its tools. */
  abort?(): void;
  /** Ends the present run, if there is one, as its human would. */
  stop?(): void;
  /** Ends its program in good order, as its team is taken down. */
  quit?(): void;
  /** The message of a rejection is the reason that the asker sees. */
  compact?(instructions: string | undefined): Promise<void>;
  /** The inbox or the pause has changed. */
  changed?(): void;
}
