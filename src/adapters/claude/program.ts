import spawn from "cross-spawn";
import { TOOLS } from "../../link/agent/tools.ts";
import { LinkError } from "../../link/base/errors.ts";
import { become, findProgram, requireVersion } from "../process.ts";
import type { Launch, Program } from "../program.ts";
import { readSavedSession } from "../saved.ts";
import type { MemberOptions } from "./adapter.ts";
import { CHILD, installMod, MOD_SOURCE } from "./mod-folder.ts";
import { findOffSwitch, hasMessages } from "./user-files.ts";

/** The first that was run. Mods came earlier, but their interface has changed between releases. */
const OLDEST = "2.1.358";
const EFFORTS = ["low", "medium", "high", "xhigh", "max"];
const CHOOSES_SESSION = /^(-c|-r|--(continue|resume|session-id|from-pr|teleport)(=.*)?)$/;
const VALIDATE_MS = 20_000;

export const claude: Program = {
  async check(): Promise<string> {
    const version = requireMods(process.cwd(), []);
    const validate = ["plugin", "validate", MOD_SOURCE];
    if (spawn.sync(findProgram("claude"), validate, { timeout: VALIDATE_MS }).status !== 0) {
      throw new LinkError(
        "unsupported",
        `Claude Code ${version} would not load pi-link's mod; \`claude ${validate.join(" ")}\` says why. ` +
          "Update pi-link, or use `pi-link mcp`.",
      );
    }
    return `Claude Code ${version}`;
  },

  async launch(launch: Launch): Promise<void> {
    const { config, name, cwd, role, args } = launch;
    const flags = args.includes("--") ? args.slice(0, args.indexOf("--")) : args;
    requireMods(cwd, flags);
    // With `=`, a flag that takes a list cannot take the user's prompt too.
    const ours = [
      ...settingFlags(launch),
      `--plugin-dir=${installMod(config)}`,
      `--allowedTools=${TOOLS.map((tool) => `mcp__pi-link-mod__${tool.name}`).join(",")}`,
      `--name=${name}`,
      ...(flags.some((flag) => CHOOSES_SESSION.test(flag)) ? [] : resumeFlags(launch)),
    ];
    const member: MemberOptions = { config, name, cwd, role };
    const PI_LINK_CLAUDE = JSON.stringify([process.execPath, "--no-warnings", CHILD, JSON.stringify(member)]);
    // That view moves the session into a daemon, where the mod would join again, and outlive the window.
    const env = { ...process.env, PI_LINK_CLAUDE, CLAUDE_CODE_DISABLE_AGENT_VIEW: "1" };
    await become("claude", [...ours, ...args], env);
  },
};

/** Returns the version. */
function requireMods(cwd: string, flags: readonly string[]): string {
  const { version } = requireVersion("claude", OLDEST);
  const offSwitch = findOffSwitch(cwd, flags);
  if (offSwitch) {
    throw new LinkError(
      "unsupported",
      `Claude Code joins the link through a mod, and ${offSwitch} turns mods off. Remove it, or use \`pi-link mcp\`.`,
    );
  }
  return version;
}

function settingFlags({ model, thinking, tools }: Launch): string[] {
  if (thinking !== undefined && !EFFORTS.includes(thinking)) {
    throw new LinkError(
      "unsupported",
      `Claude Code has no thinking level ${JSON.stringify(thinking)}. Use one of: ${EFFORTS.join(", ")}.`,
    );
  }
  return Object.entries({ model, effort: thinking, tools: tools?.join(",") }).flatMap(([flag, value]) =>
    value === undefined ? [] : `--${flag}=${value}`,
  );
}

/** By id, since after `/clear` several sessions have the member's name. */
function resumeFlags({ config, name, cwd }: Launch): string[] {
  const saved = readSavedSession(config, { agent: "claude", name, cwd });
  return saved && hasMessages(saved.id) ? [`--resume=${saved.id}`] : [];
}
