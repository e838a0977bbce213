import { realpathSync } from "node:fs";
import { findProgram } from "../../adapters/process.ts";
import { AGENTS } from "../../adapters/program.ts";
import { readSavedSession } from "../../adapters/saved.ts";
import type { Config } from "../../link/base/config.ts";
import { LinkError, messageOf } from "../../link/base/errors.ts";
import { makeFolder } from "../../link/net/folder.ts";
import { ownCommand } from "../package.ts";
import { piArguments } from "../pi/invocation.ts";
import { findSession } from "../sessions/find.ts";
import { showPath } from "../show.ts";
import type { Team, TeamMember } from "./file.ts";
import { lockRecords, readRecord, saveRecord, type TeamRecord } from "./record.ts";
import { membersOnline, runningMembers } from "./running.ts";
import type { Invocation } from "./start-script.ts";
import { TmuxSession, tmuxFault } from "./tmux.ts";
import { prepareDirectory, requireCommit } from "./worktree.ts";

export interface Report {
  name: string;
  state: "running" | "started" | "failed";
  message?: string;
  /** The last on the screen of one that failed. */
  lines?: string[];
}

interface Progress {
  /** A step on the way. */
  say(address: string, news: string): void;
  report(report: Report): void;
}

const RESTART = "`pi-link down` and `pi-link up`";

const entryOf = ({ agent, settings }: TeamMember): string => JSON.stringify({ agent, ...settings });

/** Opens a window for each of `wanted` that is missing, and returns those that have yet to join. */
export async function startMembers(
  config: Config,
  team: Team,
  wanted: readonly TeamMember[],
  { say, report }: Progress,
): Promise<{ session: TmuxSession; starting: TeamMember[] }> {
  makeFolder(config);
  const unlock = lockRecords(config);
  try {
    const earlier = readRecord(config);
    if (earlier && earlier.name !== team.name) await refuseIfRunning(config, earlier);
    const running = await runningMembers(config, team);
    const missing = wanted.filter((member) => !running.has(member));
    requireCommit(team, missing);
    for (const agent of new Set(missing.map(({ agent }) => agent))) findProgram(agent);

    const session = new TmuxSession(config, { ...team, socket: earlier?.socket });
    const panes = session.panes();
    const isAlive = (member: TeamMember): boolean =>
      running.has(member) || panes.get(member.name)?.isDead === false;
    const record = recordOf(team, (member) => isAlive(member) && earlier?.members[member.address]?.entry);
    // It gives the file its effect, which without tmux is all that can be done.
    saveRecord(config, { ...record, socket: session.socket });
    if (missing.length > 0) requireTmux(team, missing);

    for (const [name, { isDead }] of panes) {
      const address = `${name}@${team.name}`;
      if (!isDead && earlier?.members[address] && !record.members[address])
        say(address, `still runs, though the file no longer has it. ${RESTART} end it.`);
    }
    for (const member of wanted.filter((each) => running.has(each))) {
      const isStale = record.members[member.address]?.entry !== entryOf(member);
      const message = isStale
        ? `still runs as the file was before. ${RESTART} apply the change.`
        : "was running";
      report({ name: member.address, state: "running", message });
    }
    const starting = missing.filter((member) => {
      if (isAlive(member)) return true;
      try {
        const dead = panes.get(member.name);
        session.open(
          member.name,
          prepare(config, team, member, (news) => say(member.address, news)),
        );
        if (dead) session.close([dead]);
        return true;
      } catch (error) {
        report({ name: member.address, state: "failed", message: messageOf(error) });
        return false;
      }
    });
    saveRecord(config, { ...record, socket: session.socket });
    return { session, starting };
  } finally {
    unlock();
  }
}

function recordOf(
  { name, project, members }: Team,
  startedAs: (member: TeamMember) => string | false | undefined,
): TeamRecord {
  const entries = members.map((member) => [
    member.address,
    { cwd: member.cwd, entry: startedAs(member) || entryOf(member) },
  ]);
  return { name, project, members: Object.fromEntries(entries) };
}

/** The two teams would share their worktrees. */
async function refuseIfRunning(config: Config, earlier: TeamRecord): Promise<void> {
  const { ours } = await membersOnline(config, earlier);
  if (ours.length === 0 && new TmuxSession(config, earlier).panes().size === 0) return;
  throw new LinkError(
    "name_taken",
    `This project's team still runs as "${earlier.name}". Run \`pi-link down\` first.`,
  );
}

function requireTmux({ project }: Team, missing: readonly TeamMember[]): void {
  const fault = tmuxFault();
  if (!fault) return;
  const commands = missing.map(({ name }) => `  pi-link launch ${name}`);
  const advice = `${fault} Or run each of these in a terminal of its own, in ${showPath(project)}:`;
  throw new LinkError("no_tmux", [advice, ...commands].join("\n"));
}

/** Another program needs our launcher. Pi does not, which saves a start of Node for each member. */
function prepare(config: Config, team: Team, member: TeamMember, note: (news: string) => void): Invocation {
  const { address, agent, cwd, settings } = member;
  const news = prepareDirectory(team, member);
  if (news) note(news);
  if (agent !== "pi") {
    const isResumed = readSavedSession(config, { agent, name: address, cwd: realpathSync(cwd) });
    note(`${isResumed ? "resuming its session in" : "starting"} ${AGENTS[agent].title}`);
    if (news && agent === "codex")
      note("Codex's sandbox asks before each commit in a worktree, as that writes to the project's .git.");
    return { cwd: team.project, argv: ownCommand("launch", "--agent", agent, address) };
  }
  const context = { cwd: realpathSync(cwd), env: process.env };
  const lookup = findSession(address, context, false, note);
  note(lookup.session ? "resuming its session" : "starting");
  return { cwd, argv: ["pi", ...piArguments({ name: address, context, lookup, settings, note })] };
}
