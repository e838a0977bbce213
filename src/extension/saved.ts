import type {
  CustomEntry,
  ExtensionAPI,
  ExtensionContext,
  SessionEntry,
} from "@earendil-works/pi-coding-agent";
import type { Pause } from "../link/agent/pauses.ts";
import { ID_PATTERN } from "../link/base/ids.ts";
import type { PendingAsk } from "../link/client/pending-asks.ts";

const PAUSES: readonly Pause[] = ["hand", "esc", "brake"];

/** Each is a custom entry of that type. */
interface Entries {
  "link-name": { name: string; lineage: string; directory: string | undefined };
  "link-active": { active: boolean };
  "link-pause": { pause: Pause | null };
  "link-ask": PendingAsk;
  "link-fresh": { task: string; entries: string[] };
}

/** What a session remembers about the link. */
export interface Saved {
  name?: string;
  /** The first of the sessions that have handed this name on, each superseding the last. */
  lineage: string;
  /** Set by /link-connect and /link-disconnect. */
  active?: boolean;
  pause?: Pause;
}

/** A fork copies its parent's entries with their times, which are earlier than its own header's. */
export function isCopied(
  { timestamp }: { timestamp?: unknown },
  header: { timestamp?: unknown; parentSession?: unknown } | null | undefined,
): boolean {
  return Boolean(header?.parentSession) && timeOf(timestamp) < timeOf(header?.timestamp);
}

function timeOf(timestamp: unknown): number {
  return typeof timestamp === "string" ? Date.parse(timestamp) : Number.NaN;
}

/** A session's own custom entries. A fork copies its parent's, which speak for the parent alone. */
function* ownEntries({ sessionManager }: ExtensionContext): Iterable<[CustomEntry, Record<string, unknown>]> {
  const id = sessionManager.getSessionId();
  for (const entry of sessionManager.getEntries()) {
    if (entry.type !== "custom") continue;
    const data = (entry.data ?? {}) as Record<string, unknown>;
    // pi-link 0.5 and earlier saved no id.
    const isOwn =
      data.sessionId === undefined ? !isCopied(entry, sessionManager.getHeader()) : data.sessionId === id;
    if (isOwn) yield [entry, data];
  }
}

export function readSaved(ctx: ExtensionContext): Saved {
  const id = ctx.sessionManager.getSessionId();
  const saved: Saved = { lineage: id };
  for (const [{ customType }, { name, lineage, active, pause }] of ownEntries(ctx)) {
    if (customType === "link-active" && typeof active === "boolean") saved.active = active;
    if (customType === "link-pause") saved.pause = PAUSES.find((known) => known === pause);
    if (customType === "link-name" && typeof name === "string") {
      saved.name = name;
      saved.lineage = typeof lineage === "string" ? lineage : id;
    }
  }
  return saved;
}

/** Pi's name for the session, unless a fork copied it from its parent. */
export function readOwnTitle({ sessionManager }: ExtensionContext): string | undefined {
  const entry = sessionManager.getEntries().findLast((each) => each.type === "session_info");
  return entry && !isCopied(entry, sessionManager.getHeader()) ? entry.name : undefined;
}

/** The asks that this session has made after the time `since`. */
export function readAsks(ctx: ExtensionContext, since: number): PendingAsk[] {
  return [...ownEntries(ctx)].flatMap(([{ customType, timestamp }, { ask, to }]) => {
    const isAsk = customType === "link-ask" && typeof ask === "string" && ID_PATTERN.test(ask);
    return isAsk && Array.isArray(to) && Date.parse(timestamp) > since ? [{ ask, to: to.map(String) }] : [];
  });
}

/** The entries of the earlier runs of one fresh task, or of all. */
export function readFreshRuns({ sessionManager }: ExtensionContext, task?: string): SessionEntry[] {
  const ids = sessionManager.getEntries().flatMap((entry) => {
    const isRun = entry.type === "custom" && entry.customType === "link-fresh";
    const run = isRun ? (entry.data as Partial<Entries["link-fresh"]> | undefined) : undefined;
    return ((task === undefined || run?.task === task) && run?.entries) || [];
  });
  return ids.flatMap((id) => sessionManager.getEntry(id) ?? []);
}

export function save<Type extends keyof Entries>(
  { pi, ctx }: { pi: ExtensionAPI; ctx: ExtensionContext },
  type: Type,
  data: Entries[Type],
): void {
  pi.appendEntry(type, { ...data, sessionId: ctx.sessionManager.getSessionId() });
}
