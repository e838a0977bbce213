import { existsSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { compileFunction } from "node:vm";

type LifecycleModule = typeof import("./lifecycle.ts");

const BUNDLE = new URL("../../dist/extension/lifecycle.cjs", import.meta.url);

/**
 * Loads the rest of the extension. Pi takes seconds to compile our sources whenever its cache is empty, so an
 * installed package has them built. A clone's build may be stale, and `pi install` from git makes none.
 */
export async function loadLifecycle(): Promise<LifecycleModule> {
  const isInstalled = BUNDLE.pathname.includes("/node_modules/") && existsSync(BUNDLE);
  if (!isInstalled || typeof require !== "function") return import("./lifecycle.ts");
  // Only the `require` that Pi gives this file finds Pi's own packages.
  const filename = fileURLToPath(BUNDLE);
  const module = { exports: {} };
  const run = compileFunction(readFileSync(filename, "utf8"), ["module", "require", "bundleUrl"], {
    filename,
  });
  run(module, require, BUNDLE.href);
  return module.exports as LifecycleModule;
}
