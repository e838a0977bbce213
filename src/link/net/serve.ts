import type { Server } from "node:http";
import { pruneOverflow } from "../agent/overflow.ts";
import { systemClock } from "../base/clock.ts";
import type { Config } from "../base/config.ts";
import { LIMITS, TIMES } from "../base/limits.ts";
import { openLog } from "../base/log.ts";
import type { Host, HostEvents } from "../client/connector.ts";
import { Hub } from "../hub/hub.ts";
import { statusOf } from "../protocol/status.ts";
import type { Lease } from "../protocol/wire.ts";
import { Database, storePath } from "../store/database.ts";
import { listenOnSocket, newSocketName, removeOtherSockets, removeSocket } from "./endpoint.ts";
import { inFolder, makeFolder } from "./folder.ts";
import { Gate } from "./gate.ts";
import { http } from "./http.ts";
import { checkKernel } from "./kernel.ts";
import { isUnchanged, leaseFile } from "./lease.ts";
import { keepPort } from "./port.ts";
import { isLocked, pruneLocks } from "./process-lock.ts";
import { makeSecret } from "./secret.ts";

const FIRST_PRUNE_MS = 1000;
const PRUNE_MS = 60_000;

export type Served = Pick<Hub, "accept"> & { stop(): void };

/**
 * Stands for election, and runs the hub if it wins. Resolves to undefined if the lease is no longer as `seen`.
 * Without a `host`, the hub belongs to no terminal.
 */
export async function serve(
  config: Config,
  seen: Lease | undefined,
  host: Host | undefined,
  events: HostEvents,
): Promise<Served | undefined> {
  if (!isUnchanged(config, seen)) return undefined;
  makeFolder(config);
  const recordKernel = checkKernel(config);
  inFolder(recordKernel);
  const socket = newSocketName(config);
  const [onSocket, onPort] = [newServer(), newServer()];
  await listenOnSocket(onSocket, config, socket);

  // From here on all is synchronous, so the lock is never held across a turn of the event loop.
  const undo = [() => void onSocket.close(), () => removeSocket(config, socket)];
  const cleanUp = (): void => {
    for (const step of undo.splice(0)) step();
  };
  let hub: Hub | undefined;
  try {
    const db = new Database(storePath(config), "write");
    const file = leaseFile(config, seen, { socket, name: host?.name, pid: process.pid }, () =>
      db.isInPlace(),
    );
    const take = (): boolean => {
      if (!file.take()) return false;
      makeSecret(config);
      removeOtherSockets(config, socket);
      return true;
    };
    hub = Hub.elect({
      db,
      lease: { ...file, take },
      clock: systemClock,
      isLocked: (id) => isLocked(config, id),
      log: openLog(config),
      host: host?.terminal,
      stopped(fault) {
        cleanUp();
        events.stopped(fault);
      },
    });
  } finally {
    if (!hub) cleanUp();
  }
  if (!hub) return undefined;

  const served: Served = { accept: hub.accept.bind(hub), stop: hub.stop.bind(hub, undefined) };
  const peers = hub.peers.bind(hub);
  const gate = new Gate([onSocket, onPort], config, {
    accept: served.accept,
    status: () => statusOf(peers(), config.port, Date.now()),
  });
  undo.push(
    keepPort(onPort, config.port, events.warning),
    () => gate.close(),
    pruneFiles(config),
    onSuspend(served),
  );
  return served;
}

function newServer(): Server {
  const server = http.createServer({
    headersTimeout: TIMES.handshake,
    requestTimeout: TIMES.handshake,
    connectionsCheckingInterval: TIMES.handshake,
  });
  server.timeout = TIMES.handshake;
  server.maxConnections = 2 * LIMITS.terminals;
  // A failed accept, as when descriptors run out, costs only that caller.
  return server.on("error", () => {});
}

function pruneFiles(config: Config): () => void {
  const prune = (): void => {
    pruneOverflow(config);
    pruneLocks(config);
    timer = setTimeout(prune, PRUNE_MS).unref();
  };
  let timer = setTimeout(prune, FIRST_PRUNE_MS).unref();
  return () => clearTimeout(timer);
}

/** Ctrl+Z hands the hub on at once. Without our listener, the signal then stops the process. */
function onSuspend(hub: Served): () => void {
  const suspend = (): void => {
    hub.stop();
    process.kill(process.pid, "SIGTSTP");
  };
  process.on("SIGTSTP", suspend);
  return () => void process.off("SIGTSTP", suspend);
}
