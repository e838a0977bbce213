#!/usr/bin/env node
import { existsSync } from "node:fs";
import module from "node:module";
import { homedir, userInfo } from "node:os";
import { join } from "node:path";

function stop(message) {
  console.error(message);
  process.exit(1);
}

function fails(lookUp) {
  try {
    lookUp();
    return false;
  } catch {
    return true;
  }
}

// npm only warns of an old Node, on which some commands would fail halfway.
const { engines } = module.createRequire(import.meta.url)("../package.json");
const needed = engines.node.replace(">=", "");
// By hand, as no package can be loaded yet, and a collator would add 10 ms to every command.
const rank = (version) => version.split(".", 2).reduce((sum, part) => sum * 1000 + Number(part), 0);
if (rank(process.versions.node) < rank(needed))
  stop(`pi-link needs Node ${needed} or later, and this is ${process.version}. Install a newer Node.`);

const root = join(import.meta.dirname, "..");
if (!existsSync(join(root, "dist/cli/main.js"))) {
  // A clone can build itself. A package that was packed without its build has no sources for one.
  const cure = existsSync(join(root, "scripts/with-node.mjs"))
    ? `Build it once with: npm start --prefix "${root}" -- --version`
    : "Install it again with npm, without --ignore-scripts.";
  stop(`This copy of pi-link was installed without its build. ${cure}`);
}

// oclif looks up an unset HOME or SHELL in the passwd file, where a container's uid may have no entry.
if (fails(homedir)) stop("This user has no home directory. Set HOME to a folder of yours.");
if (process.env.SHELL === undefined && fails(userInfo)) process.env.SHELL = "/bin/sh";

// The cache covers only what is loaded after it is switched on, hence the dynamic import.
module.enableCompileCache();
const { main } = await import("../dist/cli/main.js");
// A command reports its own failures. These come before any command runs.
await main(process.argv.slice(2)).catch((error) => stop(error.message));
