import type { Config } from "../../link/base/config.ts";
import { LinkError } from "../../link/base/errors.ts";
import { groupOf } from "../../link/base/names.ts";
import type { TerminalStatus } from "../../link/protocol/status.ts";
import { isControllable } from "../../link/protocol/values.ts";
import { isAt, whoIsOnline } from "../online.ts";
import type { Team, TeamMember } from "./file.ts";
import type { TeamRecord } from "./record.ts";
import { teamInUse } from "./tmux.ts";

/** The members that are on the link. Throws if a name, or the team's, is in use elsewhere. */
export async function runningMembers(config: Config, team: Team): Promise<Set<TeamMember>> {
  const running = new Set<TeamMember>();
  for (const { name, cwd, project } of await whoIsOnline(config)) {
    if (groupOf(name) !== team.name) continue;
    const member = team.members.find(({ address }) => address === name);
    if (member && isAt(member.cwd, { cwd })) running.add(member);
    else if (member && project === team.project) {
      throw new LinkError(
        "name_taken",
        `Nothing was done, as "${name}" runs in ${cwd}, and belongs in ${member.cwd}. Close it, or run \`pi-link down\`.`,
      );
    } else if (member || (project !== undefined && project !== team.project))
      throw teamInUse(`"${name}" is on the link from ${cwd}`);
  }
  return running;
}

/** Those on the link in the team's group. Another project may have taken a name while the team was down. */
export async function membersOnline(
  config: Config,
  { name, project, members }: TeamRecord,
): Promise<Record<"ours" | "others", string[]>> {
  const group = (await whoIsOnline(config)).filter((terminal) => groupOf(terminal.name) === name);
  const isOurs = (terminal: TerminalStatus): boolean =>
    isControllable(terminal) && (terminal.project === project || isAt(members[terminal.name]?.cwd, terminal));
  const namesOf = (ours: boolean): string[] =>
    group.filter((each) => isOurs(each) === ours).map((each) => each.name);
  return { ours: namesOf(true), others: namesOf(false) };
}
