// npm runs this before it packs the package or installs it from git, and after a plain `npm install`.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { build, root } from "./build.mjs";

// `pi install` leaves out the devDependencies. Pi runs the extension from source and needs no build.
if (existsSync(join(root, "node_modules/esbuild"))) await build();
