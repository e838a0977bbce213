// Runs inside Claude Code, without Node. It forwards events to its child and performs that child's commands.
import type { Command, Event, Session } from "../../protocol.ts";
import { Child, type Host } from "./child.ts";
import type { Engine, On, ToolResult } from "./engine.ts";
import { RunningTools } from "./running-tools.ts";

/** Not `pi-link`: beside an MCP server of that name, as many users have, it could register no tools. */
const PLUGIN = "pi-link-mod";
const TOOL_PREFIX = `mcp__${PLUGIN}__`;

const child = new Child();
const tools = new RunningTools();
let instructions: string | undefined;
let question: string | undefined;
let droppedPrompt: string | undefined;

export function register(on: On): void {
  watchSession(on);
  watchTurns(on);
  watchTools(on);
  watchPerson(on);
}

function watchSession(on: On): void {
  on("session.start", async ($, e, next) => {
    await join($, e.isInteractive).catch((error) => leave($, error));
    return next(e);
  });
  on("session.load", (_$, e, next) => during("loading", () => next(e)));
  on("classic.PostModelSwitch", (_$, e, next) => {
    child.tell("measure");
    return next(e);
  });
  on("session.compact", (_$, e, next) =>
    e.agentId || e.trigger === "precompute" ? next(e) : during("compacting", () => next(e)),
  );
  on("session.end", async (_$, e, next) => {
    if (e.reason !== "clear" && e.reason !== "resume") await child.ask({ type: "end" });
    return next(e);
  });
  on("prompt.compose", async (_$, e, next) => {
    const { sections } = await next(e);
    const ours = instructions ? [{ id: `${PLUGIN}:member`, text: instructions, scope: "session" }] : [];
    return { sections: [...sections, ...ours] };
  });
}

function watchTurns(on: On): void {
  on("turn.start", (_$, e, next) => {
    if (!e.agentId) child.tell({ type: "turn_start", turn: e.turnId });
    return next(e);
  });
  on("turn.step", async function* (_$, e, next) {
    if (e.agentId) return yield* next(e);
    await tools.holdRequest(next.signal);
    child.tell({ type: "request" });
    const response = yield* next(e);
    child.tell({ type: "response", stopReason: response.stopReason });
    child.tell("measure");
    return response;
  });
  on("classic.StopFailure", (_$, e, next) => {
    if (!e.agent_id) child.tell({ type: "model_error", reason: e.last_assistant_message ?? e.error });
    return next(e);
  });
  on("turn.complete", (_$, e, next) => {
    if (!e.agentId) child.tell({ ...e, type: "turn_end" });
    return next(e);
  });
  on("session.append", { door: ["prompt", "delivery"] }, (_$, e, next) => {
    if (!e.agentId && e.origin.name !== PLUGIN) child.tell({ type: "other_prompt" });
    return next(e);
  });
}

function watchTools(on: On): void {
  on("tool.run", async (_$, e, next) => {
    const { tool: fullName, tool_use_id: call, agentId, ...args } = e;
    const tool = fullName.replace(TOOL_PREFIX, "");
    const start = (): Promise<ToolResult> =>
      tool === fullName ? next(e) : runLinkTool(tool, args, agentId !== undefined);
    if (agentId) return start();
    child.tell({ type: "tool_start", call, tool });
    let outcome: ToolResult | undefined;
    try {
      outcome = await tools.run(start);
      return outcome;
    } finally {
      child.tell({ type: "tool_end", call, background: backgroundOf(outcome) });
    }
  });
  on("classic.PostToolBatch", async (_$, e, next) => {
    if (!e.agent_id) await child.ask({ type: "boundary" });
    return next(e);
  });
}

function watchPerson(on: On): void {
  on("prompt.submit", async (_$, e, next) => {
    const isPlain = !e.command && !e.attachments;
    const reply = await child.ask({ type: "prompt", text: e.text, origin: e.origin.kind, isPlain });
    if (!reply?.drop) return next(e);
    droppedPrompt = e.text;
    return { drop: reply.drop };
  });
  // Claude Code puts a dropped prompt back into the editor.
  on("prompt.change", async ($, e, next) => {
    if (e.text === droppedPrompt) {
      droppedPrompt = undefined;
      await $.prompt.fill({ text: "" });
    }
    return next(e);
  });
  on("command.run", { command: ["link-pause", "link-resume"] }, async (_$, e) => {
    return (await child.ask({ type: "command", name: e.command })) ?? { text: "The link is off." };
  });
  on("session.stop", (_$, e, next) => {
    child.tell({ type: "escape" });
    return next(e);
  });
  on("session.state", (_$, e, next) => {
    child.tell({ type: "dialog", isOpen: e.status === "waiting" });
    // A compaction takes effect only after its hook has returned.
    if (e.status === "idle") child.tell("measure");
    return next(e);
  });
  on("ui.render", { component: "AbovePrompt" }, ($, e, next) => {
    if (question === undefined) return next(e);
    const { Text } = $.ui.resolve(e);
    return Text({ color: "warning", children: question });
  });
}

