import { parseArgs } from "node:util";
import { LinkError } from "../../link/base/errors.ts";
import type { Launch } from "../program.ts";

const valued = (short?: string) => ({ type: "string", ...(short && { short }) }) as const;

/** Those that matter here, and the other short ones, whose values could pass for flags. */
const OPTIONS = {
  config: valued("c"),
  enable: valued(),
  disable: valued(),
  profile: valued("p"),
  model: valued("m"),
  sandbox: valued("s"),
  image: valued("i"),
  cd: valued("C"),
  "ask-for-approval": valued("a"),
};

const FOR_SERVER = new Set(["config", "enable", "disable"]);

export interface Flags {
  tui: string[];
  /** A TUI passes only some of its configuration on to a remote app-server, so that gets these too. */
  server: string[];
  profile: string | undefined;
  /** The user has said which thread to open. */
  choosesThread: boolean;
}

/** Shares a launch's settings and flags out between Codex's two processes. The user's flags come last, and win. */
export function flagsOf({ model, thinking, tools, args }: Launch): Flags {
  if (tools) throw new LinkError("usage", 'Codex cannot be limited to a list of tools. Remove "tools".');
  const settings = { model, model_reasoning_effort: thinking === "off" ? "none" : thinking };
  const tui = Object.entries(settings)
    .flatMap(([key, value]) => (value ? `--config=${key}=${JSON.stringify(value)}` : []))
    .concat(args);
  const { tokens, positionals } = parseArgs({ args: tui, options: OPTIONS, strict: false, tokens: true });
  const options = tokens.flatMap((token) =>
    token.kind === "option" && token.value ? { name: token.name, value: token.value.replace(/^=/, "") } : [],
  );
  return {
    tui,
    server: options.filter(({ name }) => FOR_SERVER.has(name)).map(({ name, value }) => `--${name}=${value}`),
    profile: options.find(({ name }) => name === "profile")?.value,
    choosesThread: positionals[0] === "resume" || positionals[0] === "fork",
  };
}
