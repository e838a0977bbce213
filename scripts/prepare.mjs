// npm runs this before it packs the package or installs it from git, and after a plain `npm install`.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, realpathSync, unlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { build, root } from "./build.mjs";

const { env } = process;
const isPacking = env.npm_command === "pack" || env.npm_command === "publish";
const canBuild = () => existsSync(join(root, "node_modules/esbuild"));
const runNode = (...args) => execFileSync(process.execPath, args, { cwd: root, stdio: ["ignore", 2, 2] });

/** For a global install, npm runs this script without installing the tools that it needs. */
function installBuildTools() {
  const here = ["--global=false", "--location=project", `--prefix=${root}`];
  const flags = ["--include=dev", "--ignore-scripts", "--no-audit", "--no-fund"];
  runNode(env.npm_execpath, "ci", ...here, ...flags);
}

/**
 * `npm install -g GIT_URL` leaks its -g into the install that prepares its temporary clone. That one
 * puts a link to the clone in the package's place, which would dangle a moment later. It also sweeps
 * away the dependencies that were unpacked there, which is why package.json bundles them.
 */
function undoLinkToClone() {
  if (!basename(root).startsWith("git-clone")) return;
  const lib = process.platform === "win32" ? "" : "lib";
  const home = join(env.npm_config_global_prefix, lib, "node_modules", env.npm_package_name);
  if (!existsSync(home) || realpathSync(home) !== realpathSync(root)) return;
  unlinkSync(home);
  mkdirSync(home);
}

if (env.npm_config_global === "true" || env.npm_config_location === "global") {
  if (!canBuild()) installBuildTools();
  undoLinkToClone();
}

// `pi install` leaves out the devDependencies. Pi runs the extension from source and needs no build.
if (canBuild()) {
  await build(isPacking ? { keepOldChunksMs: 0 } : {});
  runNode(join(root, "node_modules/typescript/bin/tsc"), "--project", "tsconfig.types.json");
}
