import { anthropic } from "./anthropic.ts";
import { completions } from "./completions.ts";
import type { Dialect } from "./dialect.ts";
import { responses } from "./responses.ts";

/** By the path of each API. */
export const DIALECTS: Record<string, Dialect> = {
  "/v1/messages": anthropic,
  "/v1/chat/completions": completions,
  "/v1/responses": responses,
};
