import { findProgram } from "../../adapters/process.ts";
import type { Settings } from "../../adapters/program.ts";
import { LINK_TOOLS } from "../../link/agent/instructions.ts";
import type { Lookup } from "../sessions/find.ts";
import { agentDirOf, type PiContext } from "../sessions/location.ts";
import { isGone } from "../sessions/lookup.ts";
import { showPath } from "../show.ts";
import { suggest } from "../typos.ts";
import type { PiFlag } from "./args.ts";
import { chooseCopy } from "./copies.ts";

const PI_TOOLS = ["read", "bash", "edit", "write", "grep", "find", "ls"];

interface Plan {
  name: string;
  context: PiContext;
  lookup: Lookup;
  /** The user's own flags for Pi. */
  flags?: PiFlag[];
  settings?: Settings;
  note(message: string): void;
}

/** The arguments that open the session of that name in a linked Pi. The user's own come after them. */
export function piArguments({
  name,
  context,
  lookup: { session },
  flags = [],
  settings = {},
  note,
}: Plan): string[] {
  findProgram("pi");
  const isMoved = session !== undefined && isGone(session.cwd);
  const cwd = (!isMoved && session?.cwd) || context.cwd;
  const { copy, args: extension } = chooseCopy(flags, agentDirOf(context), cwd);
  if (copy.version.startsWith("0.")) {
    note(
      `Pi will load pi-link ${copy.version} from ${showPath(copy.root)}, which cannot link with this version. ` +
        "Find it with `pi list`, and remove it with `pi remove`.",
    );
  }
  if (isMoved) note(`${showPath(session.cwd)} is gone. Continuing its session in ${showPath(cwd)}.`);
  const { role, model, thinking, tools } = settings;
  // An extension may add any tool, so only a near miss is worth a word.
  for (const tool of tools?.filter((each) => !PI_TOOLS.includes(each)) ?? []) {
    const meant = suggest(tool, PI_TOOLS);
    if (meant) note(`Pi has no tool "${tool}" of its own. Did you mean ${meant}?`);
  }
  return [
    // A session is bound to its directory, and a fork is Pi's way to give it another.
    ...(session ? [isMoved ? "--fork" : "--session", session.path] : []),
    ...extension,
    `--link-name=${name}`,
    ...(role ? [`--link-role=${role}`] : []),
    ...(model ? ["--model", model] : []),
    ...(thinking ? ["--thinking", thinking] : []),
    ...(tools ? ["--tools", [...tools, ...LINK_TOOLS].join(",")] : []),
  ];
}
