import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, realpathSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { LinkError } from "../../link/base/errors.ts";
import { projectOf } from "../../link/net/project.ts";
import { showPath } from "../show.ts";
import type { Team, TeamMember } from "./file.ts";

type Worktree = NonNullable<TeamMember["worktree"]>;

/** As in a git hook, where they would point every command at one worktree. */
const LOCATING = { GIT_DIR: undefined, GIT_WORK_TREE: undefined, GIT_INDEX_FILE: undefined };

function tryGit(project: string, ...args: string[]): { ok: boolean; output: string } {
  const env = { ...process.env, ...LOCATING };
  const { status, stdout, stderr, error } = spawnSync("git", args, { cwd: project, env, encoding: "utf8" });
  if (error) throw new LinkError("no_program", `A worktree needs git, which cannot be run: ${error.message}`);
  return { ok: status === 0, output: status === 0 ? stdout : stderr.trim() };
}

function git(project: string, ...args: string[]): string {
  const { ok, output } = tryGit(project, ...args);
  if (!ok) throw new LinkError("no_worktree", `git cannot make its worktree: ${output}`);
  return output;
}

/** The project that a worktree belongs to, or else why there is none. */
function ownerOf(path: string): "missing" | "orphaned" | { project: string } {
  if (!existsSync(join(path, ".git"))) return "missing";
  const project = projectOf(path);
  return project === realpathSync(path) && statSync(join(path, ".git")).isFile() ? "orphaned" : { project };
}

/** Refuses if a worktree is needed and none can be had. One shared directory would let members overwrite each other. */
export function requireCommit({ project }: Team, members: readonly TeamMember[]): void {
  if (!members.some(({ worktree }) => worktree && ownerOf(worktree.path) === "missing")) return;
  const { ok, output } = tryGit(project, "rev-parse", "--verify", "--quiet", "HEAD");
  if (ok) return;
  const cause = existsSync(join(project, ".git"))
    ? output || `${project} has no commit yet. Commit`
    : `${project} is no git repository. Run \`git init\` and commit`;
  throw new LinkError(
    "no_worktree",
    `No worktree can be made: ${cause}, or take "worktree" out of the team file.`,
  );
}

/** Readies the member's worktree, and says what that took. Throws if the member then has no directory. */
export function prepareDirectory({ project }: Team, { worktree, cwd }: TeamMember): string | undefined {
  const news = worktree && prepareWorktree(project, worktree);
  if (statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) return news;
  const cure = worktree
    ? "A worktree has only what is committed."
    : 'Make it, or correct "dir" in the team file.';
  throw new LinkError("bad_team", `There is no directory ${cwd}. ${cure}`);
}

function prepareWorktree(project: string, worktree: Worktree): string | undefined {
  const { path } = worktree;
  const owner = ownerOf(path);
  if (owner === "missing") return `${addWorktree(project, worktree)}, in ${showPath(path)}`;
  if (owner === "orphaned") git(project, "worktree", "repair", path);
  else if (owner.project !== project)
    throw new LinkError(
      "no_worktree",
      `${path} is a worktree of ${owner.project}, where its commits would go. Move it away.`,
    );
  return undefined;
}

function addWorktree(project: string, { path, branch }: Worktree): string {
  mkdirSync(dirname(path), { recursive: true });
  // For a project that lies inside another repository.
  writeFileSync(join(dirname(path), ".gitignore"), "*\n");
  const line = git(project, "for-each-ref", "--format=%(worktreepath)", `refs/heads/${branch}`);
  if (line === "") {
    git(project, "worktree", "add", "--quiet", "-b", branch, path);
    return `new worktree on ${branch}`;
  }
  const earlier = line.slice(0, -1);
  const owner = earlier === "" ? "missing" : ownerOf(earlier);
  if (owner === "orphaned") {
    git(project, "worktree", "repair", earlier);
    git(project, "worktree", "move", earlier, path);
    return "its worktree has followed the project";
  }
  // git takes the branch for checked out even if that folder was deleted, or stayed with the original of a copy.
  const isStale = owner === "missing" || owner.project !== project;
  git(project, "worktree", "add", "--quiet", ...(isStale ? ["--force"] : []), path, branch);
  return `new worktree on the existing branch ${branch}`;
}
