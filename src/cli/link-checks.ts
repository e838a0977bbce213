import { once } from "node:events";
import { accessSync, constants, existsSync, statfsSync } from "node:fs";
import { createServer } from "node:net";
import type { Config } from "../link/base/config.ts";
import { frozenHub, hasCode } from "../link/base/errors.ts";
import { TIMES } from "../link/base/limits.ts";
import { plural } from "../link/base/text.ts";
import { probe } from "../link/net/dial.ts";
import { LOOPBACK, listenOnSocket, newSocketName, portOf, removeSocket } from "../link/net/endpoint.ts";
import { checkWritable } from "../link/net/folder.ts";
import { checkKernel } from "../link/net/kernel.ts";
import { readLease } from "../link/net/lease.ts";
import { portUnavailable } from "../link/net/port.ts";
import { readSecret, secretPath } from "../link/net/secret.ts";
import { fetchStatus } from "../link/net/status.ts";
import { Database, storePath } from "../link/store/database.ts";
import { loadSqlite } from "../link/store/sqlite.ts";
import { showPath } from "./show.ts";

// Each check describes what it finds, or throws the cause and the cure. None leaves a file behind.

/** Room for a few of the largest messages, and for the store's journal. */
const LEAST_FREE_BYTES = 8 * 2 ** 20;

export function checkSecret(config: Config): string {
  const path = showPath(secretPath(config));
  if (readSecret(config) !== undefined) return `${path}, private`;
  if (config.tunnel) throw new Error(`There is no ${path}. Copy it from the hub's machine.`);
  checkWritable(config.dir);
  return `${path} will be made by the first hub`;
}

/** Dials as a member would. An older hub on the port has no lease. */
export async function checkHub(config: Config): Promise<string> {
  const lease = config.tunnel ? undefined : readLease(config);
  const endpoint = config.tunnel ?? lease ?? portOf(config);
  const signal = AbortSignal.timeout(TIMES.confirm);
  try {
    await probe(config, endpoint, { signal });
  } catch (error) {
    if (config.tunnel || hasCode(error, "older_hub")) throw error;
    if (lease && signal.aborted) throw frozenHub(lease);
    if (lease && !hasCode(error, "no_hub")) throw error;
    return "None is running; the first terminal will host it";
  }
  const { hub, terminals } = (await fetchStatus(config)).status;
  const count = plural(terminals.filter(({ cwd }) => cwd !== undefined).length, "terminal");
  return `In "${hub}"${lease ? ` (pid ${lease.pid})` : ""}, with ${count}`;
}

/** The link works without the port, so this only reports. */
export async function checkPort(config: Config): Promise<string> {
  const { port, tunnel } = config;
  if (tunnel) return `Port ${port} at the other end, through port ${tunnel.port} here`;
  const server = createServer((socket) => socket.destroy());
  try {
    await once(server.listen(port, LOOPBACK), "listening");
    return `Port ${port} is free`;
  } catch (error) {
    const options = { signal: AbortSignal.timeout(TIMES.confirm), acceptsOlder: true };
    return await probe(config, portOf(config), options).then(
      () => `Your hub is on port ${port}`,
      () => portUnavailable(port, error),
    );
  } finally {
    server.close();
  }
}

export async function checkStore(config: Config): Promise<string> {
  if (config.tunnel) return "At the other end of the tunnel";
  const path = storePath(config);
  if (existsSync(config.dir)) await checkFolder(config);
  if (!existsSync(path)) return `${showPath(path)} will be made by the first hub`;
  const db = new Database(path, "read");
  try {
    accessSync(path, constants.W_OK);
    const verdict = db.one<{ quick_check: string }>("PRAGMA quick_check(1)")?.quick_check;
    if (verdict !== "ok") throw new Error("it is malformed");
    const waiting = db.format() === 0 ? 0 : db.value("SELECT count(*) FROM queue");
    checkUnlocked(path);
    return `${showPath(path)} is sound, with ${plural(waiting, "message")} waiting`;
  } catch (error) {
    throw db.failure(error);
  } finally {
    db.close();
  }
}

async function checkFolder(config: Config): Promise<void> {
  checkKernel(config);
  checkWritable(config.dir);
  const { bavail, bsize } = statfsSync(config.dir);
  if (bavail * bsize < LEAST_FREE_BYTES) {
    throw new Error(
      `The disk of ${showPath(config.dir)} is full. Make room, or set PI_LINK_DIR to another folder.`,
    );
  }
  const [server, socket] = [createServer(), newSocketName(config)];
  await listenOnSocket(server, config, socket);
  server.close();
  removeSocket(config, socket);
}

/** A hub holds the write lock only for moments. */
function checkUnlocked(path: string): void {
  const writer = new (loadSqlite().DatabaseSync)(path, { timeout: TIMES.confirm });
  try {
    writer.exec("BEGIN IMMEDIATE; ROLLBACK");
  } finally {
    writer.close();
  }
}
