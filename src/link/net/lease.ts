import { readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Config } from "../base/config.ts";
import type { HubLease } from "../hub/hub.ts";
import type { Lease } from "../protocol/wire.ts";
import { SOCKET_NAME } from "./endpoint.ts";

function leasePath({ dir, port }: Config): string {
  return join(dir, `hub-${port}.json`);
}

/** Undefined if there is none, or it is just being written. */
export function readLease(config: Config): Lease | undefined {
  try {
    const { mtimeMs: renewed } = statSync(leasePath(config));
    const { socket, name, pid } = JSON.parse(readFileSync(leasePath(config), "utf8"));
    return SOCKET_NAME.test(socket) ? { socket, name, pid, renewed } : undefined;
  } catch {
    return undefined;
  }
}

/** A hub checks this in every round. */
function holds(path: string, text: string): boolean {
  try {
    return readFileSync(path, "utf8") === text;
  } catch {
    return false;
  }
}

export function isUnchanged(config: Config, seen: Lease | undefined): boolean {
  const lease = readLease(config);
  return lease?.socket === seen?.socket && lease?.renewed === seen?.renewed;
}

/** The lease file, for a contender that saw `seen` there. `isSameStore` must never throw. */
export function leaseFile(
  config: Config,
  seen: Lease | undefined,
  own: Omit<Lease, "renewed">,
  isSameStore: () => boolean,
): HubLease {
  const path = leasePath(config);
  const text = `${JSON.stringify(own)}\n`;
  return {
    take() {
      if (!isUnchanged(config, seen) || !isSameStore()) return false;
      writeFileSync(path, text, { mode: 0o600 });
      return true;
    },
    isHeld: () => holds(path, text) && isSameStore(),
    renew: () => utimesSync(path, new Date(), new Date()),
  };
}
