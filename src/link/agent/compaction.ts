import { within } from "../base/clock.ts";
import { LinkError, messageOf } from "../base/errors.ts";
import { TIMES } from "../base/limits.ts";
import { cut } from "../base/text.ts";
import { checkText } from "../client/input.ts";
import type { Member } from "../client/member.ts";
import type { Ask } from "../protocol/messages.ts";
import type { Adapter } from "./adapter.ts";
import { REASON_CHARS, Run } from "./run.ts";

/** The reasons for declining that are error codes too. */
const DECLINES = ["busy", "paused", "unsupported"] as const;

/** Resolves to the name of the member that has compacted. Giving up on the wait does not stop it. */
export async function requestCompaction(
  member: Member,
  to: string,
  instructions = "",
  signal?: AbortSignal,
): Promise<string> {
  const aborted = new LinkError("aborted", `Stopped waiting for "${to}" to compact.`);
  if (signal?.aborted) throw aborted;
  const text = instructions.trim() && checkText(instructions);
  const pending = member.submitAsk({ type: "compact_request", to: [to], text, timeout: TIMES.compact });
  const answers = member.answers(pending).catch((error: LinkError) => {
    throw error.code === "self_target" ? new LinkError(error.code, "Cannot compact yourself.") : error;
  });
  const [answer] = (await within(member.clock, TIMES.compact, answers, signal)) ?? [];
  if (answer?.outcome === "answered") return answer.from;
  if (!answer && signal?.aborted) throw aborted;
  if (!answer || answer.outcome === "timeout") {
    const wait = `${TIMES.compact / 1000}s`;
    throw new LinkError("timeout", `Compact on "${to}" timed out after ${wait}; it may still be running.`);
  }
  const code =
    DECLINES.find((decline) => decline === answer.text) ?? (answer.outcome === "gone" ? "gone" : "failed");
  throw new LinkError(code, `Compact on "${answer.from}" not done: ${answer.text}`);
}

/** Serves other members' requests to compact. An asker's tool is waiting, so one is declined rather than queued. */
export class Compactions {
  private readonly member: Member;
  private readonly adapter: Adapter;
  private readonly isPaused: () => boolean;
  /** By task. Until its result is stored, repeats of a request are ignored. */
  private readonly underWay = new Set<string>();

  constructor(member: Member, adapter: Adapter, isPaused: () => boolean) {
    this.member = member;
    this.adapter = adapter;
    this.isPaused = isPaused;
  }

  has(task: string): boolean {
    return this.underWay.has(task);
  }

  async serve(request: Ask): Promise<void> {
    const { member, underWay } = this;
    if (underWay.has(request.id)) return;
    underWay.add(request.id);
    member.inbox.take([request]);
    const result = await this.compact(request).then(
      () => ({ outcome: "answered", text: "" }) as const,
      (error: unknown) => ({ outcome: "failed", text: cut(messageOf(error), REASON_CHARS) }) as const,
    );
    const response = { type: "compact_response", id: member.newId(), ask: request.ask, ...result } as const;
    await member.submit(response, true).routes.catch(() => {});
    member.acknowledge([request]);
    underWay.delete(request.id);
  }

  private async compact({ id, text }: Ask): Promise<void> {
    if (!this.adapter.compact) throw new Error("unsupported");
    await new Run(this.member, id).claim();
    if (this.isPaused()) throw new Error("paused");
    await this.adapter.compact(text || undefined);
  }
}
