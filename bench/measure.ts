import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** One line of the report. Each topic's default export resolves to an array of these. */
export interface Row {
  work: string;
  measured: string;
  baseline: string;
  ratio: string;
  target: string;
}

export function percentile(samples: number[], fraction: number): number {
  const sorted = samples.toSorted((a, b) => a - b);
  return sorted[Math.min(sorted.length - 1, Math.floor(sorted.length * fraction))] ?? Number.NaN;
}

/** Each job's median time in ms, after a warm-up. The jobs take turns, so that noise hits them alike. */
export async function medianTimes(rounds: number, ...jobs: (() => unknown)[]): Promise<number[]> {
  const samples = jobs.map((): number[] => []);
  for (let round = 0; round <= rounds; round++) {
    for (const [index, job] of jobs.entries()) {
      const start = performance.now();
      await job();
      if (round > 0) samples[index].push(performance.now() - start);
    }
  }
  return samples.map((times) => percentile(times, 0.5));
}

interface NodeOptions {
  env?: NodeJS.ProcessEnv;
  cwd?: string;
}

/** Runs Node to its end. A failure throws, so that no error is ever timed as a success. */
export function runNode(args: string[], options: NodeOptions = {}): { stdout: string; stderr: string } {
  const result = spawnSync(process.execPath, args, { ...options, encoding: "utf8", maxBuffer: 2 ** 28 });
  if (result.status !== 0) throw new Error(`node ${args.join(" ")} failed: ${result.error ?? result.stderr}`);
  return result;
}

/** The most memory that such a run holds at once, in MB. */
export function peakMegabytes(args: string[], options?: NodeOptions): number {
  const report = 'process.on("exit", () => console.error(process.resourceUsage().maxRSS))';
  const { stderr } = runNode([`--import=data:text/javascript,${report}`, ...args], options);
  return (Number(stderr.trim().split("\n").at(-1)) * 1024) / 1e6;
}

export async function inScratchFolder<T>(work: (folder: string) => Promise<T>): Promise<T> {
  const folder = mkdtempSync(join(tmpdir(), "pi-link-bench-"));
  try {
    return await work(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

export function formatMs(ms: number): string {
  return ms >= 1000 ? `${(ms / 1000).toFixed(2)} s` : `${Number(ms.toPrecision(3))} ms`;
}

export function formatRatio(value: number, baseline: number): string {
  return `${(value / baseline).toFixed(2)}x`;
}
