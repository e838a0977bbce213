import type { Config } from "../base/config.ts";
import { hasLeft } from "../base/errors.ts";
import type { Member } from "../client/member.ts";
import type { Adapter, Batch, Readiness } from "./adapter.ts";
import { Dispatcher } from "./dispatcher.ts";

/** The adapter of a reader that nothing can wake: it is idle exactly while a call waits for a batch. */
export class PullAdapter implements Adapter {
  readonly kind: "poller" | "script";
  readonly dispatcher: Dispatcher;
  private readonly bytes: number;
  private readonly calls = new Set<PromiseWithResolvers<Batch>>();

  constructor(member: Member, config: Config, kind: PullAdapter["kind"], bytes = Number.POSITIVE_INFINITY) {
    this.kind = kind;
    this.bytes = bytes;
    this.dispatcher = new Dispatcher(member, this, config);
  }

  readiness(): Readiness {
    return this.calls.size > 0 ? "idle" : "busy";
  }

  capacity(): number {
    return this.bytes;
  }

  deliver(batch: Batch): void {
    const [call] = this.calls;
    if (call) this.calls.delete(call);
    call?.resolve(batch);
    if (this.calls.size > 0) this.dispatcher.poke();
  }

  /** The next batch, which the caller reports as `stored` or `lost`. Rejects if `signal` fires first. */
  async next(signal?: AbortSignal): Promise<Batch> {
    signal?.throwIfAborted();
    if (this.dispatcher.member.client.state.is === "closed") throw hasLeft();
    const call = Promise.withResolvers<Batch>();
    const abort = (): unknown => this.calls.delete(call) && call.reject(signal?.reason);
    signal?.addEventListener("abort", abort);
    this.calls.add(call);
    this.dispatcher.advance();
    try {
      return await call.promise;
    } finally {
      signal?.removeEventListener("abort", abort);
    }
  }

  async leave(): Promise<void> {
    this.dispatcher.close();
    await this.dispatcher.member.close("leave");
    for (const call of this.calls) call.reject(hasLeft());
    this.calls.clear();
  }
}
