import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";

export const TEAM_FILE = join(".pi", "team.json");

/**
 * The folder that stands for the project of `cwd`: a repository's main worktree, or else the nearest folder
 * with a team file, or else `cwd`. It reads git's files, as running git would slow every start.
 */
export function projectOf(cwd: string): string {
  try {
    const folders = ancestorsOf(realpathSync(cwd));
    const top = folders.find(isWorktree);
    if (top) return mainWorktreeOf(top);
    return folders.find((folder) => existsSync(join(folder, TEAM_FILE))) ?? (folders[0] as string);
  } catch {
    return resolve(cwd);
  }
}

/** An empty `.git` folder is none. Codex's sandbox puts one into /tmp while a command runs. */
function isWorktree(folder: string): boolean {
  const marker = statSync(join(folder, ".git"), { throwIfNoEntry: false });
  return marker !== undefined && (marker.isFile() || existsSync(join(folder, ".git", "HEAD")));
}

/** With itself, nearest first. */
export function ancestorsOf(folder: string): string[] {
  return dirname(folder) === folder ? [folder] : [folder, ...ancestorsOf(dirname(folder))];
}

function mainWorktreeOf(top: string): string {
  const marker = join(top, ".git");
  if (statSync(marker).isDirectory()) return top;
  const gitDir = resolve(top, readFileSync(marker, "utf8").replace("gitdir:", "").trim());
  // A submodule has no common folder, and is a project of its own.
  if (!existsSync(join(gitDir, "commondir"))) return top;
  const common = realpathSync(resolve(gitDir, readFileSync(join(gitDir, "commondir"), "utf8").trim()));
  // `.git`, or the `.bare` that some keep beside all of their worktrees.
  return basename(common).startsWith(".") ? dirname(common) : common;
}
