import { LinkError } from "../../link/base/errors.ts";
import { skipLeadingFlags } from "../route.ts";
import { suggest } from "../typos.ts";

/** Pi's flags that take the next word as their value, whatever it looks like. */
const VALUE_FLAGS = new Set(
  `--provider --model --models --api-key --thinking --system-prompt --append-system-prompt --name -n
   --session-dir --agent-dir --tools -t --exclude-tools -xt --extension -e --skill --prompt-template
   --theme --export`.split(/\s+/),
);

const SESSION_FLAGS = new Set(
  "--session --session-id --continue -c --resume -r --fork --no-session".split(" "),
);

/** Flags for Pi that also decide where the launcher looks. */
const SHARED_FLAGS = new Set(["--agent-dir", "--session-dir"]);

export interface PiFlag {
  flag: string;
  value?: string;
}

interface LaunchArgs {
  /** The name and the flags that the launcher itself must read. */
  ours: string[];
  /** For Pi, untouched and in order. */
  forwarded: string[];
  /** The flags among `forwarded`, with their values. */
  piFlags: PiFlag[];
}

/** Our flags and the name, and what follows them. oclif would reorder an agent's flags, and reject unknown ones. */
export function splitAtName(argv: string[], commands: string[]): { head: string[]; tail: string[] } {
  const at = skipLeadingFlags(argv);
  const name = argv[at];
  if (name === undefined) throw usage("Which session? Give its name, as in: pi-link builder");
  if (name.startsWith("-")) {
    const hint = name.startsWith("--") ? suggest(name.slice(2), commands) : undefined;
    throw usage(
      `Unknown flag ${name}. ${hint ? `Did you mean: pi-link ${hint}` : "Pi's flags go after the name."}`,
    );
  }
  return { head: argv.slice(0, at + 1), tail: argv.slice(at + 1) };
}

export function splitPiArgs(head: string[], tail: string[], commands: string[]): LaunchArgs {
  const args: LaunchArgs = { ours: [...head], forwarded: [], piFlags: [] };
  for (const [at, flag] of head.entries())
    if (SHARED_FLAGS.has(flag)) args.forwarded.push(flag, head[at + 1] ?? "");
  const words = [...tail];
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    if (word === "--") args.forwarded.push(word, ...words.splice(0));
    else if (word === "-g" || word === "--global") args.ours.push(word);
    else if (word.startsWith("@")) args.forwarded.push(word);
    else if (word.startsWith("-"))
      addFlag(args, word, takesValue(word, words[0]) ? words.shift() : undefined);
    else throw strayWord(head.at(-1) ?? "", word, commands);
  }
  return args;
}

/** An extension may define any flag, so an unknown one gets a following word, as it does in Pi. */
function takesValue(flag: string, next: string | undefined): boolean {
  return VALUE_FLAGS.has(flag) || (next !== undefined && !flag.includes("=") && !/^[-@]/.test(next));
}

function addFlag(args: LaunchArgs, word: string, value: string | undefined): void {
  const [flag = word] = word.split("=");
  if (SESSION_FLAGS.has(flag)) {
    throw usage(
      `${flag} chooses a session, and so does the name. Drop it, or run: pi --link-name=NAME ${flag}`,
    );
  }
  if (flag === "--link-name") throw usage("The session's name is its link name. Drop --link-name.");
  const words = value === undefined ? [word] : [word, value];
  if (SHARED_FLAGS.has(flag)) {
    if (value === undefined) throw usage(`Pi takes this flag as two words: ${flag} DIR`);
    args.ours.push(`${flag}=${value}`);
  }
  args.forwarded.push(...words);
  args.piFlags.push({ flag, value });
}

function strayWord(name: string, word: string, commands: string[]): LinkError {
  const command = suggest(name, commands);
  const cure = command
    ? `Did you mean: pi-link ${command} ${word}`
    : "Quote a name that has spaces, and put a prompt for Pi after --.";
  return usage(`Unexpected "${word}" after the session name "${name}". ${cure}`);
}

function usage(message: string): LinkError {
  return new LinkError("usage", message);
}
