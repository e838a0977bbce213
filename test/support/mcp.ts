import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { CLI } from "./cli.ts";
import { textOf } from "./dialects/dialect.ts";
import type { Sandbox } from "./sandbox.ts";

export const mcpCommand = (name: string) => ({
  command: process.execPath,
  args: [CLI, "mcp", "--name", name],
});

/** The official SDK's client, on a `pi-link mcp` of its own. `use` calls a tool and returns its text. */
export async function connectMcp(sandbox: Sandbox, name: string) {
  const client = new Client({ name: "test", version: "1" });
  sandbox.onDispose(() => void client.close());
  const env = sandbox.env as Record<string, string>;
  await client.connect(new StdioClientTransport({ ...mcpCommand(name), env, cwd: sandbox.workDir }));
  const use = async (tool: string, args = {}) =>
    textOf((await client.callTool({ name: tool, arguments: args })).content);
  return { client, use };
}
