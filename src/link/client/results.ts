import { checkAnswer } from "../protocol/checked.ts";
import { type Answer, isResult, partNumber } from "../protocol/messages.ts";
import type { Route } from "../protocol/values.ts";
import type { AskOptions } from "./requests.ts";

/** How one task has ended. */
export interface Result {
  from: string;
  outcome: "answered" | "finished" | "failed" | "cancelled" | "gone" | "timeout";
  text: string;
  /** In a pool, the item that it is for. */
  item?: string;
  /** With a schema, the result's JSON. */
  value?: unknown;
  /** The ask was `fresh`, which this member cannot be. */
  keptContext?: true;
}

/** An ask's answers, as a program gets them. */
export function resultsOf(
  answers: readonly Answer[],
  routes: readonly Route[],
  { each, schema }: AskOptions,
): Result[] {
  const unfresh = new Set(routes.flatMap(({ to, keepsContext }) => (keepsContext ? [to] : [])));
  return answers.map(({ from, outcome, text, part, pooled }) => {
    const result: Result = { from, outcome, text };
    if (pooled) result.item = each?.[partNumber(part)];
    if (unfresh.has(from)) result.keptContext = true;
    const verdict = schema && isResult(outcome) ? checkAnswer(schema, text) : {};
    // The hub of a machine that runs an older pi-link does not check.
    if ("misfit" in verdict)
      return { ...result, outcome: "failed", text: `It does not fit the schema: ${verdict.misfit}.` };
    return { ...result, ...verdict };
  });
}
