import { spawnSync } from "node:child_process";
import { rmSync } from "node:fs";
import { compare } from "compare-versions";
import which from "which";
import { runInForeground } from "../../adapters/process.ts";
import { type Config, DEFAULT_PORT } from "../../link/base/config.ts";
import { LinkError } from "../../link/base/errors.ts";
import type { TeamRecord } from "./record.ts";
import { type Invocation, startCommand } from "./start-script.ts";

/** The first that keeps only the panes of programs that have failed. */
const OLDEST_TMUX = "3.2";
/** Options by which we know our own, whatever the user renames, splits or moves. */
const WINDOW_OPTION = "@pi-link-name";
const PROJECT_OPTION = "@pi-link-project";
const PANE_FORMAT = `#{pane_id} #{pane_pid} #{pane_dead} #{socket_path}\t#{${PROJECT_OPTION}}\t#{${WINDOW_OPTION}}`;

export interface Pane {
  id: string;
  pid: number;
  isDead: boolean;
}

/** The name of a member's window. */
export function windowOf(address: string): string {
  return address.replace(/@.*/, "");
}

/** Why teams cannot use tmux here, if they cannot. */
export function tmuxFault(): string | undefined {
  const get = "`apt install tmux`, `brew install tmux` or, on Windows, inside WSL";
  if (!which.sync("tmux", { nothrow: true }))
    return `A team runs in tmux, which is not on PATH. Get it with ${get}.`;
  const version = /\d+\.\d+/.exec(spawnSync("tmux", ["-V"], { encoding: "utf8" }).stdout ?? "")?.[0];
  if (version && compare(version, OLDEST_TMUX, "<"))
    return `A team needs tmux ${OLDEST_TMUX}, and this is ${version}. Update it.`;
  return undefined;
}

/** A team's tmux session: on the server where it runs, or else on the one that `tmux` reaches from here. */
export class TmuxSession {
  readonly name: string;
  socket: string | undefined;
  private readonly config: Config;
  private readonly project: string;
  private exists = false;

  constructor(config: Config, { name, project, socket }: Omit<TeamRecord, "members">) {
    this.config = config;
    this.project = project;
    this.name = config.port === DEFAULT_PORT ? `link-${name}` : `link-${name}-${config.port}`;
    this.socket = socket;
    if (socket && !this.tmux(["has-session", "-t", this.target]).ok) this.socket = undefined;
  }

  private get target(): string {
    return `=${this.name}:`;
  }

  /** The panes that `open` made, by name. Throws if another project's team has the session. */
  panes(): Map<string, Pane> {
    const { ok, output } = this.tmux(["list-panes", "-s", "-t", this.target, "-F", PANE_FORMAT]);
    const panes = new Map<string, Pane>();
    this.exists = ok;
    for (const [, id = "", pid, dead, socket, owner = "", name] of output.matchAll(
      /^(\S+) (\d+) (\d) (.*)\t(.*)\t(.+)$/gm,
    )) {
      const project = decodeURIComponent(owner);
      if (project !== this.project) throw teamInUse(`the tmux session ${this.name} belongs to ${project}`);
      this.socket = socket;
      panes.set(name as string, { id, pid: Number(pid), isDead: dead === "1" });
    }
    return panes;
  }

  /** Runs a program in a new last window. `panes` must have been called, to learn whether the session exists. */
  open(name: string, invocation: Invocation): void {
    const { command, file } = startCommand(this.config, invocation);
    const last = `${this.target}{end}`;
    // A hook of the user's may split the window as it opens.
    const pane = `${last}.{top-left}`;
    // tmux expands `#` in a directory, and takes a `;` at the end of a word for its own.
    const directory = `${this.project.replaceAll("#", "##")}/`;
    const { columns = 120, rows = 40 } = process.stdout;
    const create = this.exists
      ? ["new-window", "-d", "-a", "-t", last]
      : [
          "new-session",
          "-d",
          "-s",
          this.name,
          "-c",
          directory,
          "-x",
          `${columns || 120}`,
          "-y",
          `${rows || 40}`,
        ];
    // In one call, so that the options are set before even the quickest program can end.
    const { ok, output } = this.tmux(
      [...create, "-P", "-F", "#{socket_path}", "-n", name, ...command],
      ["set-option", "-t", this.target, "destroy-unattached", "off"],
      ["set-option", "-p", "-t", pane, "remain-on-exit", "failed"],
      ["set-option", "-p", "-t", pane, WINDOW_OPTION, name],
      ["set-option", "-p", "-t", pane, PROJECT_OPTION, encodeURIComponent(this.project)],
    );
    if (!ok) {
      rmSync(file, { force: true });
      throw new LinkError("failed", `tmux cannot open a window: ${output.trim()}`);
    }
    this.exists = true;
    this.socket = output.replace(/\n$/, "");
  }

  /** The lines that are not blank, of the screen and what has just scrolled off it. */
  capture({ id }: Pane): string[] {
    const { ok, output } = this.tmux(["capture-pane", "-p", "-J", "-S", "-20", "-t", id]);
    return ok
      ? output
          .split("\n")
          .map((line) => line.trimEnd())
          .filter(Boolean)
      : [];
  }

  /** Their programs get SIGHUP. The session ends with its last window. */
  close(panes: Iterable<Pane>): void {
    for (const { id } of panes) this.tmux(["kill-pane", "-t", id]);
  }

  /** Shows the session, at `pane` if one is given. Inside tmux, the client there switches to it. */
  async attach(pane?: Pane): Promise<void> {
    const target = ["-t", pane?.id ?? this.target];
    if (pane) this.tmux(["select-window", ...target], ["select-pane", ...target]);
    if (process.env.TMUX?.startsWith(`${this.socket},`)) {
      const { ok, output } = this.tmux(["switch-client", ...target]);
      if (!ok) throw new LinkError("failed", `tmux cannot switch to the team: ${output.trim()}`);
    } else if (!process.stdin.isTTY) {
      throw new LinkError("usage", "This needs a terminal. `pi-link status` and `pi-link tasks` do not.");
    } else
      await runInForeground("tmux", [...this.server, "attach-session", ...target], {
        ...process.env,
        TMUX: undefined,
      });
  }

  private get server(): string[] {
    return this.socket ? ["-S", this.socket] : [];
  }

  private tmux(...commands: string[][]): { ok: boolean; output: string } {
    // Without -u, tmux spoils tabs and all but ASCII in its output, unless the locale says UTF-8.
    const args = ["-u", ...this.server, ...commands.flatMap((command) => [";", ...command]).slice(1)];
    const { status, stdout, stderr } = spawnSync("tmux", args, { encoding: "utf8" });
    return { ok: status === 0, output: (status === 0 ? stdout : stderr) ?? "" };
  }
}

export function teamInUse(cause: string): LinkError {
  return new LinkError(
    "name_taken",
    `Nothing was done, as ${cause}. Run \`pi-link down\` there, or give this team another "name" in its file.`,
  );
}
