// OpenAI's chat completions, which Pi speaks.
import { randomUUID } from "node:crypto";
import { type Content, type Dialect, textOf } from "./dialect.ts";

export interface RequestBody {
  messages: { role: string; content: Content }[];
  tools?: { function: { name: string; description: string; parameters: unknown } }[];
}

export const completions: Dialect<RequestBody> = {
  read(body) {
    const { system = [], messages = [] } = Object.groupBy(
      body.messages.map(({ role, content }) => ({ role, text: textOf(content) })),
      ({ role }) => (role === "system" || role === "developer" ? "system" : "messages"),
    );
    return {
      messages,
      system: textOf(system),
      tools: (body.tools ?? []).map((tool) => tool.function.name),
      isSummary: textOf(system).startsWith("You are a context summarization assistant"),
    };
  },
  stream({ text, calls, promptTokens = 1000, cutOff }) {
    const tool_calls = calls?.map(({ tool, args }, index) => ({
      index,
      id: randomUUID(),
      type: "function",
      function: { name: tool, arguments: JSON.stringify(args) },
    }));
    const chunks = [
      { choices: [{ index: 0, delta: { role: "assistant", content: text, tool_calls } }] },
      {
        choices: [
          { index: 0, delta: {}, finish_reason: cutOff ? "length" : calls?.length ? "tool_calls" : "stop" },
        ],
        usage: { prompt_tokens: promptTokens, completion_tokens: 10, total_tokens: promptTokens + 10 },
      },
    ];
    return [...chunks.map((chunk) => `data: ${JSON.stringify(chunk)}`), "data: [DONE]"];
  },
};
