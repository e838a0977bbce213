import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { LinkError } from "../../link/base/errors.ts";
import type { Team, TeamMember } from "./file.ts";

/** As in a git hook, where they would point every command at one worktree. */
const LOCATING = { GIT_DIR: undefined, GIT_WORK_TREE: undefined, GIT_INDEX_FILE: undefined };

function git(project: string, ...args: string[]): { ok: boolean; message: string } {
  const env = { ...process.env, ...LOCATING };
  const { status, stderr, error } = spawnSync("git", args, { cwd: project, env, encoding: "utf8" });
  if (error) throw new LinkError("no_program", `A worktree needs git, which cannot be run: ${error.message}`);
  return { ok: status === 0, message: stderr.trim() };
}

export function lacksWorktree({ worktree }: TeamMember): boolean {
  return worktree !== undefined && !existsSync(join(worktree.path, ".git"));
}

/** Sharing one directory instead would let members overwrite each other's work. */
export function requireCommit({ project }: Team): void {
  const { ok, message } = git(project, "rev-parse", "--verify", "--quiet", "HEAD");
  if (ok) return;
  const cause = !existsSync(join(project, ".git"))
    ? `${project} is no git repository. Run \`git init\` and commit`
    : message || `${project} has no commit yet. Commit`;
  throw new LinkError(
    "no_worktree",
    `No worktree can be made: ${cause}, or take "worktree" out of the team file.`,
  );
}

/** Makes the member's worktree if that is missing, and says what it did. Throws if it then has no directory. */
export function prepareDirectory(team: Team, member: TeamMember): string | undefined {
  const news = member.worktree && lacksWorktree(member) ? addWorktree(team, member.worktree) : undefined;
  if (statSync(member.cwd, { throwIfNoEntry: false })?.isDirectory()) return news;
  const cure = member.worktree
    ? "A worktree has only what is committed."
    : 'Make it, or correct "dir" in the team file.';
  throw new LinkError("bad_team", `There is no directory ${member.cwd}. ${cure}`);
}

function addWorktree({ project }: Team, { path, branch }: NonNullable<TeamMember["worktree"]>): string {
  mkdirSync(dirname(path), { recursive: true });
  // It ignores itself too, so nothing of the user's is edited.
  writeFileSync(join(dirname(path), ".gitignore"), "*\n");
  const exists = git(project, "show-ref", "--verify", "--quiet", `refs/heads/${branch}`).ok;
  // If the user has deleted the folder, git still takes the branch for checked out there.
  if (exists && !existsSync(path)) git(project, "worktree", "remove", path);
  const { ok, message } = git(
    project,
    "worktree",
    "add",
    "--quiet",
    ...(exists ? [path, branch] : ["-b", branch, path]),
  );
  if (!ok) throw new LinkError("no_worktree", `git cannot make its worktree: ${message}`);
  return `new worktree on ${exists ? "the existing branch " : ""}${branch}`;
}
