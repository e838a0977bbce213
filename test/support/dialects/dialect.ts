export interface ToolCall {
  tool: string;
  args: object;
}

export interface FullReply {
  text?: string;
  calls?: ToolCall[];
  /** The size of the context to report. 120,000 sets off automatic compaction. */
  promptTokens?: number;
  /** The reply stops at the token limit. */
  cutOff?: boolean;
  /** An HTTP status to fail with; `text` is then the error's message. */
  status?: number;
}

/** A request, in terms that all model APIs share. */
export interface Conversation {
  /** Link messages have the role `user`, and a tool's result has the role `tool`. */
  messages: { role: string; text: string }[];
  system: string;
  /** The names of the tools on offer. */
  tools: string[];
  /** Whether the agent wants a compaction or branch summary. */
  isSummary: boolean;
  /** A request beside the conversation, as for a title. It gets "ok", and no script or log sees it. */
  isAside?: boolean;
}

/** One provider's API. */
export interface Dialect<Body = never> {
  read(body: Body): Conversation;
  /** The server-sent events of a reply. */
  stream(reply: FullReply, body: Body): string[];
  /** The body of a failure, if it is not `{error: {message}}`. */
  failure?(message: string): object;
}

export type Content = string | { text?: string }[] | null | undefined;

export function textOf(content: Content): string {
  return typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("\n");
}
