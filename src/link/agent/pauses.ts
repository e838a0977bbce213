import type { Member } from "../client/member.ts";
import { isAnswer, type Message, wakes } from "../protocol/messages.ts";
import type { Adapter } from "./adapter.ts";
import type { Brake } from "./brake.ts";

/** Who paused delivery. Only a pause by hand outlasts the human's next prompt. */
export type Pause = "hand" | "esc" | "brake";

interface Dependencies {
  member: Member;
  adapter: Adapter;
  brake: Brake;
  changed(): void;
}

/** When delivery to an agent pauses, and when it goes on. */
export class Pauses {
  private readonly deps: Dependencies;
  private pause: Pause | undefined;
  /** The asks that were open when the human stopped a run. Their outcomes must not start another. */
  private askedBeforeStop = new Set<string>();

  constructor(deps: Dependencies, pause: Pause | undefined) {
    this.deps = deps;
    this.pause = pause;
  }

  get current(): Pause | undefined {
    return this.pause;
  }

  set(pause: Pause | undefined): void {
    if (pause !== this.pause) this.deps.member.log("pause", { cause: pause ?? "none" });
    this.pause = pause;
    this.deps.changed();
  }

  /** Pauses if these messages are not to be delivered. Only an agent has a human who can end a pause. */
  check(messages: readonly Message[]): void {
    const { adapter, brake } = this.deps;
    const undoesStop = (message: Message): boolean =>
      isAnswer(message) && wakes(message) && this.askedBeforeStop.has(message.ask);
    if (adapter.kind === "agent" && brake.stops(messages)) this.set("brake");
    else if (messages.some(undoesStop) && adapter.readiness() === "idle") this.set("esc");
  }

  /** The human has stopped a run. Delivering what waits would undo that, and so would a pool's next item. */
  runStopped(wasPooled: boolean): void {
    if (this.pause) return;
    if (wasPooled || this.waiting().some(wakes)) this.set("esc");
    this.askedBeforeStop = new Set(this.deps.member.pendingAsks());
  }

  /** The human is back. Every pause ends, unless it is the one to `keep`. */
  release(keep?: Pause): void {
    this.deps.brake.reset(this.waiting());
    this.askedBeforeStop.clear();
    this.set(this.pause === keep ? keep : undefined);
  }

  private waiting(): Message[] {
    return [...this.deps.member.inbox.items()].flat();
  }
}
