import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import type { ExtensionAPI, MessageEndEvent } from "@earendil-works/pi-coding-agent";
import { repairArguments } from "../link/agent/arguments.ts";
import type { Dispatcher } from "../link/agent/dispatcher.ts";
import { HOW_TO_WAIT, instructionsFor } from "../link/agent/instructions.ts";
import { runTool, TOOLS } from "../link/agent/tools.ts";
import type { Member } from "../link/client/member.ts";
import type { Presence } from "../link/protocol/values.ts";
import { roleOf } from "./activity.ts";
import type { Scope } from "./scope.ts";
import { notify } from "./screen.ts";

const SKILL = fileURLToPath(new URL("../../skills/pi-link-tools/SKILL.md", import.meta.url));
/** Pi's next request keeps this process busy, so a hub in it first gets a moment to grant the workers' claims. */
const CLAIM_MS = 2;
const NAMES = new Set(TOOLS.map(({ name }) => name));

/** Gives the model our tools, our lines in its prompt and our skill, for as long as the scope lasts. */
export function offerTools(scope: Scope, dispatcher: Dispatcher, presence: () => Presence): void {
  const { pi, on } = scope;
  let followed = new Set<string>();
  for (const tool of TOOLS) {
    const { name, label, description, parameters, annotations } = tool;
    pi.registerTool({
      name,
      label,
      description,
      parameters,
      annotations,
      // Pi turns what this throws into an error result.
      prepareArguments: (args) => repairArguments(tool, args, dispatcher.member),
      async execute(id, args, signal) {
        const call = {
          dispatcher,
          signal,
          presence,
          more: followed.has(id),
          howToWait: HOW_TO_WAIT,
        };
        const { text, details, isError } = await runTool(tool, args, call);
        if (name === "link_ask" && hostsHub(dispatcher.member)) await sleep(CLAIM_MS);
        return { content: [{ type: "text", text }], details, isError };
      },
    });
  }

  // Resuming and /tree both bring back the tools that were active at that point of the session.
  const activate = (): void => {
    const missing = missingTools(pi);
    if (missing.length > 0) pi.setActiveTools([...pi.getActiveTools(), ...missing]);
  };
  activate();
  on("session_tree", activate);
  on("resources_discover", () => ({ skillPaths: [SKILL] }));
  const role = roleOf(pi);
  keepPromptSection(scope, () => instructionsFor(dispatcher.member.name, role, SKILL));
  warnOfMissingTools(scope);
  on("message_end", ({ message }) => {
    if (message.role === "assistant") followed = followedCalls(message, dispatcher.member);
  });
  // A wrapper is no work in itself. The calls that it makes have events of their own.
  const wrappers = new Set(["codemode"]);
  const running = new Map<string, string>();
  on("tool_execution_start", ({ toolName, toolCallId, parentToolCallId = "" }) => {
    running.set(toolCallId, toolName);
    const parent = running.get(parentToolCallId);
    if (parent) wrappers.add(parent);
    if (!NAMES.has(toolName) && !wrappers.has(toolName)) dispatcher.worked();
  });
  on("agent_end", () => running.clear());
}

/** Pi cannot unregister a tool, so it stays inactive, even where /tree would bring it back. */
export function withdrawTools(pi: ExtensionAPI): void {
  const deactivate = (): void => pi.setActiveTools(pi.getActiveTools().filter((name) => !NAMES.has(name)));
  deactivate();
  // A later connection subscribes after this, and so has the last word.
  pi.on("session_tree", deactivate);
}

/** Other extensions may replace the whole prompt, before our turn or after it. */
function keepPromptSection({ on, ctx }: Scope, instructions: () => string): void {
  on("before_agent_start", ({ systemPromptOptions: options }) => {
    const section = instructions();
    options.sections.link = section;
    if (options.forceSystemPrompt?.includes(section) === false) options.forceSystemPrompt += `\n\n${section}`;
  });
  // Where the prompt is out of our reach, as in a run that began before the link was on, a message stands in.
  let offContext: (() => void) | undefined;
  on("turn_start", () => {
    const standIn = { role: "user", content: instructions(), timestamp: 0 } as const;
    offContext?.();
    offContext = ctx.getSystemPrompt().includes(standIn.content)
      ? undefined
      : on("context", ({ messages }) => ({ messages: [standIn, ...messages] }));
  });
}

/** A fixed list of tools is the user's choice, so it is reported rather than undone. */
function warnOfMissingTools({ on, pi, ctx }: Scope): void {
  let reported = "";
  on("turn_start", () => {
    const missing = missingTools(pi).join(", ");
    if (missing && missing !== reported) {
      const warning =
        `The model cannot use ${missing}: --tools or another extension has set a list of tools without them. ` +
        "Mail still arrives. Add them to that list, or leave with /link-disconnect.";
      notify(ctx, warning, "warning");
    }
    reported = missing;
  });
}

function missingTools(pi: ExtensionAPI): string[] {
  const active = pi.getActiveTools();
  return [...NAMES].filter((name) => !active.includes(name));
}

function hostsHub({ client, name }: Member): boolean {
  return client.roster.get(name)?.host === true;
}

/** The calls in one response whose recipients all get something more from a later call. */
function followedCalls(
  { content }: Extract<MessageEndEvent["message"], { role: "assistant" }>,
  member: Member,
): Set<string> {
  const followed = new Set<string>();
  const later = new Set<unknown>();
  for (const part of content.toReversed()) {
    if (part.type !== "toolCall" || (part.name !== "link_send" && part.name !== "link_ask")) continue;
    const recipients = recipientsOf(part.name, part.arguments, member);
    if (recipients.every((name) => later.has(name))) followed.add(part.id);
    for (const name of recipients) later.add(name);
  }
  return followed;
}

/** None for a call that will be refused. */
function recipientsOf(toolName: string, args: unknown, member: Member): unknown[] {
  const tool = TOOLS.find(({ name }) => name === toolName);
  try {
    return tool ? [repairArguments(tool, args, member).to].flat() : [];
  } catch {
    return [];
  }
}
