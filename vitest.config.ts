import { defineConfig } from "vitest/config";

const project = (name: string, include: string[], timeout: number, globalSetup?: string) => ({
  test: { name, include, globalSetup, testTimeout: timeout, hookTimeout: timeout },
});

export default defineConfig({
  test: {
    // Most tests wait on other processes, so more workers than cores still pay.
    maxWorkers: 3,
    projects: [
      project("unit", ["test/{link,simulation,cli}/**/*.test.ts"], 60_000),
      project("e2e", ["test/e2e/**/*.test.ts"], 90_000),
      project("surroundings", ["test/surroundings/**/*.test.ts"], 90_000),
      project("fleet", ["test/fleet/**/*.test.ts"], 240_000),
      project("agents", ["test/agents/**/*.test.ts"], 120_000),
      project("install", ["test/install/**/*.test.ts"], 600_000),
      project("platforms", ["test/platforms/**/*.test.ts"], 300_000, "test/platforms/runtimes.ts"),
    ],
  },
});
