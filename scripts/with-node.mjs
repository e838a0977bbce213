// Runs a command from a fresh clone: finds a Node that is new enough for Pi, installs the
// dependencies and builds dist/ as needed. This file itself must keep working on Node 20.
import { spawn, spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { constants } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { buildIfStale, root } from "./build.mjs";

const FETCHED_MAJOR = 24;
const windows = process.platform === "win32";
const nodeHome = join(root, ".node");

function readJson(path) {
  return JSON.parse(readFileSync(join(root, path), "utf8"));
}

/** Runs a set-up step with its output on stderr, which keeps stdout for the command itself. */
function succeeds(command, args) {
  return spawnSync(command, args, { cwd: root, stdio: ["ignore", 2, 2] }).status === 0;
}

function npm(...args) {
  const all = [...args, "--no-audit", "--no-fund"];
  const { npm_execpath: script } = process.env;
  return script?.endsWith("npm-cli.js") ? succeeds("node", [script, ...all]) : succeeds("npm", all);
}

function fail(message) {
  console.error(message);
  process.exit(1);
}

function findNode() {
  const needed = readJson("package.json").engines.node.replace(">=", "");
  if (process.versions.node.localeCompare(needed, "en", { numeric: true }) >= 0) return process.execPath;

  const fromConda = join(nodeHome, "conda", windows ? "node.exe" : "bin/node");
  const fromNpm = join(nodeHome, "npm/node_modules/node/bin", windows ? "node.exe" : "node");
  const fetched = [fromConda, fromNpm].find(existsSync);
  if (fetched) return fetched;

  console.error(
    `Pi needs Node ${needed}, and this is ${process.version}. Fetching Node ${FETCHED_MAJOR} into .node/`,
  );
  const conda = [
    "create",
    "--yes",
    "--quiet",
    "--prefix",
    join(nodeHome, "conda"),
    "--channel",
    "conda-forge",
  ];
  if (succeeds("micromamba", [...conda, `nodejs=${FETCHED_MAJOR}`])) return fromConda;
  if (npm("install", "--prefix", join(nodeHome, "npm"), `node@${FETCHED_MAJOR}`) && existsSync(fromNpm))
    return fromNpm;
  return fail(`Could not fetch Node. Install Node ${needed} or newer and try again.`);
}

function dependenciesAreCurrent() {
  const record = "node_modules/.package-lock.json";
  if (!existsSync(join(root, record))) return false;
  const installed = readJson(record).packages;
  return Object.entries(readJson("package-lock.json").packages).every(
    ([path, { version, optional }]) => path === "" || optional || installed[path]?.version === version,
  );
}

function run([command, ...args]) {
  // `pi-link` is this checkout's CLI. It belongs in the user's directory, which npm has left.
  const child =
    command === "pi-link"
      ? spawn("node", [join(root, "bin/pi-link.js"), ...args], {
          stdio: "inherit",
          cwd: process.env.INIT_CWD,
        })
      : spawn(command, args, { stdio: "inherit", shell: windows });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => child.kill(signal));
  child.on("error", (error) => fail(`Could not run ${command}: ${error.message}`));
  child.on("exit", (code, signal) => process.exit(code ?? 128 + constants.signals[signal]));
}

process.env.PATH = [join(root, "node_modules/.bin"), dirname(findNode()), process.env.PATH].join(delimiter);
if (!dependenciesAreCurrent() && !npm("install", "--no-save", "--include=dev", "--ignore-scripts")) {
  fail("Could not install the dependencies; npm's reason is above.");
}
await buildIfStale().catch((error) => fail(`Could not build the CLI: ${error.message}`));
run(process.argv.slice(2));
