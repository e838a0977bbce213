import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { provide } from "./agent-programs.ts";
import { CLI } from "./cli.ts";
import type { Reply, TerminalModel } from "./model.ts";
import type { Sandbox } from "./sandbox.ts";
import { type Screen, type ScreenOptions, startShell } from "./tmux.ts";
import { until } from "./wait.ts";

const SEEN = { hasCompletedOnboarding: true, hasSeenAutoDefaultNudge: true };
/** The default mode needs a check by Anthropic's servers. */
const SETTINGS = { permissions: { defaultMode: "manual" } };

/**
 * Prepares the sandbox's home, so that Claude Code starts with no dialog, in the work directory or below it.
 * Returns the variables that give it the scripted model of `name`.
 */
export function setUpClaude(sandbox: Sandbox, name: string): Record<string, string> {
  provide(sandbox, "claude");
  const state = join(sandbox.home, ".claude.json");
  // Once it runs, the file is its own.
  if (!existsSync(state)) {
    const projects = { [sandbox.workDir]: { hasTrustDialogAccepted: true } };
    writeFileSync(state, JSON.stringify({ ...SEEN, projects }));
    writeFileSync(join(sandbox.dir("../.claude"), "settings.json"), JSON.stringify(SETTINGS));
  }
  return {
    ANTHROPIC_BASE_URL: sandbox.model.url,
    // An API key would have to be approved.
    ANTHROPIC_AUTH_TOKEN: encodeURIComponent(name),
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    CLAUDE_CODE_DISABLE_1M_CONTEXT: "1",
    CLAUDE_CODE_MAX_RETRIES: "0",
    CLAUDE_CODE_TMPDIR: sandbox.root,
  };
}

export interface ClaudeOptions extends ScreenOptions {
  /** Claude Code's own flags, as a shell would take them. */
  flags?: string;
}

/** Claude Code's TUI, in a shell of its own. */
export class Claude {
  readonly screen: Screen;
  readonly model: TerminalModel;

  constructor(screen: Screen, model: TerminalModel) {
    this.screen = screen;
    this.model = model;
  }

  /** Runs a command line that starts it, and waits until it takes input. */
  async launch(line: string): Promise<void> {
    await this.screen.type(`clear; ${line}`);
    await this.screen.waitFor(/^❯[\s\S]* mode on/m);
  }

  /** Types a prompt or a command. An Enter that comes with the text would count as part of a paste. */
  async prompt(text: string, reply?: Reply | Promise<Reply | undefined>): Promise<void> {
    if (reply) this.model.on(text, reply);
    await this.screen.write(text);
    await this.screen.waitFor((screen) => screen.slice(screen.lastIndexOf("\n❯")).includes(text));
    await this.screen.press("Enter");
  }

  /** Picks an option of the open dialog, such as `1. Yes`. It ignores keys for a moment after it opens. */
  async choose(option: string): Promise<void> {
    await this.screen.waitFor(option);
    await until(async () => {
      await this.screen.press(option.charAt(0));
      return this.screen.waitFor((screen) => !screen.includes(option), { timeout: 500 });
    });
  }

  /** The launcher has become Claude Code, so this is the shell's foreground job. */
  async pid(): Promise<number> {
    const shell = (await this.screen.tmux("display-message", "-p", "#{pane_pid}")).trim();
    return Number(readFileSync(`/proc/${shell}/task/${shell}/children`, "utf8"));
  }

  /** Signals it, and waits until it is gone. */
  async kill(signal: NodeJS.Signals): Promise<void> {
    const pid = await this.pid();
    process.kill(pid, signal);
    await until(() => !existsSync(`/proc/${pid}`));
  }
}

/** A shell in which Claude Code can run on the model of `name`. */
export async function prepareClaude(sandbox: Sandbox, name: string, options: ScreenOptions = {}) {
  const env = { ...setUpClaude(sandbox, name), ...options.env };
  return new Claude(await startShell(sandbox, { ...options, env }), sandbox.model.of(name));
}

export const launchLine = (name: string, flags = "") => `node ${CLI} launch --agent claude ${name} ${flags}`;

/** Starts Claude Code as the member `name`. It joins the link a moment after it has drawn its screen. */
export async function startClaude(sandbox: Sandbox, name: string, options: ClaudeOptions = {}) {
  const claude = await prepareClaude(sandbox, name, options);
  await claude.launch(launchLine(name, options.flags));
  return claude;
}
