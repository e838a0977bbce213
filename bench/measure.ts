import { spawnSync } from "node:child_process";
import { Sandbox } from "../test/support/sandbox.ts";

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

export async function timed(work: () => unknown): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Each sampler's median, after a warm-up. The samplers take turns, so that noise hits them alike. */
export async function medians(rounds: number, ...samplers: (() => Promise<number>)[]): Promise<number[]> {
  const samples = samplers.map((): number[] => []);
  for (let round = 0; round <= rounds; round++) {
    for (const [index, sample] of samplers.entries()) samples[index].push(await sample());
  }
  return samples.map((times) => percentile(times.slice(1), 0.5));
}

/** Each job's median time in ms. */
export function medianTimes(rounds: number, ...jobs: (() => unknown)[]): Promise<number[]> {
  return medians(rounds, ...jobs.map((job) => () => timed(job)));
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

export async function inSandbox<T>(work: (sandbox: Sandbox) => Promise<T>): Promise<T> {
  const sandbox = await Sandbox.create();
  try {
    return await work(sandbox);
  } finally {
    sandbox.dispose();
  }
}

export function compare(work: string, ms: number, baseline: number, against: string, target = ""): Row {
  const ratio = formatRatio(ms, baseline);
  return { work, measured: formatMs(ms), baseline: `${formatMs(baseline)}, ${against}`, ratio, target };
}

function formatMs(ms: number): string {
  return ms >= 1000 ? `${(ms / 1000).toFixed(2)} s` : `${Number(ms.toPrecision(3))} ms`;
}

export function formatRatio(value: number, baseline: number): string {
  return `${(value / baseline).toFixed(2)}x`;
}
