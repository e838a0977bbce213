import * as Args from "@oclif/core/args";
import { piContextOf, SessionCommand, type SessionJson, toSessionJson } from "../cli/sessions/command.ts";
import { findSession } from "../cli/sessions/find.ts";
import { LinkError } from "../link/base/errors.ts";
import { checkName } from "../link/base/names.ts";
import { printableLine } from "../link/base/text.ts";

export default class Resolve extends SessionCommand {
  static override summary = "Print the path of the session with this name.";
  static override description = "Exits 0 for one match, 1 for several and 2 for none.";
  static override examples = [
    { description: "Export a session", command: 'pi --export "$(<%= config.bin %> resolve builder)"' },
    { description: "Look in every directory", command: "<%= config.bin %> resolve builder -g --json" },
  ];
  static override args = {
    name: Args.string({ description: "The session's name.", required: true, ignoreStdin: true }),
  };

  async run(): Promise<SessionJson> {
    const { args, flags } = await this.parse(Resolve);
    const name = checkName(args.name);
    const { session, miss } = findSession(name, piContextOf(flags), flags.global, (warning) =>
      this.note(warning),
    );
    if (!session) throw new LinkError("not_found", miss);
    // A script needs the exact path; a screen needs a harmless one.
    this.log(process.stdout.isTTY ? printableLine(session.path) : session.path);
    return toSessionJson(session);
  }
}
