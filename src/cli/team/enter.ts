import type { Config } from "../../link/base/config.ts";
import { LinkError } from "../../link/base/errors.ts";
import { attachTo } from "./attach.ts";
import type { Team, TeamMember } from "./file.ts";
import { runningMembers } from "./running.ts";
import { TmuxSession } from "./tmux.ts";
import { lacksWorktree, prepareDirectory, requireCommit } from "./worktree.ts";

/** Shows a member's window if it has one and `mayShow`. Otherwise it readies this process to become that member. */
export async function enterAs(
  config: Config,
  team: Team,
  member: TeamMember,
  mayShow: boolean,
  note: (news: string) => void,
): Promise<"shown" | undefined> {
  const session = mayShow ? new TmuxSession(config, team) : undefined;
  const pane = session?.panes().get(member.name);
  if (session && pane && !pane.isDead) return attachTo(config, session, pane).then(() => "shown");
  if ((await runningMembers(config, team)).has(member)) {
    throw new LinkError(
      "session_open",
      `"${member.address}" is running already. Use its terminal, or end the team with \`pi-link down\`.`,
    );
  }
  if (lacksWorktree(member)) requireCommit(team);
  const news = prepareDirectory(team, member);
  if (news) note(`${member.address}: ${news}`);
  process.chdir(member.cwd);
  process.env.PI_LINK_DIR = config.dir;
  return undefined;
}
