// Anthropic's Messages API, which Claude Code speaks.
import { randomUUID } from "node:crypto";
import { TOOLS } from "../../../src/link/agent/tools.ts";
import { type Content, type Conversation, type Dialect, textOf } from "./dialect.ts";

interface Block {
  type: string;
  text?: string;
  content?: Content;
}

interface RequestBody {
  model: string;
  system?: Content;
  messages: { role: string; content: string | Block[] }[];
  tools?: { name: string }[];
}

/** Scripts and logs have the link's tools under their own names, as with Pi. */
const LINK_PREFIX = "mcp__pi-link-mod__";
/** What Claude Code adds after a plugin's prompt, and would pass for the end of its last message. */
const PROMPT_TRAILER = /\n\nThis is how Claude Code surfaces a prompt a plugin submits.*$/;
const PROMPT_IN_RUN = /The user sent a new message|<task-notification>/;
const LINK_NOTE = "Note from the pi-link-mod plugin";

export const anthropic: Dialect<RequestBody> = {
  read(body) {
    const messages = body.messages.flatMap(({ role, content }) => {
      const blocks = typeof content === "string" ? [{ type: "text", text: content }] : content;
      return blocks.flatMap((block) => messageOf(role, block));
    });
    const tools = (body.tools ?? []).map(({ name }) => name.replace(LINK_PREFIX, ""));
    const isSummary =
      messages.at(-1)?.text.includes("<summary>") === true &&
      !messages.at(-1)?.text.includes("<task-notification>");
    return {
      messages,
      system: textOf(body.system),
      tools,
      isSummary,
      isAside: tools.length === 0 && !isSummary,
    };
  },
  stream({ text, calls = [], promptTokens = 1000, cutOff }, { model }) {
    const blocks = [
      ...(text === undefined
        ? []
        : [{ start: { type: "text", text: "" }, delta: { type: "text_delta", text } }]),
      ...calls.map(({ tool, args }) => ({
        start: { type: "tool_use", id: `toolu_${randomUUID()}`, name: fullName(tool), input: {} },
        delta: { type: "input_json_delta", partial_json: JSON.stringify(args) },
      })),
    ];
    const usage = { input_tokens: promptTokens, output_tokens: 10 };
    const stop_reason = cutOff ? "max_tokens" : calls.length > 0 ? "tool_use" : "end_turn";
    const message = {
      id: `msg_${randomUUID()}`,
      type: "message",
      role: "assistant",
      model,
      content: [],
      usage,
    };
    return [
      { type: "message_start", message },
      ...blocks.flatMap(({ start, delta }, index) => [
        { type: "content_block_start", index, content_block: start },
        { type: "content_block_delta", index, delta },
        { type: "content_block_stop", index },
      ]),
      { type: "message_delta", delta: { stop_reason }, usage },
      { type: "message_stop" },
    ].map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}`);
  },
  failure: (message) => ({ type: "error", error: { type: "invalid_request_error", message } }),
};

function fullName(tool: string): string {
  return TOOLS.some(({ name }) => name === tool) ? LINK_PREFIX + tool : tool;
}

/** Of what Claude Code itself tells the model along the way, only the link's notes and prompts are kept. */
function messageOf(role: string, { type, text = "", content }: Block): Conversation["messages"] {
  if (type === "tool_result") return [{ role: "tool", text: textOf(content) }];
  const note = text.indexOf(LINK_NOTE);
  if (note >= 0) return [{ role: "user", text: text.slice(note).replace(/\n<\/system-reminder>\s*$/, "") }];
  if (role === "system" || text.startsWith("<system-reminder>"))
    return PROMPT_IN_RUN.test(text) ? [{ role: "user", text }] : [];
  return [{ role, text: text.replace(PROMPT_TRAILER, "") }];
}
