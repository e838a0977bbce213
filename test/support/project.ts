// A scratch project with a team file, and the tmux server that its team runs on.
import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CLI } from "./cli.ts";
import type { ModelRequest } from "./model.ts";
import type { Sandbox, SpawnOptions } from "./sandbox.ts";

const GIT_USER = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"];

export class Project {
  readonly dir: string;
  readonly #sandbox: Sandbox;

  constructor(sandbox: Sandbox, name: string, team?: object) {
    this.#sandbox = sandbox;
    this.dir = sandbox.dir(name);
    if (team) this.write(".pi/team.json", JSON.stringify(team));
    // `up` may start this server, which then is no descendant of the sandbox.
    sandbox.onDispose(() => {
      for (const pid of this.tmux("list-panes", "-a", "-F", "#{?pane_dead,,#{pane_pid}}").match(/\d+/g) ?? [])
        spawnSync("kill", ["-KILL", "--", `-${pid}`]);
      this.tmux("kill-server");
    });
  }

  worktree(member: string): string {
    return `${this.dir}.worktrees/${member}`;
  }

  write(path: string, text: string): void {
    mkdirSync(join(this.dir, path, ".."), { recursive: true });
    writeFileSync(join(this.dir, path), text);
  }

  git(...args: string[]): string {
    return execFileSync("git", [...GIT_USER, ...args], {
      cwd: this.dir,
      env: this.#sandbox.env,
      encoding: "utf8",
    });
  }

  /** Makes it a repository, with all its files committed. */
  commit(): this {
    this.git("init", "--quiet", "--initial-branch=main");
    this.git("add", "--all");
    this.git("commit", "--quiet", "--allow-empty", "--message=Start");
    return this;
  }

  cli(args: string[], options: SpawnOptions & { input?: string } = {}) {
    return this.#sandbox.run("node", [CLI, ...args], { cwd: this.dir, ...options });
  }

  async json(...args: string[]) {
    return JSON.parse((await this.cli([...args, "--json"])).stdout);
  }

  /** On the sandbox's own default server. Empty if that fails. */
  tmux(...args: string[]): string {
    return spawnSync("tmux", ["-u", ...args], { env: this.#sandbox.env, encoding: "utf8" }).stdout;
  }

  /** The id of each window's pane, by the window's name. */
  panes(): Record<string, string> {
    const lines = this.tmux("list-panes", "-a", "-F", "#{window_name} #{pane_id}").matchAll(/(.+) (%\d+)/g);
    return Object.fromEntries([...lines].map(([, name, id]) => [name, id]));
  }

  /** Types a prompt into a member's window. */
  type(member: string, prompt: string): void {
    const pane = this.panes()[member] as string;
    this.tmux("send-keys", "-t", pane, "-l", prompt, ";", "send-keys", "-t", pane, "Enter");
  }
}

/** The members of a team share an environment, and so one scripted model, which tells them apart by this. */
export function speakerOf({ system }: ModelRequest): string | undefined {
  return /You are "(.+?)", linked/.exec(system)?.[1];
}
