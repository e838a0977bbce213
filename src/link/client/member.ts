import { EventEmitter } from "node:events";
import { type Clock, within } from "../base/clock.ts";
import { hasLeft } from "../base/errors.ts";
import { idSequence, randomId } from "../base/ids.ts";
import { TIMES } from "../base/limits.ts";
import type { Log } from "../base/log.ts";
import { checkName } from "../base/names.ts";
import type { Register, Request, Welcome } from "../protocol/frames.ts";
import { type Answer, type AnyMessage, isAnswer, isReadable, type Message } from "../protocol/messages.ts";
import type { Peer, Presence, Route } from "../protocol/values.ts";
import { Client, faultOf } from "./client.ts";
import type { Network } from "./connector.ts";
import { Failures } from "./failures.ts";
import { Inbox } from "./inbox.ts";
import { checkAddress } from "./input.ts";
import { type PendingAsk, PendingAsks } from "./pending-asks.ts";
import {
  type AskDraft,
  type AskOptions,
  askDraft,
  cancelRequest,
  replyRequest,
  type SendOptions,
  sendRequest,
} from "./requests.ts";

export type Identity = Pick<Register, "kind" | "name" | "terminal" | "cwd">;

/** All that a member needs to go on where an earlier one left off. Plain data. */
export interface MemberState {
  identity: Identity;
  unconfirmed: Request[];
  /** Unread failures that the member reported to itself, and that no hub will send again. */
  failures: Message[];
  readIds: string[];
  asks: PendingAsk[];
}

export interface MemberOptions extends Partial<MemberState> {
  network: Network;
  clock: Clock;
  log: Log;
  identity: Identity;
  presence?: Presence;
  /** Where its `cwd` stands on this machine. */
  place?: Pick<Register, "directory" | "project">;
}

/** A request that is on its way. The hub's ruling on it may take as long as it takes to get a hub. */
export interface Pending {
  readonly id: string;
  readonly request: Request;
  readonly routes: Promise<Route[]>;
}

const LOST = "The link has no record of this ask: its store was replaced, or you made it under another name.";

/** Listeners must not throw. */
interface MemberEvents {
  /** The inbox has changed, by the arrival of `message` if one is given. */
  inbox: [message?: Message];
  sending: [pending: Pending];
}

/** A named party on the link: it sends and asks, and has an inbox. */
export class Member extends EventEmitter<MemberEvents> {
  readonly client: Client;
  readonly inbox: Inbox;
  readonly clock: Clock;
  readonly log: Log;
  readonly newId = idSequence();
  /** Set by a dispatcher that sees its agent's runs, before the member connects. */
  hasRuns = false;
  private identity: Identity;
  private presence: Presence;
  private readonly asks = new PendingAsks();
  private readonly failures: Failures;

  constructor(options: MemberOptions) {
    super();
    const { network, clock, log, identity, presence = {} } = options;
    const { unconfirmed = [], failures = [], asks = [] } = options;
    this.setMaxListeners(0);
    this.clock = clock;
    this.log = (event, fields) => log(event, { name: this.name, ...fields });
    this.identity = identity;
    this.presence = presence;
    this.inbox = new Inbox(options.readIds);
    this.failures = new Failures({
      inbox: this.inbox,
      envelope: () => ({ id: this.newId(), to: this.name, at: clock.now() }),
      receive: (message) => this.receive(message),
    });
    this.client = new Client({
      network,
      clock,
      host: () => this.identity,
      greeting: () => ({ ...this.greeting(), lock: network.election?.lock(), ...options.place }),
    });
    this.client.on("welcome", (welcome) => this.welcomed(welcome));
    this.client.on("message", (message) => this.receive(message));
    this.client.on("withdrawn", (ids) => this.withdraw(ids));
    this.client.on("state", (state) => this.log(state.is, { cause: faultOf(state)?.code }));
    for (const ask of asks) this.asks.add(ask);
    for (const failure of failures) this.failures.report(failure);
    for (const request of unconfirmed) this.reportRefusal(this.submit(request, true));
  }

  /** The name that the hub gave it, which may be a variant of the one it wanted. */
  get name(): string {
    return this.identity.name;
  }

  /** The asks whose outcomes it has yet to read. */
  pendingAsks(): string[] {
    return this.asks.list().map(({ ask }) => ask);
  }

  /** Those of them that a hub has stored. */
  confirmedAsks(): PendingAsk[] {
    const unconfirmed = new Set(this.client.unconfirmed().map(({ id }) => id));
    return this.asks.list().filter(({ ask }) => !unconfirmed.has(ask));
  }

  publish(presence: Presence): void {
    if (JSON.stringify(presence) === JSON.stringify(this.presence)) return;
    this.presence = presence;
    this.client.tell({ type: "status_update", presence });
  }

  send(to: string, text: string, options: SendOptions = {}): Pending {
    return this.submit(sendRequest(this.newId(), to, text, options));
  }

  ask(to: readonly string[], text: string, options: AskOptions = {}): Pending {
    return this.submitAsk(askDraft(to, text, options));
  }

