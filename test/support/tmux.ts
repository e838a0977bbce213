import { execFile } from "node:child_process";
import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { invocation, type PiOptions } from "./pi.ts";
import type { Sandbox, SpawnOptions } from "./sandbox.ts";
import { type Match, matches, until } from "./wait.ts";

/** Pi warns at start-up unless tmux passes on modified keys in this format. */
const CONFIG = `
set -g status off
set -g default-terminal tmux-256color
set -s escape-time 0
set -s extended-keys on
set -sq extended-keys-format csi-u
`;

export interface ScreenOptions extends SpawnOptions {
  columns?: number;
  rows?: number;
}

/** Opens an interactive shell, with job control, on a tmux server of its own. Its prompt is `$`. */
export async function startShell(sandbox: Sandbox, options: ScreenOptions = {}): Promise<Screen> {
  const { columns = 100, rows = 40 } = options;
  const dir = mkdtempSync(join(sandbox.root, "tmux-"));
  const [socket, config] = [join(dir, "socket"), join(dir, "config")];
  writeFileSync(config, CONFIG);
  // In the foreground, the server and all under it are the sandbox's descendants, and end with it.
  sandbox.spawn("tmux", ["-D", "-u", "-S", socket, "-f", config], options);
  const screen = new Screen(socket, { ...sandbox.env, ...options.env });
  // The socket exists a moment before the server listens on it.
  await until(() => screen.tmux("display-message", "-p", "up"));
  const size = ["-x", String(columns), "-y", String(rows)];
  const shell = ["env", "PS1=$ ", "HISTFILE=", "bash", "--noprofile", "--norc", "-i"];
  await screen.tmux("new-session", "-d", "-c", sandbox.dir(options.cwd), ...size, ...shell);
  await screen.waitFor(/^\$/);
  return screen;
}

/** Starts Pi's TUI from a shell, and waits until it takes input. */
export async function startTui(
  sandbox: Sandbox,
  name: string,
  options: PiOptions & ScreenOptions = {},
): Promise<Screen> {
  const { args, ...where } = invocation(sandbox, name, options);
  const screen = await startShell(sandbox, { ...options, ...where });
  await screen.type(`clear; pi ${args.map(quote).join(" ")}`);
  await screen.waitForPi();
  return screen;
}

export const quote = (word: string) => `'${word.replaceAll("'", "'\\''")}'`;

export class Screen {
  readonly #socket: string;
  readonly #env: NodeJS.ProcessEnv;

  constructor(socket: string, env: NodeJS.ProcessEnv) {
    this.#socket = socket;
    this.#env = env;
  }

  /** Types `text` as it is, with no Enter. */
  async write(text: string): Promise<void> {
    // As hex, because tmux would take a trailing semicolon for its own.
    await this.tmux("send-keys", "-H", ...(Buffer.from(text).toString("hex").match(/../g) ?? []));
  }

  /** Types a line and presses Enter. */
  async type(line: string): Promise<void> {
    await this.write(line);
    await this.press("Enter");
  }

  /** Presses keys by their tmux names, such as `Escape`, `C-z` or `M-Up`. */
  async press(...keys: string[]): Promise<void> {
    await this.tmux("send-keys", ...keys);
  }

  async capture({ colours = false, scrollback = false } = {}): Promise<string> {
    const flags = [...(colours ? ["-e"] : []), ...(scrollback ? ["-S", "-"] : [])];
    return (await this.tmux("capture-pane", "-p", ...flags)).trimEnd();
  }

  /** Returns the first screen that matches. A timeout shows the last one. */
  async waitFor(match: Match<string>, options?: { timeout?: number }): Promise<string> {
    const { screen } = await until(async () => {
      const screen = await this.capture();
      if (!matches(match, screen, String)) throw new Error(`The screen does not match ${match}:\n${screen}`);
      return { screen };
    }, options);
    return screen;
  }

  /** Waits for a Pi that was just launched here to take input. It draws earlier, but sets the title last. */
  async waitForPi(): Promise<void> {
    await until(async () => {
      if ((await this.tmux("display-message", "-p", "#{pane_title}")).startsWith("π")) return true;
      throw new Error(`Pi has not started:\n${await this.capture()}`);
    });
    // Cleared, so that the title also tells when the next Pi has started.
    await this.tmux("select-pane", "-T", "started");
  }

  /** Runs any tmux command, such as `resize-window -x 60`, and returns its output. */
  async tmux(...args: string[]): Promise<string> {
    const client = ["-N", "-u", "-S", this.#socket];
    const { stdout } = await promisify(execFile)("tmux", [...client, ...args], { env: this.#env });
    return stdout;
  }
}
