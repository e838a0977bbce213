import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { buildIfStale, root } from "../../scripts/build.mjs";

await buildIfStale();

export const CLI = join(root, "bin/pi-link.js");

interface CliOptions {
  /** The whole environment: nothing of the test runner's is inherited. */
  env: NodeJS.ProcessEnv;
  cwd?: string;
  input?: string | Buffer;
}

/** Starts the built CLI. `output` grows as it prints, and `done` resolves when it has ended. */
export function startCli(args: string[], { env, cwd, input = "" }: CliOptions) {
  const child = spawn(process.execPath, [CLI, ...args], { env, cwd });
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].setEncoding("utf8").on("data", (text) => {
      output[stream] += text;
    });
  }
  // A command may end without reading its input.
  child.stdin.on("error", () => {}).end(input);
  const done = once(child, "close").then(([code, signal]) => ({ ...output, code, signal }));
  return { child, output, done };
}

/** Runs the built CLI to its end. */
export function runCli(args: string[], options: CliOptions) {
  return startCli(args, options).done;
}
