import { readFileSync, statSync } from "node:fs";
import { basename, isAbsolute, join, relative } from "node:path";
import { Errors } from "typebox/value";
import type { Settings } from "../../adapters/program.ts";
import { LinkError, messageOf } from "../../link/base/errors.ts";
import { LIMITS } from "../../link/base/limits.ts";
import { inGroup, readingsOf } from "../../link/base/names.ts";
import { cut } from "../../link/base/text.ts";
import { TEAM_FILE } from "../../link/net/project.ts";
import type { Agent } from "../../link/protocol/agents.ts";
import { USER } from "../../link/protocol/values.ts";
import { resolvePiPath } from "../sessions/location.ts";
import { suggest } from "../typos.ts";
import { keysAt, type MemberEntry, MOST_MEMBERS, NAME_RULE, ruleAt, TeamFile } from "./schema.ts";

/** It has a name, so that its branches and sessions outlast a rename of the project's folder. */
export function starterFor(project: string): string {
  return `{
  "name": "${nameFrom(project)}",
  "members": {
    "lead": { "role": "Plan, delegate and merge." },
    "dev": { "count": 2, "worktree": true, "role": "Build what you are asked, with tests, and commit it." },
    "reviewer": { "agent": "pi", "role": "Review; never edit." }
  }
}`;
}

export interface TeamMember {
  /** Such as `dev-1`. */
  name: string;
  /** Such as `dev-1@shop`. */
  address: string;
  agent: Agent;
  settings: Settings;
  cwd: string;
  worktree?: { path: string; branch: string };
}

export interface Team {
  name: string;
  project: string;
  members: TeamMember[];
}

/** Undefined if the project has no team file, or an empty one. */
export function readTeam(project: string): Team | undefined {
  const path = join(project, TEAM_FILE);
  const fault = (cause: string): LinkError => new LinkError("bad_team", `${path}: ${cause}`);
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) return undefined;
  if (!stats.isFile() || stats.size > LIMITS.teamFileBytes)
    throw fault(`it must be a file of at most ${LIMITS.teamFileBytes / 2 ** 20} MiB.`);
  const text = new TextDecoder().decode(readFileSync(path));
  if (text.trim() === "") return undefined;
  try {
    return teamOf(checked(JSON.parse(text)), project);
  } catch (error) {
    const isSyntax = error instanceof SyntaxError;
    throw fault(
      isSyntax
        ? `it is not JSON, which has no comments or trailing commas: ${error.message}`
        : messageOf(error),
    );
  }
}

/** By its name with or without the team's. */
export function memberOf(team: Team, name: string): TeamMember | undefined {
  return team.members.find(({ address }) => readingsOf(name, team.name).includes(address));
}

export function requireMember(team: Team, name: string): TeamMember {
  const member = memberOf(team, name);
  if (member) return member;
  const names = team.members.map((each) => each.name).join(", ");
  throw new LinkError("not_found", `The team "${team.name}" has no member "${name}". It has: ${names}`);
}

function checked(file: unknown): TeamFile {
  const faults = Errors(TeamFile, file).flatMap((error) => {
    const path = error.instancePath.split("/").slice(1);
    if (error.keyword === "additionalProperties")
      return error.params.additionalProperties.map((key) => describeUnknown(path, key));
    if (error.keyword === "propertyNames")
      return error.params.propertyNames.map(
        (key) => `"${cut(key, 60)}" cannot name a member. Use ${NAME_RULE}.`,
      );
    // Each of the two also comes with an error for the key itself.
    if (/\/(additionalProperties|propertyNames)$/.test(error.schemaPath)) return [];
    const at = error.keyword === "required" ? ["members"] : path.slice(0, 3);
    return `${at.join(".") || "It"} must be ${ruleAt(at)}.`;
  });
  if (faults.length > 0) throw new Error([...new Set(faults)].join("\n  "));
  return file as TeamFile;
}

function describeUnknown(path: string[], key: string): string {
  const keys = Object.keys(keysAt(path));
  const meant = suggest(key, keys);
  const cure = meant ? `Did you mean ${meant}?` : `The keys there are: ${keys.join(", ")}.`;
  return `${[...path, cut(key, 60)].join(".")} is no key of a team file. ${cure}`;
}

function teamOf(file: TeamFile, project: string): Team {
  const team = { name: (file.name ?? nameFrom(project)).normalize(), project };
  const members = Object.entries(file.members).flatMap(([key, entry]) => {
    const names = entry.count
      ? Array.from({ length: entry.count }, (_, index) => `${key}-${index + 1}`)
      : [key];
    return names.map((name) => memberFrom(team, key, name.normalize(), entry));
  });
  if (members.length > MOST_MEMBERS)
    throw new Error(`members add up to ${members.length}. A team has at most ${MOST_MEMBERS}.`);
  // Some file systems cannot tell their worktrees apart by case.
  const twins = [...Map.groupBy(members, ({ name }) => name.toLowerCase())].find(
    ([, { length }]) => length > 1,
  );
  if (twins) throw new Error(`members has "${twins[0]}" twice, with those that count numbers. Rename one.`);
  return { ...team, members };
}

function memberFrom(team: Omit<Team, "members">, key: string, name: string, entry: MemberEntry): TeamMember {
  const { agent = "pi", dir = ".", worktree: hasWorktree, count: _, ...settings } = entry;
  if (name === USER) throw new Error(`members.${USER} is how agents address you. Give it another name.`);
  const member = { name, address: inGroup(name, team.name), agent, settings };
  const cwd = resolvePiPath(dir, team.project);
  if (!hasWorktree) return { ...member, cwd };
  const inside = relative(team.project, cwd);
  if (isAbsolute(inside) || inside.split(/[\\/]/)[0] === "..")
    throw new Error(`members.${key}.dir must lie in the project, as that member has a worktree of it.`);
  // Beside the project, or its test runner and its searches would take in every copy.
  const path = join(`${team.project}.worktrees`, name);
  const branch = `pi-link/${team.name}/${name}`;
  // First, as the roster shows how a role begins: whoever merges needs to know it too.
  const role = `[in a worktree, on the git branch ${branch}] ${settings.role ?? ""}`.trimEnd();
  return { ...member, settings: { ...settings, role }, cwd: join(path, inside), worktree: { path, branch } };
}

function nameFrom(project: string): string {
  const words = basename(project)
    .normalize()
    .match(/[\p{L}\p{N}][\p{L}\p{N}_-]*/gu);
  return cut(words?.join("-") ?? "team", 40);
}
