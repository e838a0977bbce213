#!/usr/bin/env node
import module from "node:module";

// The cache covers only what is loaded after it is switched on, hence the dynamic import.
module.enableCompileCache?.();
const { main } = await import("../dist/cli/main.js");
await main(process.argv.slice(2));
