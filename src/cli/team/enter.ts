import type { Config } from "../../link/base/config.ts";
import { LinkError } from "../../link/base/errors.ts";
import { attachTo } from "./attach.ts";
import { memberOf, readTeam, type TeamMember } from "./file.ts";
import type { TeamRecord } from "./record.ts";
import { runningMembers } from "./running.ts";
import { TmuxSession, windowOf } from "./tmux.ts";
import { prepareDirectory, requireCommit } from "./worktree.ts";

/** False if the member has no live window. */
export async function showMember(config: Config, record: TeamRecord, address: string): Promise<boolean> {
  const session = new TmuxSession(config, record);
  const pane = session.panes().get(windowOf(address));
  if (pane?.isDead !== false) return false;
  await attachTo(config, session, pane);
  return true;
}

/** Readies this process to become a member, as the file now has it. */
export async function enterAs(
  config: Config,
  { project }: TeamRecord,
  address: string,
  note: (news: string) => void,
): Promise<TeamMember> {
  const team = readTeam(project);
  const member = team && memberOf(team, address);
  if (!team || !member)
    throw new LinkError(
      "not_found",
      `The team file no longer has "${address}". Run \`pi-link up\` for its changes.`,
    );
  if ((await runningMembers(config, team)).has(member)) {
    throw new LinkError(
      "session_open",
      `"${address}" is running already. Use its terminal, or end the team with \`pi-link down\`.`,
    );
  }
  requireCommit(team, [member]);
  const news = prepareDirectory(team, member);
  if (news) note(`${address}: ${news}`);
  process.chdir(member.cwd);
  process.env.PI_LINK_DIR = config.dir;
  return member;
}

/** Whether the project's file lists this name. One that cannot be read is for `up` to report. */
export function isListed(project: string, name: string): boolean {
  try {
    const team = readTeam(project);
    return team !== undefined && memberOf(team, name) !== undefined;
  } catch {
    return false;
  }
}