async function during<T>(type: "loading" | "compacting", work: () => Promise<T>): Promise<T> {
  child.tell({ type, isUnderWay: true });
  try {
    return await work();
  } finally {
    child.tell("measure");
    child.tell({ type, isUnderWay: false });
  }
}

async function join($: Engine, isInteractive: boolean): Promise<void> {
  const argv = await $.env.get("PI_LINK_CLAUDE");
  if (!argv) throw new Error("Start it with `pi-link launch --agent claude NAME`.");
  const { token } = await $.process.open({ argv: JSON.parse(argv) });
  const host: Host = {
    read: () => $.process.read({ token }),
    send: (text) => $.process.send({ token, text }),
    measure: () => measure($),
    perform(command) {
      const done = perform($, command);
      // A note must be in the session before the reply that follows it lets the turn go on.
      return command.type === "note" ? done : undefined;
    },
  };
  child.serve(host).catch((error) => leave($, error));
  try {
    const setup = await child.ask({ type: "start", session: await readSession($), isInteractive });
    if (!setup) return;
    instructions = setup.instructions;
    await Promise.all([
      ...setup.tools.map((tool) => $.tool.register({ ...tool, isDeferred: false })),
      ...setup.commands.map((command) => $.command.register({ ...command, immediate: true })),
    ]);
    child.tell({ type: "ready" });
  } catch (error) {
    child.tell(faultOf(error));
  }
}

function leave($: Engine, error: unknown): void {
  instructions = undefined;
  show($, "off the link", undefined);
  $.ui.log(`This session is off the link. ${messageOf(error).replaceAll("\n", " ")}`);
}

async function perform($: Engine, command: Command): Promise<void> {
  try {
    switch (command.type) {
      case "submit": {
        const { drop } = await $.prompt.submit({ text: command.text });
        return child.tell({ type: "receipt", refusal: drop });
      }
      case "note": {
        const content = [{ type: "text", text: command.text }];
        const { deny } = await $.session.append({
          message: { type: "user", name: "pi-link-mod.mail", content },
        });
        return child.tell({ type: "receipt", refusal: deny });
      }
      case "abort":
        await Promise.all([
          ...command.background.map((id) => $.tool.call({ tool: "TaskStop", task_id: id })),
          // It rejects if the turn has just ended by itself.
          tools.abort(() => $.turn.abort({ turnId: command.turn }).catch(() => {})),
        ]);
        return;
      case "compact": {
        const { skip } = await $.session
          .compact({ instructions: command.instructions })
          .catch((error) => ({ skip: messageOf(error) }));
        child.tell("measure");
        return child.tell({ type: "compacted", refusal: skip });
      }
      case "show":
        return show($, command.status, command.question);
      case "warn":
        return $.ui.log(command.text);
    }
  } catch (error) {
    child.tell(faultOf(error));
  }
}

function show($: Engine, status: string | undefined, open: string | undefined): void {
  question = open;
  $.ui.status(status);
  $.ui.invalidate("ui.render");
}

async function runLinkTool(tool: string, args: object, isSubagent: boolean): Promise<ToolResult> {
  const reply = await child.ask({ type: "link_tool", tool, args, isSubagent });
  if (!reply) return { deny: "This session is off the link. Tell your user." };
  return reply.isError ? { deny: reply.text } : { result: reply.text };
}

function backgroundOf(outcome: ToolResult | undefined): string | undefined {
  const result = typeof outcome?.result === "object" ? outcome.result : undefined;
  return result?.isAsync ? result.agentId : result?.backgroundTaskId;
}

function measure($: Engine): Promise<Event> {
  return readSession($).then((session) => ({ type: "session", session }), faultOf);
}

async function readSession($: Engine): Promise<Session> {
  const [id, model, { context, cost }] = await Promise.all([
    $.session.id(),
    $.session.model(),
    $.session.usage(),
  ]);
  // By this, `pi-link ask` in a shell command knows which member it blocks.
  await $.env.set("PI_SESSION_ID", id);
  return { id, model, tokens: context.tokens, window: context.window, cost: cost?.usd };
}

function faultOf(error: unknown): Event {
  return { type: "fault", reason: messageOf(error) };
}

function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
