import { Type } from "typebox";
import type { Batch } from "../../link/agent/adapter.ts";
import { saveOverflow } from "../../link/agent/overflow.ts";
import type { PullAdapter } from "../../link/agent/pull.ts";
import { MOVES_MAIL, type Tool } from "../../link/agent/tools.ts";
import type { Config } from "../../link/base/config.ts";
import { TIMES } from "../../link/base/limits.ts";
import { plural } from "../../link/base/text.ts";
import type { Receipt } from "./transport.ts";

/** MCP clients commonly give up on a call after 60 s. */
export const LONGEST_WAIT_SECONDS = 50;

export const WAIT_TOOL = {
  name: "link_wait",
  label: "Link wait",
  description:
    `Get your link messages, asks and answers. Returns at the first mail, or empty after ${LONGEST_WAIT_SECONDS} s; ` +
    "call it again to keep waiting. Answer each ask with link_send and its reply_to.",
  parameters: Type.Object({
    timeout_seconds: Type.Optional(Type.Number()),
  }),
  // It takes mail off its queue, and so is not read-only.
  annotations: MOVES_MAIL,
} satisfies Omit<Tool, "run">;

/** The calls to `link_wait` that are under way, and the mail that they have carried. */
export class Waits {
  private readonly adapter: PullAdapter;
  private readonly config: Config;
  /** Batches that the model may or may not have read. The next result says so. */
  private readonly unsure: Batch[] = [];
  private count = 0;

  constructor(adapter: PullAdapter, config: Config) {
    this.adapter = adapter;
    this.config = config;
  }

  settle(batch: Batch, receipt: Receipt): void {
    if (receipt === "read") this.adapter.dispatcher.stored(batch);
    else if (receipt === "unread") this.adapter.dispatcher.lost(batch);
    else this.unsure.push(batch);
  }

  /** What the next result must say about mail that it does not carry. */
  takeNotes(): string[] {
    const { dispatcher } = this.adapter;
    // A pointer neither repeats mail that was read, nor loses mail that was not.
    const notes = this.unsure.splice(0).map((batch) => {
      const where = saveOverflow(this.config, `${batch.id}-cancelled`, batch.text);
      dispatcher.stored(batch);
      return `[Link: An earlier link_wait was cancelled as it returned mail. If you did not get that mail: ${where}]`;
    });
    const { size } = dispatcher.member.inbox;
    return size > 0 ? [...notes, `[Link: ${plural(size, "message")} waiting; call link_wait]`] : notes;
  }

  /** The next batch, or none in time. */
  async next(signal: AbortSignal, seconds = LONGEST_WAIT_SECONDS): Promise<Batch | undefined> {
    const { member } = this.adapter.dispatcher;
    // All we know of this agent is whether it waits for mail. Otherwise its status is unknown.
    if (this.count++ === 0) member.publish({ agent: "mcp", status: "idle", since: member.clock.now() });
    try {
      await member.client.connecting();
      if (member.client.state.is === "blocked") throw member.client.state.fault;
      // Even a mere look has to leave time for claiming the tasks that it finds.
      const ms = Math.max(
        Math.min(seconds, LONGEST_WAIT_SECONDS) * 1000,
        member.inbox.size > 0 ? TIMES.confirm : 0,
      );
      const timeUp = new AbortController();
      const cancelTimer = member.clock.after(ms, () => timeUp.abort());
      const patience = AbortSignal.any([signal, timeUp.signal]);
      return await this.adapter
        .next(patience)
        .catch((error: unknown) => (patience.aborted ? undefined : Promise.reject(error)))
        .finally(cancelTimer);
    } finally {
      if (--this.count === 0) member.publish({ agent: "mcp" });
    }
  }
}
