import { LinkError } from "../../link/base/errors.ts";
import { plural, printableLine } from "../../link/base/text.ts";
import { directoryId } from "../../link/net/directory-id.ts";
import { shellWord, showPath } from "../show.ts";
import type { Session } from "./file.ts";
import { locateSessions, type PiContext, type SessionLocation } from "./location.ts";
import { GONE, type History, isGone, isSameDirectory, readHistory } from "./lookup.ts";

type Note = (warning: string) => void;

/** The one session with a name, or else what to say of there being none. */
export type Lookup = { session: Session; miss?: undefined } | { session?: undefined; miss: string };

/** The sessions of the context's directory, or of all, with a note for all that could not be read. */
export function listSessions(
  context: PiContext,
  isGlobal: boolean,
  note: Note,
): History & { location: SessionLocation } {
  const location = locateSessions(context);
  const history = readHistory(location, isGlobal ? undefined : context.cwd);
  for (const warning of location.warnings) note(warning);
  for (const { path, reason } of history.unreadable) note(`Cannot read ${showPath(path)}: ${reason}`);
  return { ...history, location };
}

/** Reports a miss only if there is certainly no such session. */
export function findSession(name: string, context: PiContext, isGlobal: boolean, note: Note): Lookup {
  const named = ({ sessions }: History): Session[] => sessions.filter((session) => session.name === name);
  const { location, ...history } = listSessions(context, isGlobal, note);
  let candidates = named(history);
  if (candidates.length === 0 && history.unreadable.length > 0) {
    throw new LinkError(
      "unreadable",
      `Cannot tell whether "${name}" exists: ${plural(history.unreadable.length, "path")} could not be read. ` +
        "Repair what is named above, or move it away.",
    );
  }
  if (candidates.length === 0 && !isGlobal) candidates = named(readHistory(location, GONE));

  const matches = inLiveDirectories(candidates, context.cwd);
  if (matches.length > 1) throw ambiguous(name, matches);
  const session = matches[0] ?? (isGlobal ? candidates[0] : undefined);
  if (session) return { session };
  const [orphan] = candidates;
  if (!orphan) return { miss: describeMiss(name, isGlobal) };

  const isShadowed = named(readHistory(location)).some(({ cwd }) => !isGone(cwd));
  const cure = isShadowed
    ? `pi --fork ${shellWord(orphan.path)} --link-name=${shellWord(name)}`
    : `pi-link ${shellWord(name)} -g`;
  return {
    miss:
      `No session named "${name}" in this directory. One was in ${showPath(orphan.cwd)}, which is gone; ` +
      `\`${cure}\` continues that one here.`,
  };
}

function describeMiss(name: string, isGlobal: boolean): string {
  return isGlobal
    ? `No session named "${name}" in any directory.`
    : `No session named "${name}" in this directory; --global looks in the others too.`;
}

/** The sessions whose directory exists, even if it has been renamed and is now `cwd`. */
function inLiveDirectories(sessions: Session[], cwd: string): Session[] {
  const live = sessions.filter((session) => !isGone(session.cwd));
  // One that is here already continues those from before the rename.
  if (live.some((session) => isSameDirectory(cwd, session.cwd))) return live;
  const id = directoryId(cwd);
  const renamed = id && sessions.find((session) => session.directory === id && isGone(session.cwd));
  return renamed ? [renamed, ...live] : live;
}

function ambiguous(name: string, matches: Session[]): LinkError {
  const candidates = matches.map(
    ({ modified, cwd, path }) => `  ${modified.toISOString()}  ${showPath(cwd)}\n    ${printableLine(path)}`,
  );
  return new LinkError(
    "ambiguous",
    [
      `${matches.length} sessions are named "${name}":`,
      ...candidates,
      "Open one with `pi --session PATH --link`, and give it another name with /link-name.",
    ].join("\n"),
  );
}
