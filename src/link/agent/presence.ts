import { LIMITS } from "../base/limits.ts";
import { cut } from "../base/text.ts";
import { BRAKE_PAUSE, type Context, ESC_PAUSE, HAND_PAUSE, type Presence } from "../protocol/values.ts";
import type { Pause } from "./pauses.ts";

const PAUSES = { hand: HAND_PAUSE, esc: ESC_PAUSE, brake: BRAKE_PAUSE } as const;

/** What an agent program says of itself. */
export interface Activity extends Pick<Presence, "error" | "context" | "model" | "session"> {
  /** `waiting` is for its human, at a dialog. Unset while it is at rest. */
  doing?: "thinking" | "compacting" | "waiting" | `tool:${string}`;
  /** Why mail cannot reach it, other than a pause. */
  obstacle?: string;
}

/** What stays the same while a member runs. */
type Traits = Pick<Presence, "agent" | "role" | "rings" | "keepsContext">;

/** Turns an agent's activity into its presence, within the wire's limits, and times each status. */
export class PresenceTracker {
  private readonly traits: Traits;
  private shown = { status: "", since: 0 };

  constructor(traits: Traits) {
    this.traits = { ...traits, role: label(traits.role?.replace(/\s+/g, " ")) };
  }

  of({ doing, obstacle, error, context, model, session }: Activity, pause: Pause | undefined): Presence {
    const paused = label(pause ? PAUSES[pause] : obstacle);
    const status = label(doing) ?? (paused ? "paused" : error === undefined ? "idle" : "error");
    if (status !== this.shown.status) this.shown = { status, since: Date.now() };
    return {
      ...this.shown,
      ...this.traits,
      paused,
      error: label(error),
      context: context && inWholeNumbers(context),
      model: label(model),
      session: label(session),
    };
  }
}

function label(text: string | undefined): string | undefined {
  return text && cut(text, LIMITS.labelChars);
}

/** A provider may report anything, and the hub would refuse the whole update. */
function inWholeNumbers({ tokens, window }: Context): Context {
  const whole = (count: number): number => Math.max(0, Math.round(count) || 0);
  return { tokens: tokens === null ? null : whole(tokens), window: whole(window) };
}
