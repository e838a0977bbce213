import { existsSync } from "node:fs";
import { requireVersion, versionOf } from "../adapters/process.ts";
import type { OtherAgent } from "../adapters/program.ts";
import { PROGRAMS } from "../adapters/programs.ts";
import { listSavedSessions } from "../adapters/saved.ts";
import { type Config, readConfig } from "../link/base/config.ts";
import { messageOf } from "../link/base/errors.ts";
import { checkRuntime, OLDEST_PI } from "../link/base/runtime.ts";
import { checkHub, checkPort, checkSecret, checkStore } from "./link-checks.ts";
import { manifest } from "./package.ts";
import { chooseCopy, findInstalledCopy } from "./pi/copies.ts";
import { piContextOf } from "./sessions/command.ts";
import { agentDirOf } from "./sessions/location.ts";
import { showPath } from "./show.ts";

export interface Check {
  name: string;
  state: "ok" | "failed" | "skipped";
  /** What was found; of a failure, its cause and its cure. */
  message: string;
}

/** Yields each verdict as it is reached. A check that rests on a failed one is skipped. */
export async function* runChecks(asked: readonly OtherAgent[]): AsyncGenerator<Check> {
  const failed = new Set<string>();
  const config = (): Config => readConfig(process.env);
  const checks: [name: string, inspect: () => string | Promise<string>, ...needs: string[]][] = [
    ["node", checkOwnRuntime],
    ["pi", checkPi],
    ["extension", checkExtension],
    ["settings", () => `Port ${config().port}, folder ${showPath(config().dir)}`],
    ["secret", () => checkSecret(config()), "settings"],
    ["hub", () => checkHub(config()), "node", "settings", "secret"],
    ["port", () => checkPort(config()), "node", "settings", "secret"],
    ["store", () => checkStore(config()), "node", "settings", "secret"],
  ];
  for (const agent of new Set([...asked, ...agentsInUse()]))
    checks.push([agent, async () => (await PROGRAMS[agent]()).check()]);
  if (process.env.PI_LINK_NATS?.trim()) {
    checks.push(["nats", async () => (await import("../link/bridge/check.ts")).checkNats(process.env)]);
  }
  for (const [name, inspect, ...needs] of checks) {
    const missing = needs.find((need) => failed.has(need));
    try {
      yield missing
        ? { name, state: "skipped", message: `Repair the ${missing} first.` }
        : { name, state: "ok", message: await inspect() };
    } catch (error) {
      failed.add(name);
      yield { name, state: "failed", message: messageOf(error) };
    }
  }
}

/** The other programs that have been members. Only these are checked unasked. */
function agentsInUse(): OtherAgent[] {
  try {
    return listSavedSessions(readConfig(process.env)).map(({ agent }) => agent);
  } catch {
    return [];
  }
}

function checkOwnRuntime(): string {
  const { bun, node } = process.versions;
  checkRuntime(bun);
  // On an older Node, the executable has already said so.
  return bun ? `Bun ${bun}` : `Node ${node}`;
}

function checkPi(): string {
  const { program: pi, version } = requireVersion("pi", OLDEST_PI);
  // With this variable, a binary that Bun has compiled answers as that Bun.
  const inner = versionOf(pi, { ...process.env, BUN_BE_BUN: "1" });
  const bun = inner === version ? undefined : inner;
  checkRuntime(bun);
  return `Pi ${version}${bun ? ` on Bun ${bun}` : ""} at ${showPath(pi)}`;
}

function checkExtension(): string {
  const context = piContextOf({});
  const agentDir = agentDirOf(context);
  const { copy, args } = chooseCopy([], agentDir, context.cwd);
  const found = `pi-link ${copy.version} in ${showPath(copy.root)}`;
  if (copy.version.split(".")[0] !== manifest.version.split(".")[0]) {
    throw new Error(
      `Pi loads ${found}, and this is ${manifest.version}. Find it with \`pi list\`, and update it or remove it with \`pi remove\`.`,
    );
  }
  if (!existsSync(copy.entry)) throw new Error(`${found} lacks its extension. Install it again.`);
  const isInstalled = args.length === 0 || findInstalledCopy(agentDir);
  return isInstalled
    ? `${found}, installed in Pi`
    : `${found}, loaded by \`pi-link NAME\`. For \`pi --link\`, run: pi install ${showPath(copy.root)}`;
}
