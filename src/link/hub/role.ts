import { LinkError } from "../base/errors.ts";
import type { ClientFrame } from "../protocol/frames.ts";
import type { Route } from "../protocol/values.ts";
import type { Channel } from "./channel.ts";
import type { Roster } from "./roster.ts";
import type { Router } from "./router.ts";

/** What a connection may do, as settled by its first frame. */
export interface Role {
  /** Returns routes to confirm a request, and throws a LinkError to refuse it. */
  receive(frame: ClientFrame): Route[] | undefined;
  drained?(): void;
  closed(): void;
}

export function unexpected({ type }: ClientFrame): LinkError {
  return new LinkError("bad_frame", `A ${type} frame has no place on this connection.`);
}

/** Sees every group, and is seen by none. */
export function watcher(roster: Roster, router: Router, channel: Channel): Role {
  channel.send({ type: "welcome", terminals: roster.watch(channel), asks: [] });
  return {
    receive(frame) {
      if (frame.type !== "resolve") throw unexpected(frame);
      return router.lookUp({ project: frame.project ?? null }, frame.to);
    },
    closed: () => roster.unsubscribe(channel),
  };
}
