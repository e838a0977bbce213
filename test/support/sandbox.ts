import { randomInt, randomUUID } from "node:crypto";
import { once } from "node:events";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { createServer, type Server } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { Child, type Exit, killTrees } from "./child.ts";
import { Model } from "./model.ts";
import { until } from "./wait.ts";

export const PROJECT_ROOT = resolve(import.meta.dirname, "../..");

/** The cli.js of the Pi under test. */
export const PI_CLI = realpathSync(process.env.PI_LINK_TEST_PI || join(PROJECT_ROOT, "node_modules/.bin/pi"));

/** Below the ports that kernels hand to outgoing connections, which could take ours between two hubs. */
const PORTS = { first: 20_000, count: 5_000 };

const SETTINGS = {
  defaultProvider: "mock",
  defaultModel: "m",
  compaction: { keepRecentTokens: 1 },
  retry: { enabled: false },
};

/** `undefined` removes a variable. */
type Env = Record<string, string | undefined>;

export interface SpawnOptions {
  env?: Env;
  /** Relative to the work directory, and made if it is missing. */
  cwd?: string;
}

const undisposed = new Set<Sandbox>();

function disposeAll(): void {
  for (const sandbox of undisposed) sandbox.dispose();
}

// An interrupted run leaves nothing behind either.
process.on("exit", disposeAll);
for (const signal of ["SIGINT", "SIGTERM"]) {
  process.once(signal, () => {
    disposeAll();
    process.kill(process.pid, signal);
  });
}

/** A scratch machine: its own home, Pi configuration, link port and scripted model. */
export class Sandbox {
  readonly root = realpathSync(mkdtempSync(join(tmpdir(), "pi-link-")));
  readonly home = join(this.root, "home");
  readonly agentDir = join(this.home, ".pi/agent");
  readonly linkDir = join(this.home, ".pi/link");
  readonly workDir = join(this.home, "work");
  /** What went wrong with nobody waiting on it: a crash, an extension's error, a script that threw. */
  readonly faults: string[] = [];
  readonly model = new Model((fault) => this.faults.push(fault));
  readonly port: number;
  readonly env: Env;
  readonly #portLock: Server;
  readonly #children: Child[] = [];
  readonly #cleanUps: (() => void)[] = [];

  static async create(): Promise<Sandbox> {
    const sandbox = new Sandbox(await reservePort());
    const providers = { mock: await sandbox.model.listen() };
    writeFileSync(join(sandbox.agentDir, "models.json"), JSON.stringify({ providers }));
    return sandbox;
  }

  private constructor({ port, lock }: { port: number; lock: Server }) {
    this.port = port;
    this.#portLock = lock;
    const bin = join(this.root, "bin");
    for (const dir of [bin, this.workDir, join(this.agentDir, "sessions")])
      mkdirSync(dir, { recursive: true });
    symlinkSync(PI_CLI, join(bin, "pi"));
    symlinkSync(process.execPath, join(bin, "node"));
    writeFileSync(join(this.agentDir, "settings.json"), JSON.stringify(SETTINGS));
    this.env = {
      PATH: [bin, dirname(process.execPath), process.env.PATH].join(delimiter),
      HOME: this.home,
      // Node and jiti keep their compile caches here, so every sandbox starts Pi warm.
      TMPDIR: tmpdir(),
      // Keeps teams off the tmux server of whoever runs the tests.
      TMUX_TMPDIR: this.root,
      LANG: "C.UTF-8",
      PI_OFFLINE: "1",
      PI_CODING_AGENT_DIR: this.agentDir,
      PI_LINK_DIR: this.linkDir,
      PI_LINK_PORT: String(port),
      ...this.model.of("default").env,
    };
    undisposed.add(this);
  }

  /** A directory under the work directory, made if it is missing. */
  dir(path = "."): string {
    const dir = resolve(this.workDir, path);
    mkdirSync(dir, { recursive: true });
    return dir;
  }

  /** An agent directory with other settings, which shares this machine's models and sessions. */
  agentDirWith(settings: object): string {
    const dir = mkdtempSync(join(this.root, "agent-"));
    for (const name of ["models.json", "sessions"]) symlinkSync(join(this.agentDir, name), join(dir, name));
    writeFileSync(join(dir, "settings.json"), JSON.stringify({ ...SETTINGS, ...settings }));
    return dir;
  }

  spawn(command: string, args: string[] = [], { env, cwd }: SpawnOptions = {}): Child {
    if (!undisposed.has(this)) throw new Error(`Cannot start ${command}: the sandbox is disposed`);
    const child = new Child(command, args, { cwd: this.dir(cwd), env: { ...this.env, ...env } });
    this.#children.push(child);
    return child;
  }

  /** Runs a command to its end, whatever its exit code. */
  run(command: string, args: string[] = [], options: SpawnOptions & { input?: string } = {}): Promise<Exit> {
    const child = this.spawn(command, args, options);
    child.process.stdin.end(options.input);
    return child.exited;
  }

  /** A shell command that runs until it is released or the sandbox goes: a long tool call, with no sleep. */
  gate() {
    const file = join(this.root, randomUUID());
    writeFileSync(file, "");
    return {
      command: `touch '${file}.entered'; while [ -e '${file}' ]; do sleep 0.05; done`,
      entered: () => until(() => existsSync(`${file}.entered`)),
      release: () => rmSync(file),
    };
  }

  onDispose(cleanUp: () => void): void {
    this.#cleanUps.push(cleanUp);
  }

  /** Ends every process that was started here, and removes every file. */
  dispose(): void {
    if (!undisposed.delete(this)) return;
    for (const cleanUp of this.#cleanUps) cleanUp();
    killTrees(this.#children);
    this.model.close();
    this.#portLock.close();
    rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
  }
}

/**
 * A link port is free between two hubs, so being free does not make it ours. Each has a twin that its
 * sandbox keeps bound: a lock across processes, which the kernel releases even after a crash.
 */
async function reservePort(): Promise<{ port: number; lock: Server }> {
  for (;;) {
    const port = PORTS.first + randomInt(PORTS.count);
    const lock = await bind(port + PORTS.count);
    const probe = lock && (await bind(port));
    if (lock && probe) {
      await once(probe.close(), "close");
      return { port, lock };
    }
    lock?.close();
  }
}

async function bind(port: number): Promise<Server | undefined> {
  const server = createServer().listen(port, "127.0.0.1");
  try {
    await once(server, "listening");
    return server;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EADDRINUSE") throw error;
  }
}
