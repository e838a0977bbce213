import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { Env } from "../../link/base/config.ts";
import { parseRecord } from "./json.ts";

/** What decides where Pi looks: its process, and its `--agent-dir` and `--session-dir` flags. */
export interface PiContext {
  cwd: string;
  env: Env;
  agentDir?: string;
  sessionDir?: string;
}

export interface SessionLocation {
  dir: string;
  /** A custom directory holds every session; the default one has a folder for each cwd. */
  flat: boolean;
  warnings: string[];
}

/** A path as Pi reads it from a flag, a variable or a setting. */
export function resolvePiPath(path: string, base: string): string {
  return path.startsWith("file://")
    ? fileURLToPath(path)
    : resolve(base, path.replace(/^~(?=$|[\\/])/, homedir));
}

export function agentDirOf({ cwd, env, agentDir }: PiContext): string {
  return resolvePiPath(agentDir || env.PI_CODING_AGENT_DIR || "~/.pi/agent", cwd);
}

/** The object in a JSON file: empty if the file is missing or empty, undefined if it cannot be used. */
export function readJsonFile(path: string): Record<string, unknown> | undefined {
  if (!existsSync(path)) return {};
  try {
    const bytes = readFileSync(path);
    return bytes.length === 0 ? {} : parseRecord(bytes);
  } catch {
    return undefined;
  }
}

/** Follows Pi's order: the flag, the variable, the project's settings, the user's, the default. */
export function locateSessions(context: PiContext): SessionLocation {
  const agentDir = agentDirOf(context);
  const warnings: string[] = [];
  const setting = (folder: string): string | undefined => {
    const path = join(folder, "settings.json");
    const settings = readJsonFile(path);
    if (!settings) warnings.push(`Ignoring ${path}, as Pi does: it is not readable as a JSON object.`);
    // Like "", a null in the project's settings overrides the user's and selects the default.
    if (settings?.sessionDir === null) return "";
    return typeof settings?.sessionDir === "string" ? settings.sessionDir : undefined;
  };
  const custom =
    context.sessionDir ||
    context.env.PI_CODING_AGENT_SESSION_DIR ||
    (setting(join(context.cwd, ".pi")) ?? setting(agentDir));
  return custom
    ? { dir: resolvePiPath(custom, context.cwd), flat: true, warnings }
    : { dir: join(agentDir, "sessions"), flat: false, warnings };
}

/** Pi's folder for a cwd. Several directories can share one, so a session's header has the last word. */
export function folderNameOf(cwd: string): string {
  return `--${cwd.replace(/^[/\\]/, "").replace(/[/\\:]/g, "-")}--`;
}
