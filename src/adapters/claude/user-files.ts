// What the launcher reads of Claude Code's own files. It writes none of them.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";

const MANAGED_FOLDERS: Partial<Record<NodeJS.Platform, string>> = {
  darwin: "/Library/Application Support/ClaudeCode",
  win32: "C:\\Program Files\\ClaudeCode",
};
const SWITCHES = { "--bare": "CLAUDE_CODE_SIMPLE", "--safe-mode": "CLAUDE_CODE_SAFE_MODE" };

const configFolder = (): string => process.env.CLAUDE_CONFIG_DIR || join(homedir(), ".claude");

/** `--resume` fails on a session that never had a message. */
export function hasMessages(session: string): boolean {
  const projects = join(configFolder(), "projects");
  return (existsSync(projects) ? readdirSync(projects) : [])
    .map((project) => join(projects, project, `${session}.jsonl`))
    .some((path) => existsSync(path) && readFileSync(path).includes('"type":"user"'));
}

/** What keeps Claude Code from loading a mod, which it would not mention itself. */
export function findOffSwitch(cwd: string, flags: readonly string[]): string | undefined {
  for (const [flag, variable] of Object.entries(SWITCHES)) {
    if (flags.includes(flag)) return flag;
    if (/^(1|true|yes|on)$/i.test(process.env[variable] ?? "")) return `the variable ${variable}`;
  }
  const managed = join(MANAGED_FOLDERS[process.platform] ?? "/etc/claude-code", "managed-settings.json");
  if (readSettings(managed).allowManagedModsOnly) return `allowManagedModsOnly in ${managed}`;

  const scopes = flagValue("--setting-sources", flags)?.split(",") ?? ["user", "project", "local"];
  const given = flagValue("--settings", flags);
  const byPrecedence = [
    managed,
    given && (isJson(given) ? given : resolve(cwd, given)),
    scopes.includes("local") && join(cwd, ".claude/settings.local.json"),
    scopes.includes("project") && join(cwd, ".claude/settings.json"),
    scopes.includes("user") && join(configFolder(), "settings.json"),
  ];
  const source = byPrecedence.find((each) => each && readSettings(each).disableAllHooks !== undefined);
  if (!source || !readSettings(source).disableAllHooks) return undefined;
  return `disableAllHooks in ${isJson(source) ? "--settings" : source}`;
}

function flagValue(flag: string, flags: readonly string[]): string | undefined {
  const index = flags.findLastIndex((word) => word === flag || word.startsWith(`${flag}=`));
  return flags[index] === flag ? flags[index + 1] : flags[index]?.slice(flag.length + 1);
}

function isJson(source: string): boolean {
  return source.trimStart().startsWith("{");
}

/** Claude Code reports broken settings itself. */
function readSettings(source: string): { disableAllHooks?: boolean; allowManagedModsOnly?: boolean } {
  try {
    return JSON.parse(isJson(source) ? source : readFileSync(source, "utf8")) ?? {};
  } catch {
    return {};
  }
}
