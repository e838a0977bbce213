import { once } from "node:events";
import { chmodSync, mkdtempSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { connect, type Server, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Config } from "../base/config.ts";
import { LinkError, messageOf } from "../base/errors.ts";
import { randomId } from "../base/ids.ts";
import { LIMITS } from "../base/limits.ts";

export const LOOPBACK = "127.0.0.1";
export const SOCKET_NAME = /^hub-\d+-\w+\.sock$/;
/** macOS allows 104 bytes and Linux 108. Past that, Node 22 silently cuts the path. */
const LONGEST_PATH_BYTES = 100;

/** A hub's socket in the link folder, or a port. */
export type Endpoint = { socket: string } | { host: string; port: number };

export function portOf({ port }: Config): Endpoint {
  return { host: LOOPBACK, port };
}

/** Closing a server removes its path even if a successor has bound that, so no name is used twice. */
export function newSocketName({ port }: Config): string {
  return `hub-${port}-${randomId(10)}.sock`;
}

/** Rejects with Node's own error. */
export async function connectTo(config: Config, endpoint: Endpoint, signal?: AbortSignal): Promise<Socket> {
  const open = async (target: { path: string } | { host: string; port: number }): Promise<Socket> => {
    const socket = connect(target).setNoDelay();
    // Whoever gets the socket listens too, but only a moment later.
    socket.on("error", () => {});
    try {
      await once(socket, "connect", { signal });
      return socket;
    } catch (error) {
      socket.destroy();
      throw error;
    }
  };
  return "socket" in endpoint ? withPath(config, endpoint.socket, (path) => open({ path })) : open(endpoint);
}

export async function listenOnSocket(server: Server, config: Config, socket: string): Promise<void> {
  try {
    await withPath(config, socket, async (path) => {
      // Without `exclusive`, the workers of `node:cluster` would share one listener.
      await once(server.listen({ path, exclusive: true, backlog: LIMITS.terminals }), "listening");
    });
  } catch (error) {
    throw new LinkError(
      "bad_folder",
      `Cannot make a socket in ${config.dir}: ${messageOf(error)}. Set PI_LINK_DIR to a folder on a local disk.`,
    );
  }
}

/** Leaves only the socket of the hub that was just elected. Windows removes its pipes by itself. */
export function removeOtherSockets(config: Config, own: string): void {
  for (const name of readdirSync(config.dir)) {
    if (!SOCKET_NAME.test(name) || !name.startsWith(`hub-${config.port}-`)) continue;
    if (name === own) chmodSync(join(config.dir, name), 0o600);
    else removeSocket(config, name);
  }
}

/** Never throws. */
export function removeSocket({ dir }: Config, socket: string): void {
  try {
    rmSync(join(dir, socket));
  } catch {
    // Closing its server has removed it, or the next hub will.
  }
}

async function withPath<T>({ dir }: Config, socket: string, use: (path: string) => Promise<T>): Promise<T> {
  if (process.platform === "win32") return use(`\\\\.\\pipe\\pi-link-${socket}`);
  if (Buffer.byteLength(join(dir, socket)) <= LONGEST_PATH_BYTES) return use(join(dir, socket));
  const shortcut = mkdtempSync(join(tmpdir().length < 60 ? tmpdir() : "/tmp", "pl"));
  try {
    symlinkSync(dir, join(shortcut, "d"));
    return await use(join(shortcut, "d", socket));
  } finally {
    rmSync(shortcut, { recursive: true });
  }
}
