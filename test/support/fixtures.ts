import { test as base } from "vitest";
import type { Model } from "./model.ts";
import { type Pi, type PiOptions, printPi, startPi } from "./pi.ts";
import { Sandbox } from "./sandbox.ts";
import { startScript, startTeam } from "./team.ts";
import { startShell, startTui } from "./tmux.ts";

/** A starter with its first argument, the test's sandbox, filled in. */
type InSandbox<F> = F extends (sandbox: Sandbox, ...rest: infer A) => infer R ? (...rest: A) => R : never;

interface Fixtures {
  sandbox: Sandbox;
  model: Model;
  startPi: InSandbox<typeof startPi>;
  startTeam: <const Members extends Record<string, PiOptions>>(
    members: Members,
  ) => Promise<Record<keyof Members, Pi>>;
  startScript: InSandbox<typeof startScript>;
  printPi: InSandbox<typeof printPi>;
  startTui: InSandbox<typeof startTui>;
  startShell: InSandbox<typeof startShell>;
}

/** Gives each test a sandbox of its own. A fault left in `sandbox.faults` fails the test. */
export const test = base.extend<Fixtures>({
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern.
  sandbox: async ({}, use) => {
    const sandbox = await Sandbox.create();
    await use(sandbox);
    sandbox.dispose();
    if (sandbox.faults.length > 0) throw new Error(sandbox.faults.join("\n\n"));
  },
  model: ({ sandbox }, use) => use(sandbox.model),
  startPi: ({ sandbox }, use) => use(startPi.bind(null, sandbox)),
  startTeam: ({ sandbox }, use) => use((members) => startTeam(sandbox, members)),
  startScript: ({ sandbox }, use) => use(startScript.bind(null, sandbox)),
  printPi: ({ sandbox }, use) => use(printPi.bind(null, sandbox)),
  startTui: ({ sandbox }, use) => use(startTui.bind(null, sandbox)),
  startShell: ({ sandbox }, use) => use(startShell.bind(null, sandbox)),
});
