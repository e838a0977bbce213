#!/usr/bin/env node
import module from "node:module";

// npm only warns of an old Node, on which some commands would fail halfway.
const { engines } = module.createRequire(import.meta.url)("../package.json");
const needed = engines.node.replace(">=", "");
const rank = (version) => version.split(".", 2).reduce((sum, part) => sum * 1000 + Number(part), 0);
if (rank(process.versions.node) < rank(needed)) {
  console.error(
    `pi-link needs Node ${needed} or later, and this is ${process.version}. Install a newer Node.`,
  );
  process.exit(1);
}

// The cache covers only what is loaded after it is switched on, hence the dynamic import.
module.enableCompileCache();
const { main } = await import("../dist/cli/main.js");
await main(process.argv.slice(2));