  /** `within` is the session of the agent in whose tool this runs. */
  cancel(ask: string, within?: string): Pending {
    return this.submit(cancelRequest(this.newId(), ask, within));
  }

  /** Answers a question for the human. */
  reply(ask: string, text: string): Pending {
    return this.submit(replyRequest(this.newId(), ask, text));
  }

  submitAsk(ask: AskDraft): Pending {
    // A model has to copy this id, so it is short.
    const id = randomId(8);
    const to = ask.to.map(checkAddress);
    this.asks.add({ ask: id, to });
    return this.submit({ ...ask, id, to });
  }

  /** Once confirmed, `name` is the new name, or a variant of it if that was taken. */
  rename(name: string): Pending {
    const request = { type: "rename", id: this.newId(), name: checkName(name) } as const;
    this.identity = { ...this.identity, kind: this.identity.kind === "guest" ? "guest" : "chosen" };
    return this.submit(request);
  }

  /** With `persist`, it waits for a hub even while none can be had. */
  submit(request: Request, persist = false): Pending {
    const pending = { id: request.id, request, routes: this.client.request(request, persist) };
    // Whoever cares awaits it too. One that nobody awaits must not bring the process down.
    pending.routes.catch(() => this.client.state.is === "closed" || this.asks.delete(request.id));
    this.emit("sending", pending);
    return pending;
  }

  /** The routes, or undefined if the hub is slow. It then keeps trying, and a refusal comes as a message. */
  async confirmation(pending: Pending, signal?: AbortSignal): Promise<Route[] | undefined> {
    const routes = await within(this.clock, TIMES.confirm, pending.routes, signal);
    if (!routes) this.reportRefusal(pending);
    return routes;
  }

  /** Waits for all the answers to an ask that was just made, and keeps them out of the inbox. */
  async answers({ id, routes }: Pending): Promise<Answer[]> {
    return (await Promise.all([this.asks.wait(id), routes]))[0];
  }

  /** The messages have reached their reader for good. */
  acknowledge(messages: readonly Message[]): void {
    this.inbox.done(messages);
    for (const message of messages) this.forget(message);
    this.client.acknowledge(messages.map(({ id }) => id));
  }

  /** `leave` frees the name; `return` keeps it for a member that will take over the state. */
  async close(intent: "leave" | "return"): Promise<MemberState> {
    const unconfirmed = await this.client.close(intent === "leave" ? { type: "leave" } : undefined);
    this.asks.rejectAll(hasLeft());
    const { identity, failures, inbox, asks } = this;
    return {
      identity,
      unconfirmed,
      failures: [...failures.unread.values()],
      readIds: inbox.readIds(),
      asks: asks.list(),
    };
  }

  private greeting(): Register {
    const awaits = this.confirmedAsks().map(({ ask }) => ask);
    return { type: "register", ...this.identity, presence: this.presence, runs: this.hasRuns, awaits };
  }

  private welcomed({ name = this.name, terminals, asks, lost }: Welcome): void {
    if (name !== this.name && this.client.state.is === "connecting") this.warnOfTakenName(name, terminals);
    this.identity = { ...this.identity, name };
    this.client.tell({ type: "status_update", presence: this.presence });
    // Unread messages may have been withdrawn meanwhile. The hub sends the others again.
    this.inbox.clear(this.failures.unread);
    const [open, unknown] = [new Set(asks.map(({ ask }) => ask)), new Set(lost)];
    for (const { ask, to } of this.confirmedAsks()) {
      if (unknown.has(ask)) this.failures.endAsk(ask, to, LOST);
      else if (!open.has(ask) && !this.asks.isAwaited(ask)) this.asks.delete(ask);
    }
    this.emit("inbox");
  }

  private warnOfTakenName(given: string, peers: readonly Peer[]): void {
    if (this.identity.kind !== "chosen") return;
    const cwd = peers.find(({ name }) => name === this.name)?.cwd;
    const holder = cwd ? `a terminal in ${cwd}` : "another terminal";
    this.client.emit("warning", `"${this.name}" is taken by ${holder}, so this one is "${given}".`);
  }

  private receive(message: AnyMessage): void {
    if (!isReadable(message)) return;
    if (this.inbox.wasRead(message.id)) this.acknowledge([message]);
    else if (isAnswer(message) && !message.late && this.asks.isAwaited(message.ask)) {
      this.acknowledge(this.asks.collect(message));
    } else if (message.type === "compact_response") this.acknowledge([message]);
    else {
      this.inbox.add(message);
      this.emit("inbox", message);
    }
  }

  private withdraw(ids: readonly string[]): void {
    for (const id of ids) this.inbox.remove(id);
    this.emit("inbox");
  }

  private forget(message: Message): void {
    this.failures.unread.delete(message.id);
    if (isAnswer(message) && message.last) this.asks.delete(message.ask);
  }

  /** Whoever was told `unconfirmed` must still learn of a refusal. */
  private reportRefusal({ request, routes }: Pending): void {
    routes.catch(
      (error: unknown) => this.client.state.is === "closed" || this.failures.refused(request, error),
    );
  }
}
