import * as Args from "@oclif/core/args";
import { become, findProgram } from "../adapters/process.ts";
import { PROGRAMS } from "../adapters/programs.ts";
import { commandNames } from "../cli/package.ts";
import { refuseTypo, splitLaunchArgs } from "../cli/pi/args.ts";
import { chooseCopy } from "../cli/pi/copies.ts";
import { piContextOf, SessionCommand, showPath } from "../cli/sessions/command.ts";
import type { Session } from "../cli/sessions/file.ts";
import { agentDirOf } from "../cli/sessions/location.ts";
import { isGone } from "../cli/sessions/lookup.ts";
import { type Config, readConfig } from "../link/base/config.ts";
import { LinkError } from "../link/base/errors.ts";
import { checkName } from "../link/base/names.ts";

export default class Launch extends SessionCommand {
  static override enableJsonFlag = false;
  static override summary = "Resume or create the named session, and open it in a linked Pi.";
  static override description =
    "`launch` may be left out, unless the name is a command, or is new and one slip from one. " +
    "All flags after the name go to Pi, except -g.";
  static override usage = "launch NAME [-g] [PI FLAGS] [-- PROMPT]";
  static override examples = [
    { description: "Resume or create `builder` here", command: "<%= config.bin %> builder" },
    { description: "Resume it, wherever it was started", command: "<%= config.bin %> builder -g" },
    {
      description: "Give Pi a flag and a first prompt",
      command: '<%= config.bin %> reviewer --model sonnet -- "Review what builder sends you."',
    },
  ];
  static override args = {
    name: Args.string({
      description: "Names the session and the terminal.",
      required: true,
      ignoreStdin: true,
    }),
  };

  async run(): Promise<void> {
    const [flag, agent, other, ...rest] = this.argv;
    const load = flag === "--agent" && PROGRAMS[agent as "claude"];
    if (load) {
      const launch = { config: readConfig(process.env), name: checkName(other ?? ""), cwd: process.cwd() };
      return (await load()).launch({ ...launch, args: rest });
    }
    const { ours, forwarded, piFlags } = splitLaunchArgs(this.argv, commandNames());
    const { args, flags } = await this.parse(Launch, ours);
    const name = checkName(args.name);
    const { session, miss } = this.findSession(name, flags);
    if (!session) refuseTypo(name, process.argv.slice(2), commandNames());
    findProgram("pi");
    const config = readConfig(process.env);
    if (session) await refuseIfOpen(session, config);

    const context = piContextOf(flags);
    const isMoved = session !== undefined && isGone(session.cwd);
    const cwd = (!isMoved && session?.cwd) || context.cwd;
    const { copy, args: extension } = chooseCopy(piFlags, agentDirOf(context), cwd);
    if (copy.version.startsWith("0.")) {
      this.note(
        `Pi will load pi-link ${copy.version} from ${showPath(copy.root)}, which cannot link with this version. ` +
          "Find it with `pi list`, and remove it with `pi remove`.",
      );
    }

    if (!session) this.note(`${miss} Starting a new one.`);
    else if (isMoved)
      this.note(`${showPath(session.cwd)} is gone. Continuing its session in ${showPath(cwd)}.`);
    else this.note(`Resuming ${showPath(session.path)}`);
    // A session is bound to its directory, and a fork is Pi's way to give it another.
    const selection = session ? [isMoved ? "--fork" : "--session", session.path] : [];
    await become("pi", [...selection, ...extension, `--link-name=${name}`, ...forwarded]);
  }
}

/** Pi does not lock a session, and two that write to one file tangle its history. */
async function refuseIfOpen(session: Session, config: Config): Promise<void> {
  const { fetchStatus } = await import("../link/net/status.ts");
  // Without a hub of ours, no terminal is linked. The extension reports a port that others hold.
  const answer = await fetchStatus(config).catch(() => undefined);
  if (!answer || answer.stranger) return;
  const holder = answer.status.terminals.find((terminal) => terminal.session === session.id);
  if (!holder) return;
  throw new LinkError(
    "session_open",
    `This session is already open in the terminal "${holder.name}". Use that one, or choose another name.`,
  );
}
