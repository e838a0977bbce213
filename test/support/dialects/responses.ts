// OpenAI's Responses API, which Codex speaks.
import { randomUUID } from "node:crypto";
import { type Content, type Dialect, textOf } from "./dialect.ts";

interface Tool {
  type: string;
  name?: string;
  /** Those of a namespace. */
  tools?: { name: string }[];
}

interface ResponsesBody {
  model: string;
  input: { type: string; role?: string; content?: Content; output?: Content }[];
  tools?: Tool[];
  reasoning?: { effort?: string };
  /** Asks for JSON, as for a title. */
  text?: { format?: object };
}

const ROLES: Record<string, string> = { function_call: "assistant", function_call_output: "tool" };

export const responses: Dialect<ResponsesBody> = {
  read(body) {
    const { system = [], messages = [] } = Object.groupBy(
      body.input.map(({ type, role = ROLES[type] ?? "developer", content, output }) => ({
        role,
        text: textOf(content ?? output),
      })),
      ({ role, text }) =>
        role === "developer" || text.startsWith("<environment_context>") ? "system" : "messages",
    );
    return {
      messages,
      system: textOf(system),
      tools: (body.tools ?? []).flatMap(
        ({ name, type, tools }) => tools?.map(({ name }) => name) ?? name ?? type,
      ),
      isSummary: textOf(messages.slice(-1)).includes("CONTEXT CHECKPOINT COMPACTION"),
      isAside: body.text?.format !== undefined,
    };
  },
  stream({ text, calls = [], promptTokens = 1000, cutOff }, body) {
    const phase = calls.length > 0 ? "commentary" : "final_answer";
    const said = { type: "message", role: "assistant", phase, content: [{ type: "output_text", text }] };
    const called = calls.map(({ tool, args }) => ({
      type: "function_call",
      call_id: randomUUID(),
      namespace: body.tools?.find(({ tools }) => tools?.some(({ name }) => name === tool))?.name,
      name: tool,
      arguments: JSON.stringify(args),
    }));
    const id = randomUUID();
    const usage = { input_tokens: promptTokens, output_tokens: 10, total_tokens: promptTokens + 10 };
    const events = [
      { type: "response.created", response: { id } },
      ...[...(text === undefined ? [] : [said]), ...called].map((item) => ({
        type: "response.output_item.done",
        item: { id: randomUUID(), ...item },
      })),
      cutOff
        ? {
            type: "response.incomplete",
            response: { id, incomplete_details: { reason: "max_output_tokens" } },
          }
        : { type: "response.completed", response: { id, usage } },
    ];
    return events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}`);
  },
};
