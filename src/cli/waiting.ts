import * as Flags from "@oclif/core/flags";
import { describeWork } from "../link/agent/describe.ts";
import { type Cancel, systemClock, within } from "../link/base/clock.ts";
import { formatDuration, printableLine } from "../link/base/text.ts";
import { type Client, faultOf } from "../link/client/client.ts";
import { checkTimeout } from "../link/client/input.ts";
import type { Peer } from "../link/protocol/values.ts";
import { aborted } from "./interrupt.ts";

/** A wait shorter than this shows no progress. */
const TICK_MS = 1000;
const CLEAR_LINE = "\r\x1b[2K";

/** `--timeout SECONDS`, which may have a fraction. */
export const timeoutFlag = Flags.custom<number>({
  helpValue: "SECONDS",
  async parse(input) {
    checkTimeout(Number(input));
    return Number(input);
  },
});

interface Patience {
  /** Without it, there is no limit. */
  seconds?: number;
  signal?: AbortSignal;
  /** What is being waited for, at this moment. */
  progress(): string;
}

/** The promise's value, or undefined after the time or the signal. A terminal's stderr shows the wait. */
export async function waitFor<T>(promise: Promise<T>, patience: Patience): Promise<T | undefined> {
  const { seconds, signal, progress } = patience;
  const hideProgress = process.stderr.isTTY ? showProgress(progress) : undefined;
  try {
    return await (seconds === undefined
      ? Promise.race(signal ? [promise, aborted(signal)] : [promise])
      : within(systemClock, seconds * 1000, promise, signal));
  } finally {
    hideProgress?.();
  }
}

function showProgress(progress: () => string): Cancel {
  const start = Date.now();
  let [shown, isOver] = [false, false];
  const ticker = setInterval(async () => {
    // Most waits are over before this, and need not load it.
    const { clip, widthOf } = await import("./clip.ts");
    if (isOver) return;
    const line = printableLine(`[${formatDuration(Date.now() - start)}] ${progress()}`);
    // Room is left for the terminal's echo of ^C, which would otherwise start a new line.
    process.stderr.write(CLEAR_LINE + clip(line, widthOf(process.stderr) - 3));
    shown = true;
  }, TICK_MS);
  return () => {
    isOver = true;
    clearInterval(ticker);
    if (shown) process.stderr.write(CLEAR_LINE);
  };
}

/** Where things stand with the terminals of these full names, or with the hub if that is the trouble. */
export function describeWait(client: Client, names: readonly string[]): string {
  const fault = faultOf(client.state);
  if (fault) return fault.message;
  const states = names.map((name) => {
    const peer = client.state.is === "online" ? client.roster.get(name) : undefined;
    return `${name} (${peer ? stateOf(peer) : "offline"})`;
  });
  return `Waiting for ${states.join(", ")}`;
}

function stateOf({ status = "online", waiting }: Peer): string {
  return [status, ...describeWork({ waiting })].join(", ");
}
