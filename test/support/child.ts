import {
  type ChildProcessWithoutNullStreams,
  execFileSync,
  type SpawnOptionsWithoutStdio,
  spawn,
} from "node:child_process";
import { basename } from "node:path";
import type { Readable } from "node:stream";
import { Log } from "./wait.ts";

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
  stdout: string;
  stderr: string;
}

/** A process whose output is recorded, line by line. */
export class Child {
  readonly process: ChildProcessWithoutNullStreams;
  readonly stdout: Log<string>;
  readonly stderr: Log<string>;
  /** Settles once the process has ended and all its output is read. */
  readonly exited: Promise<Exit>;
  /** Whether its end was asked for. */
  dismissed = false;

  constructor(command: string, args: string[], options: SpawnOptionsWithoutStdio) {
    const name = basename(command);
    this.process = spawn(command, args, options);
    this.stdout = new Log(`the stdout of ${name}`);
    this.stderr = new Log(`the stderr of ${name}`);
    const stdout = record(this.process.stdout, this.stdout);
    const stderr = record(this.process.stderr, this.stderr);
    let spawnError = "";
    this.process.on("error", (error) => {
      spawnError = error.message;
    });
    // A write to a dead process is reported as its exit, which says more than EPIPE.
    this.process.stdin.on("error", () => {});
    this.exited = new Promise((resolve) => {
      this.process.on("close", (code, signal) => {
        const exit = { code, signal, stdout: stdout(), stderr: stderr() + spawnError };
        for (const log of [this.stdout, this.stderr]) log.end(describeExit(name, exit));
        resolve(exit);
      });
    });
  }

  get running(): boolean {
    const { pid, exitCode, signalCode } = this.process;
    return pid !== undefined && exitCode === null && signalCode === null;
  }

  /** Signals this process alone, at once. */
  signal(signal: NodeJS.Signals): void {
    this.dismissed ||= !["SIGSTOP", "SIGTSTP", "SIGCONT"].includes(signal);
    this.process.kill(signal);
  }

  /** Ends this process and all that it started, with no chance to clean up. */
  kill(): Promise<Exit> {
    killTrees([this]);
    return this.exited;
  }
}

export function describeExit(name: string, { code, signal, stderr }: Exit): string {
  return `${name} exited with ${signal ?? `code ${code}`}\n${stderr}`.trimEnd();
}

/**
 * Sends SIGKILL, which also ends a stopped process, to each child and its descendants. It goes by
 * parentage, as Pi's shells and tmux's jobs leave their parent's process group.
 */
export function killTrees(children: Child[]): void {
  const running = children.filter((child) => child.running);
  if (running.length === 0) return;
  for (const child of running) child.dismissed = true;
  const table = execFileSync("ps", ["-A", "-o", "pid=", "-o", "ppid="], { encoding: "utf8" });
  const byParent = Map.groupBy(table.matchAll(/(\d+) +(\d+)/g), (row) => Number(row[2]));
  const pids = running.map((child) => child.process.pid as number);
  for (const pid of pids) {
    pids.push(...(byParent.get(pid) ?? []).map((row) => Number(row[1])));
    try {
      process.kill(pid, "SIGKILL");
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ESRCH") throw error;
    }
  }
}

/** Feeds `log` with lines, split at LF alone as JSONL needs. Returns a reader of the whole text. */
function record(stream: Readable, log: Log<string>): () => string {
  let whole = "";
  let partial = "";
  stream.setEncoding("utf8");
  stream.on("data", (chunk: string) => {
    whole += chunk;
    const lines = chunk.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() as string;
    for (const line of lines) log.push(line);
  });
  stream.on("end", () => partial && log.push(partial));
  return () => whole;
}
