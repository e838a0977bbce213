// `codex app-server` takes no profile, and a TUI passes on only a few of a profile's keys.
import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { LinkError } from "../../link/base/errors.ts";
import { AppServer, type Command } from "./app-server.ts";
import { ConfigLayers, type Params, type Reply, read } from "./protocol.ts";

/**
 * A profile, and above it the flags in `command`. Codex itself parses them, in a home under `scratch` that holds
 * nothing else. They then go with each thread, since a command line would show a profile's secrets to other users.
 */
export async function readLayers(profile: string, command: Command, scratch: string): Promise<unknown[]> {
  const home = resolve(command.env.CODEX_HOME || join(homedir(), ".codex"));
  const file = join(home, `${profile}.config.toml`);
  // The TUI says what that means.
  if (!existsSync(file)) return [];
  const standIn = join(scratch, "home");
  mkdirSync(standIn);
  symlinkSync(file, join(standIn, "config.toml"));

  const server = new AppServer({ ...command, env: { ...command.env, CODEX_HOME: standIn } }, () => {});
  const { result, error } = await new Promise<Reply>((replied) => {
    void server.exited.then((message) => replied({ error: { code: 0, message } }));
    server.call("initialize", { clientInfo: { name: "pi-link", version: "1" } }, () =>
      server.call("config/read", { includeLayers: true }, replied),
    );
  });
  await server.close();
  if (error) throw new LinkError("bad_config", `Codex cannot load ${file}: ${error.message}`);
  const { layers } = read(ConfigLayers, result, "the result of config/read");
  return ["user", "sessionFlags"].map((type) => layers.find(({ name }) => name.type === type)?.config ?? {});
}

/** The parameters of a request that opens a thread, with `layers` beneath its own configuration. */
export function withLayers(params: Params, layers: unknown[]): Params {
  return layers.length === 0 ? params : { ...params, config: [...layers, params.config ?? {}].reduce(merge) };
}

function merge(lower: unknown, upper: unknown): unknown {
  if (!isTable(lower) || !isTable(upper)) return upper;
  const merged = Object.entries(upper).map(([key, value]) => [key, merge(lower[key], value)]);
  return { ...lower, ...Object.fromEntries(merged) };
}

function isTable(value: unknown): value is Params {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
