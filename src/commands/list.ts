import { piContextOf, SessionCommand, type SessionJson, toSessionJson } from "../cli/sessions/command.ts";
import { listSessions } from "../cli/sessions/find.ts";
import { isGone } from "../cli/sessions/lookup.ts";
import { listOtherSessions } from "../cli/sessions/other-agents.ts";
import { showPath } from "../cli/show.ts";
import { readConfig } from "../link/base/config.ts";
import { formatDuration, printableLine } from "../link/base/text.ts";

export default class List extends SessionCommand {
  static override summary = "List saved link sessions, the most recently active first.";
  static override description =
    "Reads Pi's session files, and the link's own for other agents. For who is connected right now, use `status`.";
  static override examples = [
    { description: "This directory's sessions", command: "<%= config.bin %> list" },
    { description: "Those of every directory, for a script", command: "<%= config.bin %> list -g --json" },
  ];

  async run(): Promise<SessionJson[]> {
    const { flags } = await this.parse(List);
    const history = listSessions(piContextOf(flags), flags.global, (warning) => this.note(warning));
    const ofPi = history.sessions.filter(({ claims }) => claims.length > 0).map(toSessionJson);
    const ofOthers = listOtherSessions(readConfig(process.env), flags.global);
    const sessions = [...ofPi, ...ofOthers].sort((a, b) => +b.modified - +a.modified);
    if (history.unreadable.length > 0) process.exitCode = 1;
    if (!this.jsonEnabled()) this.log(await describe(sessions, flags.global));
    return sessions;
  }
}

async function describe(sessions: SessionJson[], global: boolean): Promise<string> {
  if (sessions.length === 0) {
    const scope = global ? "any directory" : "this directory; --global looks in the others too";
    return `No link sessions in ${scope}.\nStart one: pi-link <name>`;
  }
  const [{ renderTable }, { style }] = await Promise.all([
    import("../cli/table.ts"),
    import("../cli/style.ts"),
  ]);
  const isMixed = sessions.some(({ agent }) => agent);
  const table = renderTable(
    ["NAME", ...(isMixed ? ["AGENT"] : []), ...(global ? ["CWD"] : []), "MODIFIED", "MESSAGES", "ID"],
    sessions.map(({ name, cwd, modified, messages, id, agent = "pi" }) => [
      name,
      ...(isMixed ? [agent] : []),
      ...(global ? [`${showPath(cwd)}${isGone(cwd) ? " (gone)" : ""}`] : []),
      `${formatDuration(Date.now() - modified.getTime())} ago`,
      String(messages ?? "?"),
      // Pi's ids begin with the time, so it is their end that tells them apart.
      style.dim(printableLine(id.slice(-8))),
    ]),
  );
  return `${table}\n\n${style.dim("Resume: pi-link <name>")}`;
}
