import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Config } from "../../link/base/config.ts";
import { randomId } from "../../link/base/ids.ts";
import { quote } from "../show.ts";

export interface Invocation {
  cwd: string;
  /** The program and its arguments. */
  argv: string[];
}

/** These describe the window that a program runs in, so they come from tmux. */
const OF_THE_WINDOW = ["TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TMUX", "TMUX_PANE"];
/** These describe the shell that ran `up`, or the agent in whose tool it ran. */
const OF_THE_CALLER = ["COLUMNS", "LINES", "PWD", "OLDPWD", "SHLVL", "_", "PI_SESSION_ID", "CODEX_THREAD_ID"];

/**
 * A command for tmux that runs a program with this process's environment and no other. A tmux server has its
 * own, and any user can read a command line, so the variables go through a private file that deletes itself.
 */
export function startCommand(config: Config, { cwd, argv }: Invocation): { command: string[]; file: string } {
  const isPassed = (key: string): boolean =>
    /^[A-Za-z_]\w*$/.test(key) && !OF_THE_WINDOW.includes(key) && !OF_THE_CALLER.includes(key);
  const env = Object.entries({ ...process.env, PI_LINK_DIR: config.dir }).filter(([key]) => isPassed(key));
  const lines = [
    'command -p rm -f -- "$0"',
    // With `command`, a variable that this shell keeps read-only does not end it.
    ...env.map(([key, value = ""]) => `command export ${key}=${quote(value)} 2>/dev/null`),
    `cd ${quote(cwd)} && exec ${argv.map(quote).join(" ")}`,
  ];
  const file = join(config.dir, `start-${randomId(16)}.sh`);
  mkdirSync(config.dir, { recursive: true, mode: 0o700 });
  writeFileSync(file, `${lines.join("\n")}\n`, { mode: 0o600, flag: "wx" });
  const kept = OF_THE_WINDOW.map((key) => `${key}="$${key}"`).join(" ");
  return { command: ["/bin/sh", "-c", `exec /usr/bin/env -i ${kept} /bin/sh "$0"`, file], file };
}
