import type { OtherAgent } from "../../adapters/program.ts";
import { PROGRAMS } from "../../adapters/programs.ts";
import { listSavedSessions, readSavedSession } from "../../adapters/saved.ts";
import type { Config } from "../../link/base/config.ts";
import { LinkError } from "../../link/base/errors.ts";
import { piContextOf, type SessionJson } from "./command.ts";
import { findSession } from "./find.ts";
import { isSameDirectory } from "./lookup.ts";

/** The sessions of programs other than Pi, in this directory or in all. */
export function listOtherSessions(config: Config, isGlobal: boolean): SessionJson[] {
  return listSavedSessions(config)
    .filter(({ cwd }) => isGlobal || isSameDirectory(process.cwd(), cwd))
    .map(({ name, id, path, cwd, modified, agent }) => ({
      name,
      id,
      path,
      cwd,
      modified: new Date(modified),
      messages: null,
      agent,
    }));
}

/** A name that has a session here in one other program, and none in Pi, means that one. */
export function onlyOtherAgent(config: Config, name: string): OtherAgent | undefined {
  const others = Object.keys(PROGRAMS) as OtherAgent[];
  const [agent, ...more] = others.filter((agent) =>
    readSavedSession(config, { agent, name, cwd: process.cwd() }),
  );
  if (!agent || findSession(name, piContextOf({}), false, () => {}).session) return undefined;
  if (more.length === 0) return agent;
  throw new LinkError(
    "ambiguous",
    `"${name}" has a session in ${[agent, ...more].join(" and in ")}. Choose with --agent.`,
  );
}
