import { statSync } from "node:fs";

/**
 * The same through a symlink, in another case, in a container and after a rename. The inode alone would soon be
 * another directory's, once this one is deleted.
 */
export function directoryId(path: string): string | undefined {
  try {
    const { ino, birthtimeNs } = statSync(path, { bigint: true });
    return birthtimeNs > 0 ? `${ino}-${birthtimeNs}` : undefined;
  } catch {
    return undefined;
  }
}
