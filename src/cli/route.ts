export type Target =
  | { kind: "command"; name: string; argv: string[] }
  /** Help and the version, which oclif prints. */
  | { kind: "about"; argv: string[] };

/** Commands that may also be spelled as a flag, such as `--list`. */
const FLAG_SPELLINGS = ["list", "resolve", "status"];

/** Flags that may come before the command or the session name. */
const LEADING_FLAGS = ["-g", "--global", "--json", "--headless"];
const LEADING_OPTIONS = ["--agent", "--agent-dir", "--session-dir"];

/** In 1.0.0, each of these words opened the session of that name. */
const NEW_COMMANDS = ["attach", "cancel", "down", "reply", "resume", "stop", "tasks", "up"];

const HELP_FLAGS = ["--help", "-h"];

/** Decides what a command line means. A first word that is no command is a session to launch. */
export function route(argv: string[], commands: string[]): Target {
  const at = skipLeadingFlags(argv);
  const word = argv[at];
  const others = argv.toSpliced(at, 1);

  if (argv.length === 0) return helpOn();
  if (word === undefined) return { kind: "command", name: "launch", argv };
  if (word === "--version" || word === "-v") return { kind: "about", argv: ["--version"] };
  if (word === "help" || HELP_FLAGS.includes(word)) {
    return helpOn(commands.find((command) => command === argv[at + 1]));
  }

  const [flag, ...value] = word.split("=");
  const spelled = FLAG_SPELLINGS.find((command) => flag === `--${command}`);
  if (spelled) return commandOrHelp(spelled, value.length > 0 ? [value.join("="), ...others] : others);
  return commands.includes(word) ? commandOrHelp(word, others) : commandOrHelp("launch", argv);
}

/** Whether a person may have meant this command line to open a session. */
export function wasSessionName(command: string, [first = "-", ...rest]: string[]): boolean {
  return NEW_COMMANDS.includes(command) && first.startsWith("-") && ![first, ...rest].includes("--json");
}

/** The index of the first word that is not one of the leading flags, or their values. */
export function skipLeadingFlags(argv: string[]): number {
  let at = 0;
  for (let word = argv[at]; word !== undefined; word = argv[at]) {
    if (LEADING_FLAGS.includes(word) || word.startsWith("--agent=")) at += 1;
    else if (LEADING_OPTIONS.includes(word)) at += 2;
    else break;
  }
  return at;
}

function commandOrHelp(name: string, argv: string[]): Target {
  // Whatever follows a session name is Pi's, `--help` included.
  const end = name === "launch" ? skipLeadingFlags(argv) + 1 : argv.indexOf("--");
  const ours = end === -1 ? argv : argv.slice(0, end);
  return ours.some((word) => HELP_FLAGS.includes(word)) ? helpOn(name) : { kind: "command", name, argv };
}

function helpOn(command?: string): Target {
  return { kind: "about", argv: command ? [command, "--help"] : ["--help"] };
}
