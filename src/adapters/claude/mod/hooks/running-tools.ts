import type { ToolResult } from "./engine.ts";

const STOPPED: ToolResult = { deny: "The link stopped this run." };

/**
 * `$.turn.abort` moves a running shell command to the background. A hook that answers in its place ends it,
 * so that comes first.
 */
export class RunningTools {
  private readonly calls = new Map<Promise<ToolResult>, (result: ToolResult) => void>();
  /** Set while a turn is being aborted, and settles when it has been. */
  private aborting: Promise<void> | undefined;

  run(start: () => Promise<ToolResult>): Promise<ToolResult> {
    if (this.aborting) return Promise.resolve(STOPPED);
    const call = start();
    return new Promise((resolve, reject) => {
      this.calls.set(call, resolve);
      call.then(resolve, reject).finally(() => this.calls.delete(call));
    });
  }

  /** Between the end of its tools and its own, an aborted turn must not reach the model. */
  async holdRequest(turn: AbortSignal): Promise<void> {
    if (!this.aborting || turn.aborted) return;
    // `$.turn.abort` resolves only once the hook that holds the request has returned.
    await Promise.race([this.aborting, new Promise((resolve) => turn.addEventListener("abort", resolve))]);
  }

  /** Ends each call, and then the turn. */
  abort(endTurn: () => Promise<void>): Promise<void> {
    for (const answer of this.calls.values()) answer(STOPPED);
    this.aborting ??= Promise.allSettled(this.calls.keys())
      .then(endTurn)
      .finally(() => {
        this.aborting = undefined;
      });
    return this.aborting;
  }
}
