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

/** Runs the built CLI to its end. */
export async function runCli(args: string[], { env, cwd, input = "" }: CliOptions) {
  const child = spawn(process.execPath, [CLI, ...args], { env, cwd });
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].setEncoding("utf8").on("data", (text) => {
      output[stream] += text;
    });
  }
  // A command may end without reading its input.
  child.stdin.on("error", () => {}).end(input);
  const [code, signal] = await once(child, "close");
  return { ...output, code, signal };
}
