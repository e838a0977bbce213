import { type CallToolResult, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { type Arguments, repairArguments } from "../../link/agent/arguments.ts";
import { PEER_WARNING } from "../../link/agent/instructions.ts";
import { PullAdapter } from "../../link/agent/pull.ts";
import { runTool, TOOLS } from "../../link/agent/tools.ts";
import type { Config } from "../../link/base/config.ts";
import { LIMITS } from "../../link/base/limits.ts";
import { faultOf } from "../../link/client/client.ts";
import type { Member } from "../../link/client/member.ts";
import { offer, type Request } from "./offer.ts";
import { AcknowledgingTransport } from "./transport.ts";
import { LONGEST_WAIT_SECONDS, WAIT_TOOL, Waits } from "./wait.ts";

const HOW_TO_WAIT = "Call link_wait to get the results.";

/** Offers the link's tools on stdio, as `member`, until the client hangs up or `stopped` resolves. */
export async function serveMcp(
  member: Member,
  config: Config,
  version: string,
  stopped: Promise<unknown>,
): Promise<void> {
  const transport = new AcknowledgingTransport();
  const adapter = new PullAdapter(member, config, "poller", LIMITS.mcpBatchBytes);
  const { dispatcher } = adapter;
  const waits = new Waits(adapter, config);

  /** No notification reaches a model, so each result says whether there is mail to fetch. */
  const resultOf = (text: string, { signal }: Request): CallToolResult => {
    const notes = signal.aborted ? [] : waits.takeNotes();
    return { content: [text, ...notes].map((part) => ({ type: "text", text: part })) };
  };

  const wait = async ({ timeout_seconds }: Arguments, request: Request): Promise<CallToolResult> => {
    const { id, signal } = request;
    const batch = await waits.next(signal, timeout_seconds as number | undefined);
    if (batch && signal.aborted) dispatcher.lost(batch);
    else if (batch) transport.watch(id, (receipt) => waits.settle(batch, receipt));
    return resultOf(batch?.text ?? describeNoMail(member), request);
  };

  const createServer = (): McpServer => {
    const instructions =
      "You are on a link with other coding agents; link_list shows them, and your own name. " +
      `Mail reaches you only through link_wait. ${PEER_WARNING}`;
    const server = new McpServer({ name: "pi-link", version }, { instructions });
    for (const tool of TOOLS) {
      offer(server, tool, async (args, request) => {
        const call = {
          dispatcher,
          signal: request.signal,
          longestMs: LONGEST_WAIT_SECONDS * 1000,
          howToWait: HOW_TO_WAIT,
        };
        const { text, isError } = await runTool(tool, repairArguments(tool, args, member), call);
        return { ...resultOf(text, request), isError };
      });
    }
    offer(server, WAIT_TOOL, (args, request) => wait(repairArguments(WAIT_TOOL, args, member), request));
    return server;
  };

  const connection = serveStdio(createServer, { transport });
  try {
    await Promise.race([transport.closed, stopped]);
    await connection.close();
  } finally {
    await adapter.leave();
  }
}

/** No reminder can wake this reader, so one that waits with a task unanswered is told here. */
function describeNoMail({ client, name, inbox }: Member): string {
  const { owes, awaits } = client.roster.get(name) ?? {};
  const isStalled = !awaits && inbox.size === 0;
  const askers = isStalled && owes?.map((asker) => `"${asker}"`).join(", ");
  const reminder = askers && `You have yet to answer ${askers}: only link_send with reply_to does that.`;
  return ["No mail yet.", reminder, faultOf(client.state)?.message].filter(Boolean).join(" ");
}
