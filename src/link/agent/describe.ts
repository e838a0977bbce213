import { formatDuration, openingOf, plural, printableLine } from "../base/text.ts";
import { type Context, describeOwed, type Peer, type Route } from "../protocol/values.ts";

/** `45K/272K (17%)`, or `?/272K` while the count is unknown. */
export function describeContext({ tokens, window }: Context): string {
  if (tokens === null) return `?/${tokenCount(window)}`;
  const percent = window > 0 ? ` (${Math.round((tokens / window) * 100)}%)` : "";
  return `${tokenCount(tokens)}/${tokenCount(window)}${percent}`;
}

export function tokenCount(tokens: number): string {
  if (tokens >= 999_500) return `${(tokens / 1e6).toFixed(1)}M`;
  return tokens >= 1000 ? `${Math.round(tokens / 1000)}K` : String(tokens);
}

/** What a terminal has yet to do, and whom it waits for. Past `maxNames`, the others are only counted. */
export function describeWork(peer: Pick<Peer, "waiting" | "owes" | "awaits">, maxNames = Infinity): string[] {
  const { waiting, owes, awaits } = peer;
  const list = (names: string[]): string =>
    names.slice(0, maxNames).join(", ") + (names.length > maxNames ? ` +${names.length - maxNames}` : "");
  return [
    waiting ? `${waiting} waiting` : "",
    owes ? `owes ${list(owes)}` : "",
    awaits ? `awaits ${list(awaits)}` : "",
  ].filter(Boolean);
}

export function describeTask({ ask, from, text }: NonNullable<Peer["task"]>): string {
  return `on ask ${ask} from ${from}: ${text}`;
}

/** A peer's lines in a roster: its state after `label`, then any work and error, then its directory. */
export function describePeer(label: string, peer: Peer, now: number): string[] {
  const { status, since = now, paused, error, context, model, cwd, task, question, agent, role } = peer;
  const activity = status && `${status} (${formatDuration(now - since)})`;
  const pause = paused && (status === "paused" ? paused : `paused: ${paused}`);
  const program = agent !== "pi" && agent;
  const facts = [activity, pause, context && describeContext(context), program, model]
    .filter(Boolean)
    .join(" · ");
  const details = [
    role && `role: ${role}`,
    describeWork(peer).join(" · "),
    task && describeTask(task),
    question && `asks its human (ask ${question.ask}): ${openingOf(question.text)}`,
    error && `last run failed: ${error}`,
    `cwd: ${cwd}`,
  ].filter(Boolean);
  return [`  ${label} ${facts}`.trimEnd(), ...details.map((line) => `    ${line}`)].map(printableLine);
}

const CAUSES = {
  offline: "it is offline, and gets this if it returns within 24 hours",
  reconnecting: "it is reconnecting, and gets this in a moment",
  compacting: "it is compacting, and gets this right after",
  paused: "it is paused, and gets this when its user resumes it",
  no_bridge: "it is on another machine, and `pi-link hub` is not running here",
  no_nats: "it is on another machine, and NATS is out of reach",
} as const;

export function describeRoute(route: Route): string {
  const { late, owed = [] } = route;
  const notes = [
    ...(late ? ["That ask had already ended, so this is marked as late."] : []),
    ...describeOwed(owed),
    ...describeLastError(route),
  ];
  const state = describeState(route);
  return notes.length > 0 ? [state.replace(/\.?$/, "."), ...notes].join(" ") : state;
}

/** What an asker must know about one recipient beyond that it was asked, as sentences. */
export function describeObstacles(route: Route): string[] {
  const isStalled = route.state === "queued" || route.state === "gone";
  return [
    ...(isStalled ? [describeRoute(route)] : describeLastError(route)),
    ...(route.keepsContext ? [describeKeptContext(route.to)] : []),
  ];
}

export function describeKeptContext(name: string): string {
  return `"${name}" cannot start fresh, so it keeps its context.`;
}

function describeLastError({ to, lastError }: Route): string[] {
  if (!lastError) return [];
  return [
    `The last run of "${to}" failed, and its next may too: ${printableLine(JSON.stringify(lastError))}.`,
  ];
}

function describeState({ to, state, cause }: Route): string {
  if (cause) return `Message to "${to}" queued: ${CAUSES[cause] ?? cause}.`;
  if (state === "gone") return `"${to}" is offline.`;
  if (state === "expired" || state === "withdrawn") return `Message to "${to}" was not delivered: ${state}.`;
  return `${state === "delivered" ? "Delivered" : "Sent"} to "${to}"`;
}

export function describeCancel(ask: string, tasks: readonly Route[]): string {
  return `Cancelled ask ${ask}, with ${plural(tasks.length, "open task")}`;
}
