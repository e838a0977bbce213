import { LIMITS } from "../base/limits.ts";

/** On the safe side for prose and code in any language. */
const BYTES_PER_TOKEN = 3;
/** For a model that has not stated its own. */
const SMALL_WINDOW_TOKENS = 32_000;

/** The most bytes that a batch may have for a model with this context window. */
export function capacityFor(windowTokens: number | undefined): number {
  return Math.floor((windowTokens || SMALL_WINDOW_TOKENS) * LIMITS.batchShare * BYTES_PER_TOKEN);
}
