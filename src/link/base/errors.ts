/** What programs may test for. A later hub may send a code that is not listed here. */
export type ErrorCode =
  // Bad input
  | "bad_config"
  | "bad_items"
  | "bad_recipients"
  | "bad_schema"
  | "bad_timeout"
  | "empty_message"
  | "invalid_name"
  | "too_large"
  | "usage"
  // The hub's refusals
  | "ambiguous"
  | "bad_answer"
  | "bad_frame"
  | "bridge_running"
  | "deadlock"
  | "hub_full"
  | "hub_running"
  | "id_reused"
  | "mailbox_full"
  | "not_found"
  | "self_target"
  | "task_ended"
  | "unknown_ask"
  | "wrong_recipient"
  // No hub can be had
  | "bad_folder"
  | "bad_secret"
  | "disconnected"
  | "handover"
  | "hub_silent"
  | "link_failed"
  | "no_hub"
  | "old_runtime"
  | "older_hub"
  | "port_taken"
  | "store_failed"
  | "store_locked"
  | "wrong_secret"
  | "wrong_version"
  // Work that was not done
  | "aborted"
  | "busy"
  | "cancelled"
  | "expired"
  | "failed"
  | "gone"
  | "paused"
  | "timeout"
  | "too_deep"
  | "unsupported"
  | "withdrawn"
  // Other machines
  | "machine_taken"
  | "nats_down"
  | "nats_refused"
  // Teams
  | "bad_team"
  | "name_taken"
  | "no_team"
  | "no_tmux"
  | "no_worktree"
  // Agent programs and their sessions
  | "no_pi"
  | "no_program"
  | "session_open"
  | "unreadable";

/** A failure that a person can act on: `message` names the cause and the cure, `code` is for programs. */
export class LinkError extends Error {
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.name = "LinkError";
    this.code = code;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function hasCode(error: unknown, code: ErrorCode): error is LinkError {
  return error instanceof LinkError && error.code === code;
}

/** Any failure on the way to the hub, with a cure. */
export function explain(error: unknown): LinkError {
  if (error instanceof LinkError) return error;
  const isMissingCode = /MODULE_NOT_FOUND/.test((error as NodeJS.ErrnoException | undefined)?.code ?? "");
  const cure = isMissingCode
    ? "pi-link was updated or removed under this process, so restart it."
    : "Run `pi-link doctor`.";
  return new LinkError("link_failed", `${messageOf(error)}. ${cure}`, { cause: error });
}

export function noSuchAsk(ask: string): LinkError {
  return new LinkError("unknown_ask", `There is no ask ${ask} here. \`pi-link tasks\` shows the open ones.`);
}

export function hasLeft(): LinkError {
  return new LinkError("disconnected", "Left the link.");
}

export function silentHub(): LinkError {
  return new LinkError("hub_silent", "The hub is not responding. Run `pi-link doctor` on its machine.");
}

export function frozenHub({ name, pid }: { name?: string; pid: number }): LinkError {
  const host = name === undefined ? "`pi-link hub`" : `The terminal ${JSON.stringify(name)}`;
  return new LinkError(
    "hub_silent",
    `${host} (pid ${pid}) hosts the hub and is frozen. Resume or end that process.`,
  );
}
