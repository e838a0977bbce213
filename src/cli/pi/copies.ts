import { existsSync, readdirSync, realpathSync } from "node:fs";
import { join } from "node:path";
import spawn from "cross-spawn";
import { manifest, packageRoot } from "../package.ts";
import { isRecord } from "../sessions/json.ts";
import { readJsonFile, resolvePiPath } from "../sessions/location.ts";
import type { PiFlag } from "./args.ts";

/** A copy of pi-link that Pi may load. Two at once stop Pi from starting. */
interface Copy {
  root: string;
  version: string;
  /** The extension's file. Pi loads it once, however often it is named. */
  entry: string;
}

/** The copy that came with this CLI. */
const OWN_COPY: Copy = {
  root: packageRoot,
  version: manifest.version,
  entry: join(packageRoot, "src/extension/index.ts"),
};

/** Pi's flags that bear on which extensions it loads or installs. None takes a value. */
const LOADING_FLAGS = new Set("-a --approve -na --no-approve -ne --no-extensions --offline".split(" "));
const PI_HELP_MS = 60_000;

/** The copy that a Pi started with these flags should run, and the arguments that make it so. */
export function chooseCopy(flags: PiFlag[], agentDir: string, cwd: string): { copy: Copy; args: string[] } {
  const given = firstCopy(
    flags.flatMap(({ flag, value }) =>
      value && (flag === "-e" || flag === "--extension") ? [resolvePiPath(value, process.cwd())] : [],
    ),
  );
  if (given) return { copy: given, args: [] };

  const ofProject = findInstalledCopy(join(cwd, ".pi"));
  // Naming a project's copy would run its code before Pi has asked whether to trust it.
  if (ofProject && loadsCopy(flags, agentDir, cwd)) return { copy: ofProject, args: [] };

  // Naming the user's copy is harmless where Pi loads it anyway, and needed where it is switched off.
  const copy = findInstalledCopy(agentDir) ?? OWN_COPY;
  return { copy, args: ["--extension", copy.entry] };
}

/** The copy installed in one of Pi's configuration folders: the user's, or a project's `.pi`. */
export function findInstalledCopy(base: string): Copy | undefined {
  const { packages, extensions } = readJsonFile(join(base, "settings.json")) ?? {};
  return firstCopy([
    ...sourcesIn(packages).flatMap((source) => installPaths(source, base)),
    ...sourcesIn(extensions).map((path) => resolvePiPath(path, base)),
    ...pathsIn(join(base, "extensions")),
  ]);
}

function sourcesIn(setting: unknown): string[] {
  if (!Array.isArray(setting)) return [];
  return setting
    .map((item) => (isRecord(item) ? item.source : item))
    .filter((item) => typeof item === "string");
}

function installPaths(source: string, base: string): string[] {
  const npmName = /^npm:\s*(@?[^@]+)/.exec(source)?.[1];
  if (npmName) return [join(base, "npm/node_modules", npmName)];
  if (!/^(git|https?|ssh):/.test(source)) return [resolvePiPath(source, base)];
  // Pi clones into git/HOST/PATH, and has shorthands for hosts, so the path alone is compared.
  const path = /^(?:git:)?(?:\w+:)?(?:\/\/)?[^/:]+(?::\d+(?=\/))?[/:]([^@#]+?)(?:\.git)?\/?(?:[@#].*)?$/.exec(
    source.replace(/^git:(\w+):(?!\/)/, "$1/"),
  )?.[1];
  return path ? pathsIn(join(base, "git")).map((host) => join(host, path)) : [];
}

function pathsIn(folder: string): string[] {
  try {
    return readdirSync(folder).map((name) => join(folder, name));
  } catch {
    return [];
  }
}

function firstCopy(paths: string[]): Copy | undefined {
  return paths.filter(existsSync).map(copyAt).find(Boolean);
}

/** `path` counts if it is a pi-link package, or the extension inside one. */
function copyAt(path: string): Copy | undefined {
  const root = realpathSync(path).replace(/([\\/]src[\\/]extension)?([\\/]index\.ts)?$/, "");
  const { name, version, pi } = readJsonFile(join(root, "package.json")) ?? {};
  const [entry] = isRecord(pi) ? sourcesIn(pi.extensions) : [];
  return name === manifest.name && entry
    ? { root, version: String(version), entry: join(root, entry) }
    : undefined;
}

/**
 * Asks Pi, whose help lists the flags of the extensions that it loads. It takes a project that has yet to be
 * trusted for untrusted. If the user then trusts it, the project's copy yields to the one that we name.
 */
function loadsCopy(flags: PiFlag[], agentDir: string, cwd: string): boolean {
  const args = flags.map(({ flag }) => flag).filter((flag) => LOADING_FLAGS.has(flag));
  const env = { ...process.env, PI_CODING_AGENT_DIR: agentDir };
  const { stdout } = spawn.sync("pi", ["--help", ...args], {
    cwd,
    env,
    encoding: "utf8",
    timeout: PI_HELP_MS,
  });
  return /^\s*--link-name\b/m.test(stdout ?? "");
}
