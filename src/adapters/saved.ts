import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Pause } from "../link/agent/pauses.ts";
import type { Config } from "../link/base/config.ts";
import { LinkError, messageOf } from "../link/base/errors.ts";
import type { PendingAsk } from "../link/client/pending-asks.ts";
import type { OtherAgent } from "./program.ts";

/** A name in a directory has one session for each program. */
export interface SessionKey {
  agent: OtherAgent;
  name: string;
  cwd: string;
}

/** What Pi keeps in its session file. The files of the other programs are not ours to write to. */
interface SavedSession extends SessionKey {
  /** The program's own id for the session. */
  id: string;
  /** In milliseconds since the epoch. */
  modified: number;
  pause?: Pause;
  readIds: string[];
  asks: PendingAsk[];
}

const folderOf = ({ dir }: Config): string => join(dir, "sessions");

function pathOf(config: Config, { agent, name, cwd }: SessionKey): string {
  // Not imported, as most commands find no such folder, and it takes 5 ms to load.
  const { createHash } = process.getBuiltinModule("node:crypto");
  const hash = createHash("sha256").update(`${name}\n${cwd}`).digest("hex");
  return join(folderOf(config), `${agent}-${hash.slice(0, 20)}.json`);
}

export function readSavedSession(config: Config, key: SessionKey): SavedSession | undefined {
  const path = existsSync(folderOf(config)) && pathOf(config, key);
  return path && existsSync(path) ? read(path) : undefined;
}

/** Those of every directory, each with its file. */
export function listSavedSessions(config: Config): (SavedSession & { path: string })[] {
  const folder = folderOf(config);
  const files = existsSync(folder) ? readdirSync(folder).filter((file) => file.endsWith(".json")) : [];
  return files.map((file) => ({ ...read(join(folder, file)), path: join(folder, file) }));
}

export function saveSession(config: Config, session: SavedSession): void {
  const path = pathOf(config, session);
  const draft = `${path}.${process.pid}.tmp`;
  mkdirSync(folderOf(config), { recursive: true, mode: 0o700 });
  writeFileSync(draft, `${JSON.stringify(session)}\n`, { mode: 0o600 });
  renameSync(draft, path);
}

function read(path: string): SavedSession {
  try {
    return JSON.parse(new TextDecoder().decode(readFileSync(path)));
  } catch (error) {
    throw new LinkError(
      "unreadable",
      `Cannot read ${path}: ${messageOf(error)}. Delete it, and its member starts a new session.`,
    );
  }
}
