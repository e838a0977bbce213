import { cpSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { readTeam } from "../../src/cli/team/file.ts";
import { prepareDirectory } from "../../src/cli/team/worktree.ts";
import { projectOf } from "../../src/link/net/project.ts";
import { test as base } from "../support/fixtures.ts";
import { Project } from "../support/project.ts";

const test = base.extend<{ project: Project }>({
  project: ({ sandbox }, use) =>
    use(new Project(sandbox, "code/shop", { name: "shop", members: { dev: { worktree: true } } }).commit()),
});

function prepare(dir: string) {
  const team = readTeam(dir);
  return prepareDirectory(team, team.members[0]);
}

test("a worktree takes a branch that exists, is made once, and again if its folder is deleted", ({
  project,
}) => {
  project.write("file", "On the branch");
  project.commit().git("branch", "pi-link/shop/dev");
  project.git("reset", "--quiet", "--hard", "HEAD~");
  expect(prepare(project.dir)).toContain("on the existing branch pi-link/shop/dev");
  expect(prepare(project.dir)).toBeUndefined();
  rmSync(project.worktree("dev"), { recursive: true });
  prepare(project.dir);
  expect(readFileSync(join(project.worktree("dev"), "file"), "utf8")).toBe("On the branch");
});

test("a branch that the user has checked out is not shared", ({ project }) => {
  project.git("switch", "--quiet", "--create", "pi-link/shop/dev");
  expect(() => prepare(project.dir)).toThrow(/git cannot make its worktree.*already/);
});

test("a folder in a worktree's place is left alone", ({ project }) => {
  mkdirSync(project.worktree("dev"), { recursive: true });
  writeFileSync(join(project.worktree("dev"), "mine"), "Mine");
  expect(() => prepare(project.dir)).toThrow(/already exists/);
});

test.for([
  ["code/shop", "code/store", "code/store"],
  ["code", "moved", "moved/shop"],
])(
  "a worktree follows its project from %s to %s, with its uncommitted work",
  ([from, to, dir], { project, sandbox }) => {
    prepare(project.dir);
    writeFileSync(join(project.worktree("dev"), "draft"), "Not committed");
    renameSync(join(sandbox.workDir, from), join(sandbox.workDir, to));
    const moved = new Project(sandbox, dir);
    prepare(moved.dir);
    expect(moved.git("-C", moved.worktree("dev"), "status", "--short", "--branch")).toBe(
      "## pi-link/shop/dev\n?? draft\n",
    );
  },
);

test("a copy of a project never works in the original's repository", ({ project, sandbox }) => {
  prepare(project.dir);
  const [alone, both] = [join(sandbox.workDir, "alone"), join(sandbox.workDir, "both")];
  cpSync(project.dir, alone, { recursive: true });
  prepare(alone);
  cpSync(join(sandbox.workDir, "code"), both, { recursive: true });
  expect(() => prepare(join(both, "shop"))).toThrow(`is a worktree of ${project.dir}`);
  expect([`${alone}.worktrees/dev`, project.worktree("dev")].map(projectOf)).toEqual([alone, project.dir]);
});
