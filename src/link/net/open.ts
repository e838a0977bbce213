import { resolve } from "node:path";
import { systemClock } from "../base/clock.ts";
import type { Config } from "../base/config.ts";
import { randomId } from "../base/ids.ts";
import { openLog } from "../base/log.ts";
import { checkName } from "../base/names.ts";
import { Client } from "../client/client.ts";
import { type Identity, Member, type MemberOptions } from "../client/member.ts";
import { directoryId } from "./directory-id.ts";
import { networkOf } from "./network.ts";
import { projectOf } from "./project.ts";

export function newIdentity(kind: Identity["kind"], name: string, cwd: string): Identity {
  return { kind, name: checkName(name), terminal: randomId(16), cwd: resolve(cwd) };
}

/** Joins this machine's link, hosting its hub if nobody else does. It connects in the background. */
export function openMember(
  config: Config,
  options: Omit<MemberOptions, "network" | "clock" | "log">,
  clock = systemClock,
): Member {
  const { cwd } = options.identity;
  return new Member({
    ...options,
    network: networkOf(config, "member"),
    place: { directory: directoryId(cwd), project: projectOf(cwd) },
    clock,
    log: openLog(config),
  });
}

/** Follows the roster of every group, without joining or hosting. */
export function openWatcher(config: Config): Client {
  return new Client({
    network: networkOf(config, "watcher"),
    clock: systemClock,
    greeting: () => ({ type: "watch" }),
  });
}
