import { join } from "node:path";
import { expect } from "vitest";
import { test } from "../support/fixtures.ts";
import { PROJECT_ROOT } from "../support/sandbox.ts";

test("the demo shows a pool, a question, a change of hub and a cancel", async ({ sandbox }) => {
  const { code, stdout } = await sandbox.run("node", [join(PROJECT_ROOT, "scripts/demo.ts")]);
  expect(stdout).toMatch(/needs you.*3 online.*All 4 files have tests.*in 1 model call.*dev-1 +cancelled/s);
  expect(code).toBe(0);
});
