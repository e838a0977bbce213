import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { WebSocketServer } from "ws-npm";
import { LinkError } from "../../link/base/errors.ts";
import { requireVersion, runInForeground } from "../process.ts";
import type { Launch, Program } from "../program.ts";
import type { Command } from "./app-server.ts";
import { flagsOf, unsetPermissions } from "./flags.ts";
import { readLayers } from "./profile.ts";
import { Relay } from "./relay.ts";
import { createToolServer, toolFlags } from "./tools.ts";
import { describeFailure, Window } from "./window.ts";

/** The oldest that was run. */
const OLDEST_VERSION = "0.177.4";
/** Leaves room for our own part of a socket's path, which macOS limits to 104 bytes. */
const LONGEST_TMPDIR_BYTES = 70;

export const codex: Program = {
  check: async () => `Codex ${findCodex().version}`,
  async launch(launch) {
    // Only its owner can enter it.
    const folder = mkdtempSync(
      join(Buffer.byteLength(tmpdir()) > LONGEST_TMPDIR_BYTES ? "/tmp" : tmpdir(), "pi-link-"),
    );
    try {
      await launchIn(folder, launch);
    } finally {
      rmSync(folder, { recursive: true, force: true });
    }
  },
};

function findCodex(): { program: string; version: string } {
  if (process.platform === "win32")
    throw new LinkError("unsupported", "Codex is linked through a Unix socket. Use WSL, or `pi-link mcp`.");
  return requireVersion("codex", OLDEST_VERSION);
}

async function launchIn(folder: string, launch: Launch): Promise<void> {
  const { config, name, cwd, role } = launch;
  const { program, version } = findCodex();
  const flags = flagsOf(launch);
  // An inherited id would hide the thread's own from a `pi-link ask` in its shell.
  const env = { ...process.env, PI_SESSION_ID: undefined };
  const command = { program, args: [...flags.server, ...toolFlags(join(folder, "tools"))], env, cwd };
  const layers = flags.profile ? await readLayers(flags.profile, command, folder) : [];
  const window = new Window({
    agent: "codex",
    config,
    name,
    cwd,
    role,
    version,
    layers,
    unset: unsetPermissions([...flags.given, ...layers.flatMap((layer) => Object.keys(layer as object))]),
    resumes: !flags.choosesThread,
  });

  const close = await listen(folder, command, window);
  try {
    await runInForeground(program, [`--remote=unix://${join(folder, "relay")}`, ...flags.tui], env);
  } finally {
    await Promise.all([window.close(), close()]);
  }
  if (window.falseStart === undefined) return;
  console.error(describeFailure(version, `its app-server did not start (${window.falseStart})`));
  await runInForeground(program, flags.tui);
}

/** Serves the TUI and the tools in `folder`. What it returns ends both, and every app-server. */
async function listen(folder: string, command: Command, window: Window): Promise<() => Promise<void>> {
  const relays: Relay[] = [];
  const http = createServer();
  // The TUI's messages may hold images, and only their owner can send any.
  new WebSocketServer({ server: http, maxPayload: 0 }).on("connection", (tui) => {
    relays.push(new Relay(tui, command, window));
  });
  const servers = [
    http.listen(join(folder, "relay")),
    createToolServer(window).listen(join(folder, "tools")),
  ];
  await Promise.all(servers.map((server) => once(server, "listening")));
  return async () => {
    for (const server of servers) server.close();
    await Promise.all(relays.map((relay) => relay.close()));
  };
}
