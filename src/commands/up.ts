import { existsSync } from "node:fs";
import { join } from "node:path";
import * as Args from "@oclif/core/args";
import { LinkCommand } from "../cli/command.ts";
import { showPath } from "../cli/show.ts";
import { style } from "../cli/style.ts";
import type { Arrival } from "../cli/team/arrivals.ts";
import { readTeam, requireMember, starterFor, type Team } from "../cli/team/file.ts";
import { type Report, startMembers } from "../cli/team/start.ts";
import { timeoutFlag } from "../cli/waiting.ts";
import { readConfig } from "../link/base/config.ts";
import { LinkError } from "../link/base/errors.ts";
import { printableLine } from "../link/base/text.ts";
import { ancestorsOf, projectOf, TEAM_FILE } from "../link/net/project.ts";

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
    const team = requireTeam();
    const wanted = [...new Set(args.names?.map((name) => requireMember(team, name)) ?? team.members)];
    const { session, starting } = await startMembers(config, team, wanted, {
      say: (address, news) => this.log(style.dim(printableLine(`  ${address}: ${news}`))),
      report: (report) => this.report(report),
    });
    if (starting.length > 0) {
      const { watchArrivals } = await import("../cli/team/arrivals.ts");
      for await (const arrival of watchArrivals(config, session, starting, flags.timeout))
        this.report(reportOf(arrival));
    }

    const failures = this.reports.filter(({ state }) => state === "failed").length;
    if (failures > 0) process.exitCode = 1;
    const count = `${wanted.length - failures} of ${wanted.length} up`;
    this.log(
      `\n${count}. \`pi-link attach\` shows the team (Ctrl+B and then d leaves it), and \`pi-link down\` ends it.`,
    );
    return { team: team.name, members: this.reports };
  }

  private report(report: Report): void {
    const { name, state, message, lines = [] } = report;
    this.reports.push(report);
    const mark = state === "failed" ? style.red("✗") : style.green("✓");
    this.log(`${mark} ${printableLine(message ? `${name}: ${message}` : name)}`);
    for (const line of lines) this.log(style.dim(`  │ ${printableLine(line)}`));
  }
}

function requireTeam(): Team {
  const project = projectOf(process.cwd());
  const team = readTeam(project);
  if (team) return team;
  const path = join(project, TEAM_FILE);
  const nearby = ancestorsOf(process.cwd())
    .map((folder) => join(folder, TEAM_FILE))
    .find(existsSync);
  if (nearby && nearby !== path) {
    const rule = "a repository has one team, whose file is at the top of its main worktree";
    throw new LinkError(
      "no_team",
      `${showPath(nearby)} has no effect, as ${rule}. Move it to ${showPath(path)}.`,
    );
  }
  throw new LinkError(
    "no_team",
    `This project has no team yet. Save this as ${showPath(path)}, and run it again:\n\n${starterFor(project)}`,
  );
}

function reportOf(arrival: Arrival): Report {
  const { address: name } = arrival.member;
  if ("cause" in arrival) return { name, state: "failed", message: arrival.cause, lines: arrival.lines };
  const { paused } = arrival.peer;
  return { name, state: "started", message: paused && `paused: ${paused}` };
}
