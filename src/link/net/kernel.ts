import { readFileSync, statfsSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import type { Config } from "../base/config.ts";
import { LinkError } from "../base/errors.ts";
import { printableLine } from "../base/text.ts";

/** Linux's numbers for the file systems that another kernel may have mounted too. */
const SHARED_FILE_SYSTEMS = new Set(
  Object.values({
    afs: 0x6b414653,
    ceph: 0x00c36400,
    cifs: 0xff534d42,
    fuseAndVirtiofs: 0x65735546,
    gpfs: 0x47504653,
    lustre: 0x0bd00bd0,
    nfs: 0x6969,
    plan9: 0x01021997,
    smb2: 0xfe534d42,
    virtualBox: 0x786f4256,
  }),
);

interface Kernel {
  /** The same in all its containers, and new after each boot. */
  id: string;
  host: string;
  /** It sees the folder on a disk of its own. */
  isLocal: boolean;
}

/**
 * SQLite's locks hold within one kernel, and two on one store corrupt it within seconds. Throws if the folder
 * is another's. Otherwise it returns a function that records it as ours.
 */
export function checkKernel(config: Config, own: Kernel = thisKernel(config)): () => void {
  const path = join(config.dir, "kernel");
  const [id, host] = readOr(path, "").split("\n");
  if (id === own.id) return () => {};
  // Another id means a reboot only on a local disk, or under the same host name.
  if (!id || own.isLocal || host === own.host)
    return () => writeFileSync(path, `${own.id}\n${own.host}\n`, { mode: 0o600 });
  throw new LinkError(
    "bad_folder",
    `${config.dir} belongs to "${printableLine(host ?? "")}", another machine or VM, and sharing it would corrupt ` +
      `the store. Join that link through PI_LINK_URL, or set PI_LINK_DIR. If it no longer uses the folder, delete ${path}.`,
  );
}

/** For a process that reads the store without a hub. */
export function checkStoreIsHere(config: Config): void {
  if (config.tunnel)
    throw new LinkError("usage", "With PI_LINK_URL, the store is at the other end. Run this there.");
  checkKernel(config);
}

function thisKernel({ dir }: Config): Kernel {
  const host = hostname();
  if (process.platform !== "linux") return { id: `${process.platform} ${host}`, host, isLocal: true };
  return {
    id: readOr("/proc/sys/kernel/random/boot_id", `linux ${host}`).trim(),
    host,
    get isLocal() {
      return !SHARED_FILE_SYSTEMS.has(statfsSync(dir).type >>> 0);
    },
  };
}

function readOr(path: string, fallback: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return fallback;
  }
}
