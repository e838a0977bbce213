import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import type { PJSON } from "@oclif/core/interfaces";

/** Holds for this file and for its bundled copy alike: both lie two folders deep. */
export const packageRoot = fileURLToPath(new URL("../..", import.meta.url));

export const manifest: PJSON = JSON.parse(readFileSync(join(packageRoot, "package.json"), "utf8"));

/** What runs this very copy of the CLI, whatever is on PATH. */
export function ownCommand(...args: string[]): string[] {
  return [process.execPath, join(packageRoot, "bin/pi-link.js"), ...args];
}

/** Each file in src/commands is a command; nothing else lists them. */
export function commandNames(): string[] {
  return readdirSync(join(packageRoot, "dist/commands"))
    .filter((file) => file.endsWith(".js"))
    .map((file) => basename(file, ".js"));
}
