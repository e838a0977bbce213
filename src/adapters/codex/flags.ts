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

/** The parameters of a thread's permissions, with the flags and the keys of configuration that set them. */
const PERMISSIONS: [parameters: string[], setBy: RegExp][] = [
  [["sandbox", "permissions"], /^(sandbox(_mode)?|default_permissions)$/],
  [["approvalPolicy", "approvalsReviewer"], /^(ask-for-approval|approval_policy|approvals_reviewer)$/],
];
const SETS_ALL = /^(dangerously-bypass-approvals-and-sandbox|yolo|approve-for-me)$/;

export interface Flags {
  /** The names of the flags, and the keys that `--config` gives. */
  given: string[];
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
  const keys = options.flatMap(({ name, value }) => (name === "config" ? value.replace(/\s*=.*/s, "") : []));
  return {
    given: [...tokens.flatMap((token) => (token.kind === "option" ? token.name : [])), ...keys],
    tui,
    server: options.filter(({ name }) => FOR_SERVER.has(name)).map(({ name, value }) => `--${name}=${value}`),
    profile: options.find(({ name }) => name === "profile")?.value,
    choosesThread: positionals[0] === "resume" || positionals[0] === "fork",
  };
}

/** The parameters of a thread's permissions that none of these flags and keys sets. */
export function unsetPermissions(given: readonly string[]): string[] {
  return PERMISSIONS.flatMap(([parameters, setBy]) =>
    given.some((name) => setBy.test(name) || SETS_ALL.test(name)) ? [] : parameters,
  );
}
