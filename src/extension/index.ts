import { fileURLToPath } from "node:url";
import { type ExtensionAPI, type ExtensionContext, VERSION } from "@earendil-works/pi-coding-agent";
import { isOlder, OLDEST_PI } from "../link/base/runtime.ts";
import { renderLinkTools } from "./calls.ts";
import { findPlace, type Place, passOn } from "./carry-over.ts";
import { COMMANDS, type CommandName } from "./commands.ts";
import type { Lifecycle } from "./lifecycle.ts";
import { loadLifecycle } from "./load.ts";
import { BATCH_TYPE, renderBatch } from "./panel.ts";
import { readSaved } from "./saved.ts";

const NAMED_COPIES = "pi-link:named-copies";

/** Only registers. All else loads when a session first has something to do with the link. */
export default function piLink(pi: ExtensionAPI): void {
  try {
    if (!yieldsToNamedCopy(pi)) register(pi);
  } catch (error) {
    // Throwing from the factory would keep Pi from starting.
    if (typeof pi.on !== "function") console.error(explain(error));
    else warnOnce(pi, explain(error));
  }
}

/**
 * Pi does not start with two copies, so one that its command line names tells any later one to stay out.
 * No other copy may: Pi loads the user's before it asks about trust, and may then drop it for the project's.
 */
function yieldsToNamedCopy({ events }: ExtensionAPI): boolean {
  const path = fileURLToPath(import.meta.url);
  const named: string[] = [];
  events?.emit(NAMED_COPIES, named);
  // Overlapping reloads load the same copy twice.
  if (named.some((other) => other !== path)) return true;
  if (process.argv.includes(path)) events?.on(NAMED_COPIES, (list) => void (list as string[]).push(path));
  return false;
}

function register(pi: ExtensionAPI): void {
  pi.registerFlag("link", { type: "boolean", description: "Join the link to other Pi terminals" });
  pi.registerFlag("link-name", { type: "string", description: "Join the link under this name" });
  pi.registerFlag("link-role", { type: "string", description: "This agent's role in its team" });

  if (isOlder(String(VERSION), OLDEST_PI)) {
    warnOnce(
      pi,
      `pi-link needs Pi ${OLDEST_PI} or later, and this is ${VERSION}. The link is off: update Pi to use it.`,
    );
    return;
  }

  let place: Place | undefined;
  let lifecycle: Promise<Lifecycle> | undefined;
  let hasEnded = false;
  // Where switches overlap, a session may take a command, or end, before it has started.
  const placeOf = (ctx: ExtensionContext, isFirst = false): Place => (place ??= findPlace(pi, ctx, isFirst));
  const load = (ctx: ExtensionContext): Promise<Lifecycle> =>
    (lifecycle ??= loadLifecycle().then(({ Lifecycle }) => new Lifecycle(pi, ctx, placeOf(ctx).chain)));

  // Without these, a fork of Pi draws our messages and calls in its own way.
  pi.registerMessageRenderer?.(BATCH_TYPE, renderBatch);
  pi.registerToolRenderer?.(renderLinkTools);
  for (const [name, description] of Object.entries(COMMANDS)) {
    pi.registerCommand(name, {
      description,
      handler: (args, ctx) =>
        orWarn(ctx, async () => {
          if (!hasEnded) await (await load(ctx)).command(name as CommandName, args);
        }),
    });
  }
  pi.on("session_start", ({ reason }, ctx) =>
    orWarn(ctx, async () => {
      if (hasEnded) return;
      const follows = placeOf(ctx, reason === "startup").chain.release !== undefined;
      const flagged = pi.getFlag("link") || pi.getFlag("link-name") !== undefined;
      const { name, active } = readSaved(ctx);
      if (flagged || active || name !== undefined || follows) await (await load(ctx)).start(reason);
    }),
  );
  pi.on("session_shutdown", async (event, ctx) => {
    hasEnded = true;
    if (event.reason !== "quit") await orWarn(ctx, async () => passOn(placeOf(ctx), event));
    await (await lifecycle?.catch(() => undefined))?.stop(event.reason);
  });
}

/** Pi would show a failed handler with its stack trace. */
async function orWarn(ctx: ExtensionContext, work: () => Promise<void>): Promise<void> {
  await work().catch((error: unknown) => warn(ctx, explain(error)));
}

function explain(error: unknown): string {
  const [cause] = String(error instanceof Error ? error.message : error).split("\n");
  return `pi-link cannot run in this Pi: ${cause}. The link is off: use Pi ${OLDEST_PI} or later from @earendil-works.`;
}

function warnOnce(pi: ExtensionAPI, warning: string): void {
  let warned = false;
  pi.on("session_start", ({ reason }, ctx) => {
    if (warned || reason !== "startup") return;
    warned = true;
    warn(ctx, warning);
  });
}

function warn(ctx: ExtensionContext, warning: string): void {
  if (ctx.hasUI) ctx.ui.notify(warning, "warning");
  else console.error(warning);
}
