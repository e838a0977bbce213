import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Config } from "../../link/base/config.ts";
import { readingsOf } from "../../link/base/names.ts";
import { projectOf } from "../../link/net/project.ts";
import { loadSqlite } from "../../link/store/sqlite.ts";
import { parseRecord } from "../sessions/json.ts";

const LOCK_MS = 120_000;

/** What `up` last found in a project's team file. Other commands go by this, so a file alone has no effect. */
export interface TeamRecord {
  name: string;
  /** The last to use the name, which one project has at a time. */
  project: string;
  /** By address. `entry` is what the file said of a member when that was started. */
  members: Record<string, { cwd: string; entry: string }>;
  /** The socket of the tmux server that it was started on. */
  socket?: string;
}

const folderOf = ({ dir, port }: Config): string => join(dir, `teams-${port}`);
const pathOf = (config: Config, team: string): string => join(folderOf(config), `${team}.json`);

/** That of the project in which this command runs. */
export function readRecord(config: Config): TeamRecord | undefined {
  const folder = folderOf(config);
  if (!existsSync(folder)) return undefined;
  const project = projectOf(process.cwd());
  const files = readdirSync(folder).filter((file) => file.endsWith(".json"));
  const records = files.map((file) => parseRecord(readFileSync(join(folder, file))));
  return records.find((record) => record?.project === project) as TeamRecord | undefined;
}

/** Call it under `lockRecords`. */
export function saveRecord(config: Config, record: TeamRecord): void {
  const [path, earlier] = [pathOf(config, record.name), readRecord(config)];
  writeFileSync(`${path}.tmp`, `${JSON.stringify(record)}\n`, { mode: 0o600 });
  renameSync(`${path}.tmp`, path);
  if (earlier && earlier.name !== record.name) rmSync(pathOf(config, earlier.name));
}

/** Keeps two `up`s from both starting a member. Node has no file locks, so SQLite takes it. Returns the undo. */
export function lockRecords(config: Config): () => void {
  mkdirSync(folderOf(config), { recursive: true, mode: 0o700 });
  const lock = new (loadSqlite().DatabaseSync)(join(folderOf(config), "lock"), { timeout: LOCK_MS });
  lock.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
  return () => lock.close();
}

/** The address of the member that has this name, with or without the team's. */
export function addressIn(record: TeamRecord | undefined, name: string): string | undefined {
  return record && readingsOf(name, record.name).find((address) => Object.hasOwn(record.members, address));
}
