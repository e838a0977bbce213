import { LinkError } from "./errors.ts";

export const OLDEST_PI = "1.3";
/** The first with `node:sqlite`, and on which `ws` runs. */
const OLDEST_BUN = "1.4";

/** By the standard collator, as this must work before any package has loaded. */
export function isOlder(version: string, oldest: string): boolean {
  return version.localeCompare(oldest, "en", { numeric: true }) < 0;
}

/** `bun` is the version of Bun, or undefined for Node. */
export function checkRuntime(bun: string | undefined): void {
  if (bun === undefined || !isOlder(bun, OLDEST_BUN)) return;
  throw new LinkError(
    "old_runtime",
    `pi-link needs Bun ${OLDEST_BUN} or later, and this runs on Bun ${bun}. ` +
      "Update Bun, or install Pi for Node: npm install -g @earendil-works/pi-coding-agent",
  );
}
