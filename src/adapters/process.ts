import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { flushCompileCache } from "node:module";
import { constants } from "node:os";
import { compare } from "compare-versions";
import spawn from "cross-spawn";
import which from "which";
import { LinkError } from "../link/base/errors.ts";
import type { Agent } from "../link/protocol/agents.ts";
import { AGENTS } from "./program.ts";

const VERSION_MS = 20_000;

function installCommand(agent: Agent): string {
  return `npm install -g ${AGENTS[agent].npm}`;
}

/** The agent's program on PATH, which on Windows is a `.cmd` file. */
export function findProgram(agent: Agent): string {
  const path = which.sync(agent, { nothrow: true });
  if (path) return path;
  throw new LinkError(
    agent === "pi" ? "no_pi" : "no_program",
    `There is no \`${agent}\` on PATH. Install ${AGENTS[agent].title} with: ${installCommand(agent)}`,
  );
}

/** Undefined if `--version` fails. */
export function versionOf(program: string, env = process.env): string | undefined {
  const { stdout, status } = spawn.sync(program, ["--version"], {
    encoding: "utf8",
    timeout: VERSION_MS,
    env,
  });
  return (status === 0 && /\d+\.\d+\.\d+/.exec(stdout)?.[0]) || undefined;
}

/** The agent's program and its version. Throws unless that is `oldest` or later. */
export function requireVersion(agent: Agent, oldest: string): { program: string; version: string } {
  const program = findProgram(agent);
  const version = versionOf(program);
  if (version && compare(version, oldest, ">=")) return { program, version };
  const cause = version
    ? `${AGENTS[agent].title} ${version} is too old: the link needs ${oldest}. Update it`
    : `\`${agent} --version\` fails. Run it to see why, or reinstall`;
  throw new LinkError("unsupported", `${cause}: ${installCommand(agent)}`);
}

/**
 * Hands the terminal to an agent. Where it can, this process becomes that program: signals, Ctrl+Z and the
 * exit code then need no go-between, and no idle Node stays behind for each terminal.
 */
export async function become(agent: Agent, args: string[], env = process.env): Promise<void> {
  const program = findProgram(agent);
  // A failed execve aborts Node, whereas `env` reports a broken program like any shell.
  const starter = process.platform !== "win32" && which.sync("env", { nothrow: true });
  if (starter && process.execve) {
    flushCompileCache();
    process.execve(starter, ["env", agent, ...args], env);
  }
  await runInForeground(program, args, env);
}

/** Runs a program on this terminal, passes signals on to it, and takes its exit code. */
export async function runInForeground(program: string, args: string[], env = process.env): Promise<void> {
  // The listeners come first: a signal just after the spawn would otherwise end us and leave it behind.
  // Ctrl+C reaches it from the terminal; the launcher only has to outlive it.
  process.on("SIGINT", () => {});
  for (const signal of ["SIGTERM", "SIGHUP"] as const) process.on(signal, () => child.kill(signal));
  const child = spawn(program, args, { stdio: "inherit", env });
  await once(child, "exit");
  process.exitCode = exitCodeOf(child);
}

/** As a shell gives it. */
export function exitCodeOf({ signalCode, exitCode }: ChildProcess): number {
  return signalCode ? 128 + constants.signals[signalCode] : (exitCode ?? 1);
}
