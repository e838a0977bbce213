import { type Static, type TObject, Type } from "typebox";
import { within } from "../base/clock.ts";
import { LinkError, messageOf } from "../base/errors.ts";
import { plural } from "../base/text.ts";
import { byName } from "../protocol/status.ts";
import type { Presence } from "../protocol/values.ts";
import { requestCompaction } from "./compaction.ts";
import { describeCancel, describeObstacles, describePeer, describeRoute } from "./describe.ts";
import type { Dispatcher } from "./dispatcher.ts";

export interface ToolCall {
  dispatcher: Dispatcher;
  signal?: AbortSignal;
  /** A later call in the same response goes to the same recipient. */
  more?: boolean;
  /** The caller's own state at this moment, which the roster may not show yet. */
  presence?(): Presence;
  /** How long the caller's program lets a call take, if it has a limit. */
  longestMs?: number;
  /** How this kind of agent gets its mail, as a sentence for its model. */
  howToWait: string;
}

export interface ToolResult {
  text: string;
  details: Record<string, unknown>;
  isError?: boolean;
}

/** MCP's hints, which Pi shares. Clients decide by them which calls need the user's approval. */
interface Annotations {
  readOnlyHint: boolean;
  destructiveHint: boolean;
  idempotentHint: boolean;
  openWorldHint: boolean;
}

/** Passes mail among the user's own agents, and destroys nothing. */
export const MOVES_MAIL: Annotations = {
  readOnlyHint: false,
  destructiveHint: false,
  idempotentHint: false,
  openWorldHint: false,
};

/** A tool for a model, defined once. Pi and MCP each adapt it. */
export interface Tool<Parameters extends TObject = TObject> {
  name: string;
  label: string;
  /** Every character here is paid for in each request of each linked agent. */
  description: string;
  parameters: Parameters;
  annotations: Annotations;
  run(args: Static<Parameters>, call: ToolCall): Promise<ToolResult>;
}

const UNCONFIRMED = "is unconfirmed: the hub is not responding. It is resent for you; do not send it again.";

const tool = <Parameters extends TObject>(definition: Tool<Parameters>): Tool =>
  definition as unknown as Tool;

