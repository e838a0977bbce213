import { within } from "../link/base/clock.ts";
import { LinkError } from "../link/base/errors.ts";
import { TIMES } from "../link/base/limits.ts";
import type { Member } from "../link/client/member.ts";
import type { AskOptions } from "../link/client/requests.ts";
import { type Answer, partNumber } from "../link/protocol/messages.ts";
import type { Route } from "../link/protocol/values.ts";
import { CONFIRM_SECONDS, enclosingSession, unconfirmed } from "./guest.ts";
import { describeWait, waitFor } from "./waiting.ts";

const BAR_COLUMNS = 20;

/** Asks, and returns the answers in the order of the names or the items. `signal` cancels the ask. */
export async function gather(
  guest: Member,
  to: string[],
  text: string,
  terms: AskOptions,
  signal: AbortSignal,
): Promise<{ answers: Answer[]; routes: Route[] }> {
  const { timeoutSeconds, each } = terms;
  const ask = guest.ask(to, text, { ...terms, within: enclosingSession() });
  const gathering = guest.answers(ask);
  // It is not awaited if the ask is refused, or stays unconfirmed.
  gathering.catch(() => {});
  let open = each?.length ?? 0;
  guest.client.on("progress", (_ask, count) => {
    open = count;
  });
  let names = to;
  const owing = (): string[] =>
    names.filter((name) => guest.client.roster.get(name)?.owes?.includes(guest.name));
  const progress = (): string =>
    (each ? `${drawBar(each.length - open, each.length)} ` : "") +
    describeWait(guest.client, owing().length > 0 ? owing() : names);

  // The hub keeps the deadline. Ours comes later, for a hub that has frozen. A pool has one for each item.
  const seconds = timeoutSeconds && timeoutSeconds + TIMES.confirm / 1000;
  const routes = await waitFor(ask.routes, { seconds: seconds ?? CONFIRM_SECONDS, signal, progress });
  if (!routes) throw unconfirmed(guest, to.join(", "));
  names = routes.map((route) => route.to);
  let answers = await waitFor(gathering, { seconds: each ? undefined : seconds, signal, progress });
  if (!answers && signal.aborted) {
    guest.cancel(ask.id);
    answers = await within(guest.clock, TIMES.confirm, gathering);
  }
  if (!answers) {
    throw new LinkError(
      "timeout",
      "The hub stopped responding before the answers came. Run `pi-link doctor`.",
    );
  }
  return { answers: answers.sort((a, b) => partNumber(a.part) - partNumber(b.part)), routes };
}

function drawBar(done: number, all: number): string {
  return `${"█".repeat(Math.floor((done / all) * BAR_COLUMNS)).padEnd(BAR_COLUMNS, "░")} ${done}/${all}`;
}
