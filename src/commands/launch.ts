import { existsSync } from "node:fs";
import { join } from "node:path";
import * as Args from "@oclif/core/args";
import * as Flags from "@oclif/core/flags";
import { become } from "../adapters/process.ts";
import type { Settings } from "../adapters/program.ts";
import { PROGRAMS } from "../adapters/programs.ts";
import { readSavedSession } from "../adapters/saved.ts";
import { commandNames } from "../cli/package.ts";
import { splitAtName, splitPiArgs } from "../cli/pi/args.ts";
import { piArguments } from "../cli/pi/invocation.ts";
import { piContextOf, SessionCommand } from "../cli/sessions/command.ts";
import { findSession } from "../cli/sessions/find.ts";
import { refuseIfOpen } from "../cli/sessions/open.ts";
import { onlyOtherAgent } from "../cli/sessions/other-agents.ts";
import { showPath } from "../cli/show.ts";
import type { TeamMember } from "../cli/team/file.ts";
import { addressIn, readRecord } from "../cli/team/record.ts";
import { refuseTypo } from "../cli/typos.ts";
import { type Config, readConfig } from "../link/base/config.ts";
import { LinkError } from "../link/base/errors.ts";
import { checkName } from "../link/base/names.ts";
import { projectOf, TEAM_FILE } from "../link/net/project.ts";
import { AGENT_NAMES } from "../link/protocol/agents.ts";

export default class Launch extends SessionCommand {
  static override enableJsonFlag = false;
  static override summary = "Resume or create the named session, and open it in a linked agent.";
  static override description =
    "`launch` may be left out, unless the name is a command, or is new and one slip from one. " +
    "All flags after the name go to the agent, except -g for Pi. " +
    "A member of this project's team is shown if it runs in tmux, and else started as the team file says.";
  static override usage = "launch [--agent claude|codex] [--headless] NAME [-g] [ITS FLAGS] [-- PROMPT]";
  static override examples = [
    { description: "Resume or create `builder` here", command: "<%= config.bin %> builder" },
    { description: "Resume it, wherever it was started", command: "<%= config.bin %> builder -g" },
    {
      description: "Give Pi a flag and a first prompt",
      command: '<%= config.bin %> reviewer --model sonnet -- "Review what builder sends you."',
    },
    { description: "Codex as a member", command: "<%= config.bin %> launch --agent codex reviewer" },
  ];
  static override args = {
    name: Args.string({
      description: "Names the session and the terminal.",
      required: true,
      ignoreStdin: true,
    }),
  };
  static override flags = {
    agent: Flags.option({ options: AGENT_NAMES, summary: "The program. Before the name." })(),
    headless: Flags.boolean({
      summary: "Run Pi with no screen, for a container or a service. Before the name.",
    }),
  };

  async run(): Promise<void> {
    const { head, tail } = splitAtName(this.argv, commandNames());
    const { args, flags } = await this.parse(Launch, head);
    const config = readConfig(process.env);
    const isPlain = tail.length === 0 && !flags.agent && !flags.headless;
    const member = await this.enterTeam(config, checkName(args.name), isPlain);
    if (member === "shown") return;
    const { address: name = checkName(args.name), settings } = member ?? {};
    const agent = flags.agent ?? member?.agent ?? onlyOtherAgent(config, name);
    if (!agent || agent === "pi") return this.launchPi(config, name, settings, head, tail);
    if (flags.headless)
      throw new LinkError("usage", `Only Pi runs with no screen. Drop --headless, or use --agent pi.`);
    const cwd = process.cwd();
    await refuseIfOpen(config, readSavedSession(config, { agent, name, cwd })?.id);
    await (await PROGRAMS[agent]()).launch({ config, name, cwd, args: tail, ...settings });
  }

  /** For a member of this project's team, shows its window if it may, or else moves to its directory. */
  private async enterTeam(
    config: Config,
    name: string,
    mayShow: boolean,
  ): Promise<TeamMember | "shown" | undefined> {
    const project = projectOf(process.cwd());
    const record = readRecord(config);
    const address = addressIn(record, name);
    if (!address && !existsSync(join(project, TEAM_FILE))) return undefined;
    const { enterAs, isListed, showMember } = await import("../cli/team/enter.ts");
    if (record && address) {
      if (mayShow && (await showMember(config, record, address))) return "shown";
      return enterAs(config, record, address, (news) => this.note(news));
    }
    if (isListed(project, name))
      this.note(
        `The team file has "${name}", but no effect until you run \`pi-link up\`. This is no member.`,
      );
    return undefined;
  }

  private async launchPi(
    config: Config,
    name: string,
    settings: Settings | undefined,
    head: string[],
    tail: string[],
  ): Promise<void> {
    const { ours, forwarded, piFlags } = splitPiArgs(head, tail, commandNames());
    const { flags } = await this.parse(Launch, ours);
    if (flags.headless && forwarded.includes("--"))
      throw new LinkError(
        "usage",
        "With no screen, Pi takes no first prompt. Give it work with `pi-link ask`.",
      );
    const note = (message: string): void => this.note(message);
    const context = piContextOf(flags);
    const lookup = findSession(name, context, flags.global, note);
    if (!lookup.session && !settings) refuseTypo(name, process.argv.slice(2), commandNames());
    const args = [...piArguments({ name, context, lookup, flags: piFlags, settings, note }), ...forwarded];
    await refuseIfOpen(config, lookup.session?.id);
    if (!lookup.session) note(`${lookup.miss} Starting a new one.`);
    else if (args[0] === "--session") note(`Resuming ${showPath(lookup.session.path)}`);
    if (flags.headless) await (await import("../cli/pi/headless.ts")).runHeadless(args, note);
    else await become("pi", args);
  }
}