export const TOOLS: readonly Tool[] = [
  tool({
    name: "link_send",
    label: "Link send",
    description:
      "Send a linked agent a message that needs no answer, or answer its ask by passing reply_to. " +
      "Each message costs it a turn: never send thanks or acknowledgements.",
    parameters: Type.Object({
      to: Type.String(),
      message: Type.String(),
      reply_to: Type.Optional(Type.String()),
    }),
    annotations: MOVES_MAIL,
    async run({ to, message, reply_to }, { dispatcher, more, signal }) {
      const pending = dispatcher.send(to, message, { replyTo: reply_to, more });
      const routes = await dispatcher.confirmation(pending, signal);
      const { id } = pending;
      if (!routes)
        return { text: `Message to "${to}" ${UNCONFIRMED}`, details: { id, to, state: "unconfirmed" } };
      const [route = { to, state: "sent" }] = routes;
      return { text: describeRoute(route), details: { id, ...route } };
    },
  }),
  tool({
    name: "link_ask",
    label: "Link ask",
    description:
      "Give linked agents a task or question whose result you need. They see only your message, so make it " +
      "complete. Returns at once; all results come later in one message, even if an agent fails or leaves. " +
      "With each, message is a brief and the agents share out its items. fresh hides their earlier context. " +
      'To ask your human, use to: ["user"].',
    parameters: Type.Object({
      to: Type.Array(Type.String()),
      message: Type.String(),
      each: Type.Optional(Type.Array(Type.String())),
      fresh: Type.Optional(Type.Boolean()),
      timeout_seconds: Type.Optional(Type.Number()),
    }),
    annotations: MOVES_MAIL,
    async run({ to, message, each, fresh, timeout_seconds }, { dispatcher, more, signal, howToWait }) {
      const pending = dispatcher.ask(to, message, {
        timeoutSeconds: timeout_seconds || undefined,
        more,
        each,
        fresh: fresh || undefined,
      });
      const routes = await dispatcher.confirmation(pending, signal);
      const { id } = pending;
      if (!routes)
        return { text: `Ask ${id} ${UNCONFIRMED} ${howToWait}`, details: { id, state: "unconfirmed" } };
      const names = routes.map((route) => `"${route.to}"`).join(", ");
      const asked = each
        ? `Pooled ${plural(each.length, "item")} over ${names} (ask ${id}).`
        : `Asked ${names} (ask ${id}).`;
      return {
        text: [asked, ...routes.flatMap(describeObstacles), howToWait].join(" "),
        details: { id, routes },
      };
    },
  }),
  tool({
    name: "link_cancel",
    label: "Link cancel",
    description: "Cancel an ask of yours, by its id, and stop all work on it.",
    parameters: Type.Object({ ask: Type.String() }),
    // It aborts the tools of other agents.
    annotations: { ...MOVES_MAIL, destructiveHint: true, idempotentHint: true },
    async run({ ask }, { dispatcher: { member }, signal }) {
      const routes = await member.confirmation(member.cancel(ask), signal);
      if (!routes)
        return { text: `The cancel of ask ${ask} ${UNCONFIRMED}`, details: { ask, state: "unconfirmed" } };
      return { text: describeCancel(ask, routes), details: { ask, cancelled: routes.length } };
    },
  }),
  tool({
    name: "link_list",
    label: "Link list",
    description: "List the linked agents: status, context use, model, directory and who owes whom an answer.",
    parameters: Type.Object({}),
    annotations: { ...MOVES_MAIL, readOnlyHint: true, idempotentHint: true },
    async run(_args, { dispatcher: { member }, presence }) {
      const { client, clock } = member;
      await client.connecting();
      if (client.state.is === "connecting")
        throw new LinkError("no_hub", "No hub has answered yet. Try again.");
      await client.online();
      const peers = [...client.roster.values()]
        .map((peer) => (peer.name === member.name ? { ...peer, ...presence?.() } : peer))
        .sort(byName);
      const label = (name: string): string => `• ${name}${name === member.name ? " (you)" : ""}`;
      const lines = peers.flatMap((peer) => describePeer(label(peer.name), peer, clock.now()));
      return {
        text: ["Connected terminals:", ...lines].join("\n"),
        details: { self: member.name, terminals: peers },
      };
    },
  }),
  tool({
    name: "link_compact",
    label: "Link compact",
    description:
      "Have an idle linked agent compact its context, and wait for it (up to 300 s). A busy one declines.",
    parameters: Type.Object({ to: Type.String(), instructions: Type.Optional(Type.String()) }),
    // A summary replaces what the other agent had in mind.
    annotations: { ...MOVES_MAIL, destructiveHint: true },
    async run({ to, instructions }, { dispatcher: { member }, signal, longestMs }) {
      const compaction = requestCompaction(member, to, instructions, signal);
      const name = await (longestMs ? within(member.clock, longestMs, compaction) : compaction);
      if (name === undefined) {
        const text = `"${to}" has not finished compacting yet. Do not ask again: what you send it waits until then.`;
        return { text, details: { to, state: "unconfirmed" } };
      }
      return { text: `Compacted "${name}"`, details: { to: name } };
    },
  }),
];

/** Takes what `repairArguments` returned. Never rejects: a failure is a result that the model can act on. */
export async function runTool(
  { run }: Tool,
  args: Record<string, unknown>,
  call: ToolCall,
): Promise<ToolResult> {
  try {
    return await run(args, call);
  } catch (error) {
    const code = error instanceof LinkError ? error.code : "failed";
    return { text: messageOf(error), details: { error: code }, isError: true };
  }
}
