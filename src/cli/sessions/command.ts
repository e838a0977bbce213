import * as Flags from "@oclif/core/flags";
import { LinkCommand } from "../command.ts";
import type { Session } from "./file.ts";
import type { PiContext } from "./location.ts";

interface Scope {
  "agent-dir"?: string;
  "session-dir"?: string;
}

export interface SessionJson extends Pick<Session, "name" | "id" | "path" | "cwd" | "modified"> {
  /** Unknown outside Pi. */
  messages: number | null;
  /** Unset for Pi. */
  agent?: string;
}

export function toSessionJson({ name, id, path, cwd, modified, messages }: Session): SessionJson {
  return { name, id, path, cwd, modified, messages };
}

export function piContextOf(scope: Scope): PiContext {
  return {
    cwd: process.cwd(),
    env: process.env,
    agentDir: scope["agent-dir"],
    sessionDir: scope["session-dir"],
  };
}

/** The base of the commands that look through saved sessions. */
export abstract class SessionCommand extends LinkCommand {
  static override baseFlags = {
    global: Flags.boolean({ char: "g", summary: "Look in every directory, not only this one." }),
    "agent-dir": Flags.string({ helpValue: "DIR", summary: "Pi's configuration directory, as in Pi." }),
    "session-dir": Flags.string({ helpValue: "DIR", summary: "Pi's session directory, as in Pi." }),
  };
}
