import type { ParserOutput } from "@oclif/core/interfaces";

/** The arguments that are no flags, as they were typed. oclif's own `argv` reorders repeated words. */
export function wordsOf({ raw }: Pick<ParserOutput, "raw">): string[] {
  return raw.filter(({ type }) => type === "arg").map(({ input }) => input);
}
