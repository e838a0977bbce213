// Turns what a person, a model or a program gave into requests. Each throws a LinkError for bad input.
import type { OfType, Request } from "../protocol/frames.ts";
import {
  checkAddress,
  checkAskId,
  checkItems,
  checkRecipients,
  checkText,
  checkTimeout,
  SEE_TASKS,
} from "./input.ts";

type AskRequest = OfType<Request, "ask">;

/** An ask or a request to compact, whose id and addresses are yet to be settled. */
export type AskDraft = Omit<AskRequest, "id" | "to"> & { to: readonly string[] };

export interface SendOptions {
  replyTo?: string;
  /** More for the same recipient follows at once, and should arrive in one batch with this. */
  more?: boolean;
  /** The routes come only once the message has been read, or never will be. */
  receipt?: boolean;
  hops?: number;
  /** By this terminal's human. */
  typed?: boolean;
}

export type AskOptions = Pick<AskRequest, "more" | "hops" | "parent" | "within" | "fresh" | "schema"> & {
  each?: readonly string[];
  timeoutSeconds?: number;
};

export function sendRequest(id: string, to: string, text: string, options: SendOptions): Request {
  const { replyTo, more, receipt, hops, typed } = options;
  const common = { id, to: checkAddress(to), text: checkText(text), hops };
  if (replyTo === undefined) return { type: "chat", ...common, more, receipt, typed };
  return { type: "answer", ...common, ask: checkAskId(replyTo), outcome: "answered" };
}

export function askDraft(to: readonly string[], text: string, options: AskOptions): AskDraft {
  const { timeoutSeconds, each, ...terms } = options;
  checkRecipients(to);
  const timeout = timeoutSeconds === undefined ? undefined : checkTimeout(timeoutSeconds);
  return { type: "ask", to, text: checkText(text), timeout, each: each && checkItems(text, each), ...terms };
}

export function cancelRequest(id: string, ask: string, within: string | undefined): Request {
  return { type: "cancel", id, ask: checkAskId(ask, SEE_TASKS), within };
}

export function replyRequest(id: string, ask: string, text: string): Request {
  return { type: "reply", id, ask: checkAskId(ask, SEE_TASKS), text: checkText(text) };
}
