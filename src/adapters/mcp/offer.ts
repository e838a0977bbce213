import {
  type CallToolResult,
  fromJsonSchema,
  type jsonSchemaValidator,
  type McpServer,
  type ServerContext,
} from "@modelcontextprotocol/server";
import type { Tool } from "../../link/agent/tools.ts";

export type Request = ServerContext["mcpReq"];

/** Leaves the arguments to `repairArguments`, which accepts more than the schema does and explains more. */
const UNCHECKED: jsonSchemaValidator = {
  getValidator: () => (input) => ({ valid: true, data: input as never, errorMessage: undefined }),
};

/** Registers a tool. `run` gets its arguments unchecked, and the SDK turns what it throws into an error result. */
export function offer(
  server: McpServer,
  { name, label, description, parameters, annotations }: Omit<Tool, "run">,
  run: (args: unknown, request: Request) => Promise<CallToolResult>,
): void {
  const inputSchema = fromJsonSchema({ ...parameters }, UNCHECKED);
  server.registerTool(name, { title: label, description, inputSchema, annotations }, (args, { mcpReq }) =>
    run(args, mcpReq),
  );
}
