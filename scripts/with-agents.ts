// Installs the other agent programs into an ignored folder, and runs a command in a network namespace that has
// only loopback. Linux only.
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { AGENTS_FOLDER } from "../test/support/agent-programs.ts";

const VERSIONS = {
  "@anthropic-ai/claude-code": "2.1.358",
  "@openai/codex": "0.177.4",
  "opencode-ai": "1.19.5",
};

function isInstalled([name, version]: [string, string]): boolean {
  const manifest = join(AGENTS_FOLDER, "node_modules", name, "package.json");
  return existsSync(manifest) && JSON.parse(readFileSync(manifest, "utf8")).version === version;
}

const packages = Object.entries(VERSIONS);
if (!packages.every(isInstalled)) {
  const specs = packages.map((each) => each.join("@"));
  execFileSync("npm", ["install", "--prefix", AGENTS_FOLDER, "--no-audit", "--no-fund", ...specs], {
    stdio: ["ignore", 2, 2],
  });
}

const inside = [
  "sh",
  "-c",
  'PATH=$PATH:/usr/sbin; ip link set lo up && exec "$@"',
  "sh",
  ...process.argv.slice(2),
];
const { status, error } = spawnSync("unshare", ["--map-root-user", "--net", ...inside], { stdio: "inherit" });
if (error) throw error;
process.exitCode = status ?? 1;
