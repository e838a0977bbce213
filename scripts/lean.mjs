// An esbuild plugin that keeps what a command never uses from loading. Start-up is most of a command's time.

/** What these packages require at once, though it serves features that the CLI seldom or never calls. */
const DEFERRED = {
  ws: ["https", "tls", "zlib"],
  "@oclif/core": ["node:child_process", "node:readline", "ejs", "tinyglobby"],
};

export const lean = {
  name: "lean",
  setup(build) {
    const provide = (namespace, source) =>
      build.onLoad({ filter: /./, namespace }, ({ path, pluginData: resolveDir }) => ({
        contents: source(JSON.stringify(path)),
        resolveDir,
      }));

    build.onResolve({ filter: /^[^.]/, namespace: "file" }, ({ path, kind, importer, resolveDir }) => {
      const owner = /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(importer.replaceAll("\\", "/"))?.[1];
      if (DEFERRED[owner]?.includes(path)) return { path, namespace: "deferred", pluginData: resolveDir };
      if (owner === "@oclif/core" && path === "wsl-utils") return { path, namespace: "no-wsl" };
      if (kind === "import-statement" && path.startsWith("node:")) {
        return { path, namespace: "required", sideEffects: false };
      }
    });

    // Interop helpers look for `__esModule` at once, which must not count as a use.
    provide(
      "deferred",
      (id) =>
        `module.exports = new Proxy({}, { get: (_, key) => key === "__esModule" ? false : require(${id})[key] });`,
    );
    // An import runs all the lazy getters of one of Node's modules: `node:http` then loads all of `fetch`.
    provide("required", (id) => `module.exports = require(${id});`);
    // oclif probes for WSL, and on Windows starts PowerShell, only to name the platform and the shell.
    provide("no-wsl", () => "export const isWsl = false;");
  },
};
