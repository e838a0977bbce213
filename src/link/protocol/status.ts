import { type Context, needOf, type Peer } from "./values.ts";

export interface TerminalStatus
  extends Pick<
    Peer,
    | "model"
    | "session"
    | "paused"
    | "waiting"
    | "owes"
    | "awaits"
    | "task"
    | "question"
    | "error"
    | "agent"
    | "project"
  > {
  name: string;
  role: "hub" | "client";
  /** How its role in its team begins. */
  teamRole?: string;
  /** Both or neither. Absent means unknown, which is not idle. */
  status?: string;
  sinceSeconds?: number;
  cwd?: string;
  context: Context | null;
  /** Why it cannot go on without its human. */
  needs?: ReturnType<typeof needOf>;
}

/** The body of `GET /status`. */
export interface LinkStatus {
  hub: string;
  port: number;
  terminals: TerminalStatus[];
}

/** The hub first, then the others by name. A hub that is no terminal is listed as "hub". */
export function statusOf(peers: Iterable<Peer>, port: number, now: number): LinkStatus {
  const all = [...peers].sort(byName).map((peer) => terminalStatus(peer, now));
  const hub = all.find(({ role }) => role === "hub") ?? { name: "hub", role: "hub", context: null };
  return { hub: hub.name, port, terminals: [hub, ...all.filter((terminal) => terminal !== hub)] };
}

/** What anyone on the machine may see. Even a model's name can be a path. */
export function publicPart({ hub, port, terminals }: LinkStatus): LinkStatus {
  const shown = terminals.map(({ name, role, status, sinceSeconds, context }) => ({
    name,
    role,
    status,
    sinceSeconds,
    context,
  }));
  return { hub, port, terminals: shown };
}

export function byName(a: { name: string }, b: { name: string }): number {
  return a.name < b.name ? -1 : Number(a.name > b.name);
}

export function terminalStatus(peer: Peer, now: number): TerminalStatus {
  const { name, host, status, since = now, cwd, context = null, model, session, paused, error } = peer;
  const { waiting, owes, awaits, task, question, agent, project, role: teamRole } = peer;
  const activity = status ? { status, sinceSeconds: Math.max(0, Math.round((now - since) / 1000)) } : {};
  const role = host ? "hub" : "client";
  const work = { waiting, owes, awaits, task, question, needs: needOf(peer) };
  return {
    name,
    role,
    ...activity,
    cwd,
    project,
    agent,
    teamRole,
    context,
    model,
    session,
    paused,
    error,
    ...work,
  };
}
