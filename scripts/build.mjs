// Bundles the CLI and the library's export into dist/, so that an installed copy needs none of their packages,
// and the extension, so that it loads quickly.
import { createHash } from "node:crypto";
import fs from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

export const root = fileURLToPath(new URL("..", import.meta.url));
const dist = join(root, "dist");
const stampFile = join(dist, ".sources");

/** A CLI that is running may still import a chunk of the build that it started from. */
const KEEP_OLD_CHUNKS_MS = 60 * 60 * 1000;

export async function buildIfStale() {
  if (!fs.existsSync(stampFile) || fs.readFileSync(stampFile, "utf8") !== hashSources()) await build();
}

export async function build({ keepOldChunksMs = KEEP_OLD_CHUNKS_MS } = {}) {
  const stamp = hashSources();
  const files = (await Promise.all([bundle(), bundleExtension()])).flat();
  // Chunks land before the entry points that import them, so dist/ is whole at every instant.
  files.sort((a, b) => isChunk(b.path) - isChunk(a.path));
  for (const { path, contents } of files) replaceFile(path, contents);
  removeLeftovers(new Set(files.map((file) => file.path)), keepOldChunksMs);
  replaceFile(stampFile, stamp);
}

async function bundle() {
  const esbuild = await import("esbuild");
  const { outputFiles, metafile } = await esbuild.build({
    absWorkingDir: root,
    entryPoints: [
      "src/cli/main.ts",
      "src/commands/*.ts",
      "src/link/index.ts",
      { in: "src/adapters/claude/main.ts", out: "adapters/claude" },
    ],
    outbase: "src",
    outdir: dist,
    chunkNames: "chunks/[name]-[hash]",
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    target: "node22",
    // oclif asks for TypeScript only to run commands from source.
    external: ["typescript"],
    // Bundled CommonJS packages load Node's own modules with `require`.
    banner: {
      js: 'import { createRequire as __createRequire } from "node:module"; const require = __createRequire(import.meta.url);',
    },
    minifyWhitespace: true,
    minifySyntax: true,
    // For stack traces under --enable-source-maps. The sources themselves would treble the size.
    sourcemap: true,
    sourcesContent: false,
    metafile: true,
    write: false,
  });
  return [...outputFiles, { path: join(dist, "THIRD-PARTY-NOTICES.txt"), contents: notices(metafile) }];
}

/** In the form that src/extension/load.ts runs. */
async function bundleExtension() {
  const esbuild = await import("esbuild");
  const { outputFiles } = await esbuild.build({
    absWorkingDir: root,
    entryPoints: ["src/extension/lifecycle.ts"],
    outfile: join(dist, "extension/lifecycle.cjs"),
    bundle: true,
    packages: "external",
    format: "cjs",
    define: { "import.meta.url": "bundleUrl" },
    platform: "node",
    target: "node22",
    write: false,
  });
  return outputFiles;
}

/** The licences of the bundled packages, which ask to be passed on with every copy. */
function notices({ inputs }) {
  const folders = Object.keys(inputs).flatMap(
    (path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? [],
  );
  const sections = new Set([...new Set(folders)].map((folder) => noticeOf(join(root, folder))).sort());
  return ["The files in this folder include the following packages.\n", ...sections].join(
    `\n${"-".repeat(80)}\n`,
  );
}

function noticeOf(folder) {
  const read = (file) => fs.readFileSync(join(folder, file), "utf8").trim();
  const { name, version, license = "see below", author } = JSON.parse(read("package.json"));
  const texts = fs
    .readdirSync(folder)
    .filter((file) => /^(licen[cs]e|copying|notice)/i.test(file))
    .map(read);
  const byline = author ? `, by ${author.name ?? author}` : "";
  return `${[`${name} ${version} (${license})${byline}`, ...texts].join("\n\n")}\n`;
}

function hashSources() {
  const inputs = ["package.json", "package-lock.json", "scripts/build.mjs"].map((path) => join(root, path));
  const hash = createHash("sha256");
  for (const path of [...inputs, ...filesUnder(join(root, "src"))])
    hash.update(path).update(fs.readFileSync(path));
  return hash.digest("hex");
}

function replaceFile(path, contents) {
  const draft = `${path}.${process.pid}.tmp`;
  fs.mkdirSync(dirname(path), { recursive: true });
  fs.writeFileSync(draft, contents);
  fs.renameSync(draft, path);
}

function removeLeftovers(current, keepOldChunksMs) {
  for (const path of filesUnder(dist)) {
    if (current.has(path) || !/\.js(\.map)?$/.test(path)) continue;
    const age = Date.now() - (fs.statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0);
    if (!isChunk(path) || age >= keepOldChunksMs) fs.rmSync(path, { force: true });
  }
}

function isChunk(path) {
  return dirname(path) === join(dist, "chunks");
}

function filesUnder(folder) {
  return fs
    .readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .sort();
}
