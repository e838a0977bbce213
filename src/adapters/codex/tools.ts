// The link's tools reach Codex as an MCP server, which runs in the launcher so that both are one member.
import { createServer, type Server } from "node:net";
import { McpServer } from "@modelcontextprotocol/server";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import { TOOLS, type ToolResult } from "../../link/agent/tools.ts";
import { TIMES } from "../../link/base/limits.ts";
import { offer } from "../mcp/offer.ts";

/** The name that the docs give `pi-link mcp`, which would otherwise join as a second member. */
export const SERVER_NAME = "pi-link";

/** Codex starts a process for each MCP server. Ours only joins its stdio to the launcher's socket. */
const PIPE =
  'process.stdin.pipe(net.connect(process.argv[1]).on("close", process.exit)).pipe(process.stdout)';

export interface ToolHost {
  /** Never rejects. */
  callTool(threadId: unknown, name: string, args: unknown, signal: AbortSignal): Promise<ToolResult>;
}

/** The app-server's flags for a tool server that listens at `path`. */
export function toolFlags(path: string): string[] {
  const settings = {
    command: process.execPath,
    args: ["--eval", PIPE, path],
    enabled: true,
    // A thread then opens only once it has the tools, which the mail that waits for it may need.
    required: true,
    default_tools_approval_mode: "approve",
    // Or the model would have to search for them.
    omit_tools_from: ["deferred"],
    tool_timeout_sec: (2 * TIMES.compact) / 1000,
  };
  return Object.entries(settings).map(
    ([key, value]) => `--config=mcp_servers.${SERVER_NAME}.${key}=${JSON.stringify(value)}`,
  );
}

export function createToolServer(host: ToolHost): Server {
  const createMcpServer = (): McpServer => {
    const server = new McpServer({ name: SERVER_NAME, version: "1" });
    for (const tool of TOOLS) {
      offer(server, tool, async (args, { _meta, signal }) => {
        const { text, isError } = await host.callTool(_meta?.threadId, tool.name, args, signal);
        return { content: [{ type: "text", text }], isError };
      });
    }
    return server;
  };
  return createServer((socket) => {
    // A close follows each error.
    socket.on("error", () => {}).unref();
    serveStdio(createMcpServer, { transport: new StdioServerTransport(socket, socket) });
  });
}
