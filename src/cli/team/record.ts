import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Config } from "../../link/base/config.ts";
import { projectOf } from "../../link/net/project.ts";
import { parseRecord } from "../sessions/json.ts";
import type { Team } from "./file.ts";

/** That the user has run `up` for a team, and where. Until then, a team file has no effect. */
export interface TeamRecord {
  name: string;
  /** The last to use the name, which one project has at a time. */
  project: string;
  /** The directory of each address in the file, so that `down` needs no file. */
  members: Record<string, string>;
  /** The socket of the tmux server that it was started on. */
  socket?: string;
}

const folderOf = ({ dir, port }: Config): string => join(dir, `teams-${port}`);

/** More than one if the team has been renamed. */
export function recordsOf(config: Config, project: string): TeamRecord[] {
  const folder = folderOf(config);
  const files = existsSync(folder) ? readdirSync(folder).filter((file) => file.endsWith(".json")) : [];
  const records = files.map((file) => parseRecord(readFileSync(join(folder, file))));
  return records.filter((record) => record?.project === project) as unknown as TeamRecord[];
}

export function saveRecord(config: Config, record: TeamRecord): void {
  const path = join(folderOf(config), `${record.name}.json`);
  mkdirSync(folderOf(config), { recursive: true, mode: 0o700 });
  writeFileSync(`${path}.${process.pid}`, `${JSON.stringify(record)}\n`, { mode: 0o600 });
  renameSync(`${path}.${process.pid}`, path);
}

/** The team of the project that this command runs in, once `up` has been run for it. */
export async function currentTeam(config: Config): Promise<(Team & Pick<TeamRecord, "socket">) | undefined> {
  const project = projectOf(process.cwd());
  const records = recordsOf(config, project);
  if (records.length === 0) return undefined;
  const team = (await import("./file.ts")).readTeam(project);
  const record = records.find(({ name }) => name === team?.name);
  return team && record && { ...team, socket: record.socket };
}
