import { realpathSync } from "node:fs";
import { join } from "node:path";
import * as Args from "@oclif/core/args";
import { findProgram } from "../adapters/process.ts";
import { AGENTS } from "../adapters/program.ts";
import { LinkCommand } from "../cli/command.ts";
import { ownCommand } from "../cli/package.ts";
import { piArguments } from "../cli/pi/invocation.ts";
import { findSession } from "../cli/sessions/find.ts";
import { showPath } from "../cli/show.ts";
import { style } from "../cli/style.ts";
import { readTeam, requireMember, STARTER, type Team, type TeamMember } from "../cli/team/file.ts";
import { recordsOf, saveRecord } from "../cli/team/record.ts";
import { runningMembers } from "../cli/team/running.ts";
import { type Pane, TmuxSession, tmuxFault } from "../cli/team/tmux.ts";
import { lacksWorktree, prepareDirectory, requireCommit } from "../cli/team/worktree.ts";
import { timeoutFlag } from "../cli/waiting.ts";
import { type Config, readConfig } from "../link/base/config.ts";
import { LinkError, messageOf } from "../link/base/errors.ts";
import { printableLine } from "../link/base/text.ts";
import { makeFolder } from "../link/net/folder.ts";
import { projectOf, TEAM_FILE } from "../link/net/project.ts";

interface Report {
  name: string;
  state: "running" | "started" | "failed";
  message?: string;
  /** The last on the screen of one that failed. */
  lines?: string[];
}

export default class Up extends LinkCommand {
  static override summary = "Start this project's team, as .pi/team.json describes it.";
  static override description =
    "Each member that is missing resumes its session in a window of one tmux session. " +
    "Returns when all are on the link, and exits 1 if one is not.";
  static override usage = "up [NAME...] [--timeout SECONDS] [--json]";
  static override examples = [
    { description: "The whole team", command: "<%= config.bin %> up" },
    { description: "Only two of its members", command: "<%= config.bin %> up lead dev-1" },
  ];
  static override args = {
    names: Args.string({ description: "Only these members.", multiple: true, ignoreStdin: true }),
  };
  static override flags = {
    timeout: timeoutFlag({ summary: "How long a member may take to join.", default: 60 }),
  };

  private readonly reports: Report[] = [];

  async run(): Promise<{ team: string; members: Report[] }> {
    const { args, flags } = await this.parse(Up);
    const config = readConfig(process.env);
    const team = this.readTeam();
    const wanted = [...new Set(args.names?.map((name) => requireMember(team, name)) ?? team.members)];
    const running = await runningMembers(config, team);
    const missing = wanted.filter((member) => !running.has(member));
    if (missing.some(lacksWorktree)) requireCommit(team);
    for (const { agent } of missing) findProgram(agent);

    const { session, panes } = this.openSession(config, team, missing);
    for (const { address } of wanted.filter((member) => running.has(member)))
      this.report({ name: address, state: "running", message: "was running" });
    const starting = missing.filter((member) => this.start(session, team, member, panes.get(member.name)));
    // The socket is known once there is a session.
    this.record(config, team, session.socket);
    const { watchStartUp } = await import("../cli/team/start-up.ts");
    for await (const arrival of watchStartUp(config, session, starting, flags.timeout)) {
      const { address: name } = arrival.member;
      if ("cause" in arrival)
        this.report({ name, state: "failed", message: arrival.cause, lines: arrival.lines });
      else
        this.report({
          name,
          state: "started",
          message: arrival.peer.paused && `paused: ${arrival.peer.paused}`,
        });
    }

    const failures = this.reports.filter(({ state }) => state === "failed").length;
    if (failures > 0) process.exitCode = 1;
    const count =
      failures > 0 ? `${wanted.length - failures} of ${wanted.length} are up` : `${team.name} is up`;
    this.log(`\n${count}. \`pi-link attach\` shows the team, and \`pi-link down\` ends it.`);
    return { team: team.name, members: this.reports };
  }

  private readTeam(): Team {
    const project = projectOf(process.cwd());
    const team = readTeam(project);
    if (team) return team;
    const path = showPath(join(project, TEAM_FILE));
    throw new LinkError(
      "no_team",
      `This project has no team yet. Save this as ${path}, and run it again:\n\n${STARTER}`,
    );
  }

  /** Gives the file its effect, which without tmux is all that can be done. */
  private openSession(
    config: Config,
    team: Team,
    missing: TeamMember[],
  ): { session: TmuxSession; panes: Map<string, Pane> } {
    const { socket } = recordsOf(config, team.project).find(({ name }) => name === team.name) ?? {};
    const session = new TmuxSession(config, { ...team, socket });
    const panes = session.panes();
    this.record(config, team, session.socket);
    const fault = missing.length > 0 && tmuxFault();
    if (!fault) return { session, panes };
    const commands = missing.map(({ name }) => `  pi-link launch ${name}`);
    throw new LinkError(
      "no_tmux",
      [
        `${fault} Or run each of these in a terminal of its own, in ${showPath(team.project)}:`,
        ...commands,
      ].join("\n"),
    );
  }

  private record(config: Config, { name, project, members }: Team, socket: string | undefined): void {
    makeFolder(config);
    saveRecord(config, {
      name,
      project,
      members: Object.fromEntries(members.map(({ address, cwd }) => [address, cwd])),
      socket,
    });
  }

  /** False if it has failed already. */
  private start(session: TmuxSession, team: Team, member: TeamMember, pane: Pane | undefined): boolean {
    const { name, address, agent, cwd, settings } = member;
    const say = (news: string): void => this.log(style.dim(printableLine(`  ${address}: ${news}`)));
    if (pane && !pane.isDead) return true;
    try {
      const news = prepareDirectory(team, member);
      if (news) say(news);
      // Another program needs our launcher. Pi does not, which saves a start of Node for each member.
      if (agent === "pi") {
        const context = { cwd: realpathSync(cwd), env: process.env };
        const lookup = findSession(address, context, false, say);
        session.open(name, {
          cwd,
          argv: ["pi", ...piArguments({ name: address, context, lookup, settings, note: say })],
        });
        say(lookup.session ? "resuming its session" : "starting");
      } else {
        session.open(name, { cwd: team.project, argv: ownCommand("launch", "--agent", agent, address) });
        say(`starting ${AGENTS[agent].title}`);
      }
      if (pane) session.close([pane]);
      return true;
    } catch (error) {
      this.report({ name: address, state: "failed", message: messageOf(error) });
      return false;
    }
  }

  private report(report: Report): void {
    const { name, state, message, lines = [] } = report;
    this.reports.push(report);
    const mark = state === "failed" ? style.red("✗") : style.green("✓");
    this.log(`${mark} ${printableLine(message ? `${name}: ${message}` : name)}`);
    for (const line of lines) this.log(style.dim(`  │ ${printableLine(line)}`));
  }
}
