import { PullAdapter } from "./agent/pull.ts";
import type { JoinOptions, Link, Message } from "./api.ts";
import { type Config, readConfig } from "./base/config.ts";
import { randomName } from "./base/names.ts";
import { control } from "./client/control.ts";
import { resultsOf } from "./client/results.ts";
import { checkSchema } from "./client/schema.ts";
import { newIdentity, openMember } from "./net/open.ts";
import type { Message as LinkMessage } from "./protocol/messages.ts";
import { byName, terminalStatus } from "./protocol/status.ts";

export type * from "./api.ts";
export { type ErrorCode, LinkError } from "./base/errors.ts";
export type { TerminalStatus } from "./protocol/status.ts";
export type { TaskNode } from "./store/task-trees.ts";

/** Joins the link, and hosts its hub for as long as nobody else does. */
export async function join({
  name,
  cwd = process.cwd(),
  env = process.env,
}: JoinOptions = {}): Promise<Link> {
  const identity = newIdentity(name === undefined ? "random" : "chosen", name ?? randomName(), cwd);
  const config = readConfig(env);
  const member = openMember(config, { identity, presence: { agent: "script" } });
  const adapter = new PullAdapter(member, config, "script");
  try {
    await member.client.online();
  } catch (error) {
    await adapter.leave();
    throw error;
  }
  return linkOf(adapter, config);
}

function linkOf(adapter: PullAdapter, config: Config): Link {
  const { dispatcher } = adapter;
  const { member } = dispatcher;
  return {
    get name() {
      return member.name;
    },
    async send(to, text, { replyTo } = {}) {
      const pending = dispatcher.send(to, text, { replyTo });
      const [route] = (await dispatcher.confirmation(pending)) ?? [];
      return { id: pending.id, ...(route ?? { to, state: "unconfirmed" }) };
    },
    async ask(to, text, { timeoutSeconds, each, fresh, schema, signal } = {}) {
      signal?.throwIfAborted();
      const terms = {
        timeoutSeconds,
        each,
        fresh,
        schema: schema === undefined ? undefined : checkSchema(schema),
      };
      const pending = dispatcher.ask([to].flat(), text, terms);
      const cancel = (): unknown => member.cancel(pending.id);
      signal?.addEventListener("abort", cancel);
      try {
        return resultsOf(await member.answers(pending), await pending.routes, terms);
      } finally {
        signal?.removeEventListener("abort", cancel);
      }
    },
    reply: async (ask, text) => void (await member.reply(ask, text).routes),
    stop: async (name) => void (await control(member, "stop", name)),
    resume: async (name) => void (await control(member, "resume", name)),
    tasks: async (ask) => (await import("./net/tasks.ts")).readTasks(config, ask),
    async receive({ signal } = {}) {
      const batch = await adapter.next(signal);
      dispatcher.stored(batch);
      return messageFrom(batch.messages[0] as LinkMessage);
    },
    roster: () =>
      [...member.client.roster.values()].sort(byName).map((peer) => terminalStatus(peer, Date.now())),
    leave: () => adapter.leave(),
  };
}

function messageFrom(message: LinkMessage): Message {
  const { id, from, text } = message;
  const common = { id, from, text, sentAt: new Date(message.at) };
  if ("outcome" in message) return { kind: "answer", ...common, ask: message.ask, outcome: message.outcome };
  if (message.type === "ask")
    return { kind: "ask", ...common, ask: message.ask, item: message.item, schema: message.schema };
  return { kind: message.type === "chat" ? "message" : "notice", ...common };
}
