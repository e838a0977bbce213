import { existsSync, realpathSync } from "node:fs";
import type { Config } from "../link/base/config.ts";
import { splitAddress } from "../link/base/names.ts";
import { fetchStatus } from "../link/net/status.ts";
import type { TerminalStatus } from "../link/protocol/status.ts";

/** Who is on this machine's link. Without a hub of ours, nobody is. */
export async function whoIsOnline(config: Config): Promise<TerminalStatus[]> {
  const answer = await fetchStatus(config).catch(() => undefined);
  const terminals = answer && !answer.stranger ? answer.status.terminals : [];
  return terminals.filter(({ name, project }) => project !== undefined || !splitAddress(name).machine);
}

export function isAt(directory: string | undefined, { cwd }: Pick<TerminalStatus, "cwd">): boolean {
  return directory !== undefined && existsSync(directory) && realpathSync(directory) === cwd;
}
