import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Config } from "../../link/base/config.ts";

/** This file runs only in the bundle, where it lies two folders deep. */
const ROOT = fileURLToPath(new URL("../..", import.meta.url));
/** Claude Code runs its TypeScript as it is. */
export const MOD_SOURCE = join(ROOT, "src/adapters/claude/mod");
/** The build of main.ts. */
export const CHILD = join(ROOT, "dist/adapters/claude.js");

/**
 * Copies the mod into the link's folder, as Claude Code writes beside it. It also reloads a mod that changes,
 * so each version has its own folder, and an update leaves the running members alone.
 */
export function installMod({ dir }: Config): string {
  const hooks = readdirSync(join(MOD_SOURCE, "hooks")).map((name) => join("hooks", name));
  const files = [".claude-plugin/plugin.json", ...hooks].map((path) => ({
    path,
    text: readFileSync(join(MOD_SOURCE, path), "utf8"),
  }));
  const version = createHash("sha256").update(JSON.stringify(files)).digest("hex").slice(0, 12);
  const folder = join(dir, "claude", version);
  if (existsSync(folder)) return folder;

  const draft = `${folder}.${process.pid}.tmp`;
  for (const { path, text } of files) {
    mkdirSync(dirname(join(draft, path)), { recursive: true, mode: 0o700 });
    writeFileSync(join(draft, path), text);
  }
  try {
    renameSync(draft, folder);
  } catch (error) {
    rmSync(draft, { recursive: true });
    // Another launch may have been first.
    if (!existsSync(folder)) throw error;
  }
  return folder;
}
