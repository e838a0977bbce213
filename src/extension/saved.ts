import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

/** What a session remembers about the link. The entries are those of pi-link 0.5, with more fields. */
export interface Saved {
  name?: string;
  /** The first of the sessions that have handed this name on, each superseding the last. */
  lineage: string;
  /** Set by /link-connect and /link-disconnect. */
  active?: boolean;
}

export function readSaved({ sessionManager }: ExtensionContext): Saved {
  const id = sessionManager.getSessionId();
  const saved: Saved = { lineage: id };
  for (const entry of sessionManager.getEntries()) {
    if (entry.type !== "custom") continue;
    const { name, lineage, active, sessionId = id } = (entry.data ?? {}) as Record<string, unknown>;
    // A fork copies its parent's entries, which speak for the parent alone.
    if (sessionId !== id) continue;
    if (entry.customType === "link-active" && typeof active === "boolean") saved.active = active;
    if (entry.customType === "link-name" && typeof name === "string") {
      saved.name = name;
      saved.lineage = typeof lineage === "string" ? lineage : id;
    }
  }
  return saved;
}

export function saveName(pi: ExtensionAPI, ctx: ExtensionContext, name: string, lineage: string): void {
  pi.appendEntry("link-name", { name, sessionId: ctx.sessionManager.getSessionId(), lineage });
}

export function saveActive(pi: ExtensionAPI, ctx: ExtensionContext, active: boolean): void {
  pi.appendEntry("link-active", { active, sessionId: ctx.sessionManager.getSessionId() });
}
