import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readConfig } from "../../src/link/base/config.ts";
import { openWatcher } from "../../src/link/net/open.ts";
import type { Peer } from "../../src/link/protocol/values.ts";
import { provide } from "./agent-programs.ts";
import { CLI } from "./cli.ts";
import { call, type ModelRequest, type Reply, type TerminalModel } from "./model.ts";
import type { Sandbox } from "./sandbox.ts";
import { quote, type Screen, startShell } from "./tmux.ts";
import { until } from "./wait.ts";

/** A call of Codex's shell tool that waits for its command, rather than leave it in the background. */
export const shell = (cmd: string, args: object = {}) =>
  call("exec_command", { cmd, yield_time_ms: 30_000, ...args });

/**
 * Puts Codex on the sandbox's PATH, and gives it a home that uses the scripted model and opens no dialog. It then
 * needs nothing but `sandbox.env`, and `model.of(name).env` for a script of its own. Returns that home.
 */
export function setUpCodex(sandbox: Sandbox): string {
  provide(sandbox, "codex");
  const home = join(sandbox.home, ".codex");
  const [keyVariable] = Object.keys(sandbox.model.of("default").env);
  const config = `
model = "m"
model_provider = "mock"
model_context_window = 128000
sandbox_mode = "danger-full-access"
approval_policy = "on-request"
check_for_update_on_startup = false
disable_paste_burst = true

[model_providers.mock]
name = "mock"
base_url = "${sandbox.model.url}/v1"
env_key = "${keyVariable}"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0

[projects.${JSON.stringify(sandbox.workDir)}]
trust_level = "trusted"
`;
  mkdirSync(home, { recursive: true });
  if (!existsSync(join(home, "config.toml"))) writeFileSync(join(home, "config.toml"), config);
  return home;
}

/** Starts Codex's TUI through the launcher, from a shell, and waits until it is on the link. */
export async function startCodex(sandbox: Sandbox, name: string, args: string[] = []): Promise<Codex> {
  const codex = await Codex.open(sandbox, name);
  await codex.launch(args);
  return codex;
}

/** A window in which one member's Codex runs, as often as a test launches it. */
export class Codex {
  readonly name: string;
  /** Holds the launcher's sockets, which then go with the sandbox even if it is killed. */
  readonly tmpdir: string;
  readonly screen: Screen;
  readonly model: TerminalModel;
  readonly #log: string;
  readonly roster: () => ReadonlyMap<string, Peer>;

  /** Opens the window's shell, and no more. */
  static async open(sandbox: Sandbox, name: string): Promise<Codex> {
    setUpCodex(sandbox);
    const tmpdir = mkdtempSync(join(sandbox.root, "tmp-"));
    const env = { ...sandbox.model.of(name).env, TMPDIR: tmpdir, PI_LINK_DEBUG: "1" };
    return new Codex(sandbox, name, tmpdir, await startShell(sandbox, { env, columns: 160 }));
  }

  private constructor(sandbox: Sandbox, name: string, tmpdir: string, screen: Screen) {
    const watcher = openWatcher(readConfig(sandbox.env));
    sandbox.onDispose(() => void watcher.close());
    this.name = name;
    this.tmpdir = tmpdir;
    this.screen = screen;
    this.model = sandbox.model.of(name);
    this.#log = join(sandbox.linkDir, "debug.log");
    this.roster = () => watcher.roster;
  }

  /** As the roster shows it. */
  get peer(): Peer | undefined {
    return this.roster().get(this.name);
  }

  /** Types the launcher's command. The shell prints `exit CODE` when that has ended. */
  async start(args: string[] = []): Promise<void> {
    const command = ["node", CLI, "launch", "--agent", "codex", this.name, ...args].map(quote).join(" ");
    await this.screen.type(`clear; ${command}; echo "exit $?"`);
  }

  async launch(args: string[] = []): Promise<void> {
    await this.start(args);
    await this.shows((peer) => peer.model);
  }

  /** Waits until its entry on the roster has this status, or passes this test. */
  shows(match: string | ((peer: Peer) => unknown)): Promise<Peer> {
    return until(async () => {
      const { peer } = this;
      if (peer && (typeof match === "string" ? peer.status === match : match(peer))) return peer;
      throw new Error(`${JSON.stringify(peer)} does not match ${match}:\n${await this.screen.capture()}`);
    }) as Promise<Peer>;
  }

  /** Runs `send`, and waits until the launcher has given a further batch to Codex, of which nothing else tells. */
  async isHanded(send: () => Promise<unknown>): Promise<void> {
    const count = () => readFileSync(this.#log, "utf8").split('"event":"batch"').length;
    const before = count();
    await send();
    await until(() => count() > before);
  }

  /** Types a line, and submits it once the TUI shows it. */
  async type(line: string): Promise<void> {
    await this.screen.write(line);
    await this.screen.waitFor(`› ${line}`);
    await this.screen.press("Enter");
  }

  /** Submits a prompt, and returns the request that has it. */
  async prompt(text: string, reply: Reply | Promise<Reply | undefined> = "ok"): Promise<ModelRequest> {
    const request = this.model.requests.next(text);
    this.model.on(text, reply);
    await this.type(text);
    return request;
  }

  /** The processes that its launchers have started and that name a socket, as `PID COMMAND`. */
  processes(): string[] {
    const table = execFileSync("ps", ["-Aww", "-o", "pid=,args="], { encoding: "utf8" });
    return table.split("\n").filter((line) => line.includes(this.tmpdir));
  }

  /** Closes the window, and opens a new shell in it. Offline, `/quit` takes Codex five seconds. */
  async close(): Promise<void> {
    await this.screen.tmux("respawn-pane", "-k");
    await until(() => !this.peer && this.processes().length === 0);
    await this.screen.waitFor(/^\$$/);
  }
}
