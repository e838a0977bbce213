import { type Cancel, coalesce, systemClock } from "../link/base/clock.ts";
import type { Config } from "../link/base/config.ts";
import { LinkError } from "../link/base/errors.ts";
import { printableLine } from "../link/base/text.ts";
import { type Client, faultOf } from "../link/client/client.ts";
import { noHub } from "../link/net/handshake.ts";
import { openWatcher } from "../link/net/open.ts";
import { byName, statusOf } from "../link/protocol/status.ts";
import { widthOf, wrap } from "./clip.ts";
import { toJson } from "./command.ts";
import { aborted, interruptible } from "./interrupt.ts";
import { renderStatus } from "./status-table.ts";
import { FullScreen, fitHeight } from "./window.ts";

/** A change of hub is over long before this, and is not worth reporting as an outage. */
const OUTAGE_MS = 1000;

/** Shows who is connected at each change, until it is interrupted. */
export function watchStatus(config: Config, json: boolean): Promise<void> {
  return interruptible(async (signal) => {
    const client = openWatcher(config);
    let outage: LinkError | undefined;
    const view = () => outage ?? statusOf(client.roster.values(), config.port, Date.now());
    const lines = (): string[] => {
      const status = view();
      return status instanceof LinkError
        ? wrap(printableLine(status.message), widthOf(process.stdout))
        : renderStatus(status.terminals);
    };
    const jsonLine = (): string => {
      const status = view();
      return toJson(
        status instanceof LinkError ? { error: { code: status.code, message: status.message } } : status,
      );
    };
    const screen =
      !json && process.stdout.isTTY ? new FullScreen(() => fitHeight(lines(), "status")) : undefined;

    const stop = follow(client, config, (fault) => {
      outage = fault;
      if (screen) screen.draw();
      else process.stdout.write(json ? `${jsonLine()}\n` : `${lines().join("\n")}\n\n`);
    });
    await aborted(signal);
    stop();
    screen?.close();
    await client.close();
  });
}

/** Calls `changed` whenever the roster, or the reason why there is none, differs from the last time. */
function follow(client: Client, config: Config, changed: (outage?: LinkError) => void): Cancel {
  let last: string | undefined;
  let cancelOutage: Cancel | undefined;
  let stopped = false;
  const report = (outage?: LinkError): void => {
    const current = outage?.message ?? JSON.stringify([...client.roster.values()].sort(byName));
    if (current !== last) changed(outage);
    last = current;
  };
  const check = coalesce(systemClock, () => {
    if (stopped) return;
    if (client.state.is === "connecting") {
      cancelOutage ??= systemClock.after(OUTAGE_MS, () => report(noHub(config)));
      return;
    }
    cancelOutage?.();
    cancelOutage = undefined;
    report(faultOf(client.state));
  });
  client.on("state", check).on("roster", check);
  check();
  return () => {
    stopped = true;
    cancelOutage?.();
  };
}
