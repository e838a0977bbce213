import { EventEmitter } from "node:events";
import { type Clock, within } from "../base/clock.ts";
import { LinkError, silentHub } from "../base/errors.ts";
import { LIMITS, TIMES } from "../base/limits.ts";
import {
  type Action,
  type ClientFrame,
  decodeHubFrame,
  type Greeting,
  type Request,
  type Welcome,
} from "../protocol/frames.ts";
import type { AnyMessage } from "../protocol/messages.ts";
import type { Outcome, Peer, Route } from "../protocol/values.ts";
import type { Wire } from "../protocol/wire.ts";
import { Connector, type Host, isTransient, type Network } from "./connector.ts";
import { Outbox } from "./outbox.ts";
import { Peers } from "./peers.ts";
import { Watchdog } from "./watchdog.ts";

/** How long `pi-link hub` is given to succeed a terminal that has stepped down for it. */
const HANDOVER_MS = 1000;

export type ClientState =
  | { is: "connecting" }
  | { is: "online" }
  /** There is a hub, or should be, and it does not answer. Requests wait for it. */
  | { is: "stalled"; fault: LinkError }
  /** No hub can be had until someone acts. Requests fail at once. */
  | { is: "blocked"; fault: LinkError }
  | { is: "closed" };

/** Listeners must not throw. */
interface ClientEvents {
  state: [state: ClientState];
  /** A hub has taken this client on. All mail that was not acknowledged follows again. */
  welcome: [welcome: Welcome];
  roster: [];
  warning: [message: string];
  message: [message: AnyMessage];
  task_ended: [task: string, outcome: Outcome, spared?: boolean];
  control: [action: Action];
  dismissed: [];
  progress: [ask: string, open: number];
  withdrawn: [ids: string[]];
}

interface ClientOptions {
  network: Network;
  clock: Clock;
  /** Asked anew for each connection. */
  greeting(): Greeting;
  /** The terminal to host a hub as when there is none. Without it, the client waits for one. */
  host?(): Host;
}

/** A connection to the link that outlasts any one hub. Terminals, scripts, watchers and the bridge all use it. */
export class Client extends EventEmitter<ClientEvents> {
  private readonly clock: Clock;
  private readonly connector: Connector;
  private readonly outbox = new Outbox();
  private readonly peers: Peers;
  private readonly watchdog: Watchdog;
  private current: ClientState = { is: "connecting" };
  private connection: { wire: Wire; welcomed: boolean; ended: PromiseWithResolvers<void> } | undefined;
  private acks: string[] = [];
  /** Wakes `finish`. */
  private onProgress: (() => void) | undefined;

  constructor({ network, clock, greeting, host }: ClientOptions) {
    super();
    this.setMaxListeners(0);
    this.clock = clock;
    this.peers = new Peers(clock, () => this.emit("roster"));
    this.watchdog = new Watchdog(
      clock,
      () => this.outbox.size > 0,
      () => this.current.is === "online" && this.stall(silentHub()),
    );
    this.connector = new Connector(network, clock, host, {
      opened: (wire) => {
        this.connection = { wire, welcomed: false, ended: Promise.withResolvers() };
        wire.send(JSON.stringify(greeting()));
      },
      message: (text) => this.receive(text),
      closed: () => {
        this.connector.waitInLine(this.peers.placeInLine(host?.().name));
        this.lost();
      },
      warning: (message) => this.emit("warning", message),
      recovered: () => this.heard(),
      fault: (fault) => (isTransient(fault) ? this.stall(fault) : this.block(fault)),
    });
  }

  get state(): ClientState {
    return this.current;
  }

  /** By name. A terminal sees its own group, itself included; a watcher sees all. */
  get roster(): ReadonlyMap<string, Peer> {
    return this.peers.byName;
  }

  /** Resolves once on the link, and rejects with the cause if that cannot be. */
  online(): Promise<void> {
    return new Promise((resolve, reject) => {
      const check = (state: ClientState): void => {
        if (state.is === "connecting") this.once("state", check);
        else if (state.is === "online") resolve();
        else reject(state.is === "closed" ? closedError() : state.fault);
      };
      check(this.current);
    });
  }

  /** Waits out a connection attempt for a moment. `state` then tells how it went. */
  async connecting(): Promise<void> {
    await within(this.clock, TIMES.confirm, this.online()).catch(() => {});
  }

  /** Sends until a hub has ruled on it, however many hubs that takes. With `persist`, even while blocked. */
  request(request: Request, persist = false): Promise<Route[]> {
    if (this.current.is === "closed") return Promise.reject(closedError());
    if (this.current.is === "blocked" && !persist) return Promise.reject(this.current.fault);
    this.watchdog.start();
    return this.outbox.add(request, persist);
  }

  /** The requests that no hub has ruled on yet. */
  unconfirmed(): Request[] {
    return this.outbox.requests();
  }

  /** Sends once, if connected. Nothing is resent to a later hub. */
  tell(frame: ClientFrame): void {
    if (this.connection?.welcomed) this.connection.wire.send(JSON.stringify(frame));
  }

  /** A lost acknowledgement costs nothing: the mail comes again, and is acknowledged again. */
  acknowledge(ids: readonly string[]): void {
    if (this.acks.length === 0) queueMicrotask(() => this.flushAcks());
    for (const id of ids) this.acks.push(id);
  }

  /** Gives the hub a moment to store what is pending, and returns the requests that it did not confirm. */
  async close(farewell?: ClientFrame): Promise<Request[]> {
    if (this.current.is === "closed") return [];
    await within(this.clock, TIMES.confirm, this.finish(farewell));
    const unconfirmed = this.outbox.requests();
    this.enter({ is: "closed" });
    this.watchdog.stop();
    this.peers.stop();
    this.connector.stop();
    this.outbox.failAll(closedError());
    return unconfirmed;
  }

  private async finish(farewell: ClientFrame | undefined): Promise<void> {
    const isReachable = (): boolean => this.current.is === "online" || this.current.is === "connecting";
    const pending = (): boolean =>
      this.outbox.size > 0 || (!this.connection?.welcomed && this.roster.size > 0);
    while (isReachable() && pending()) {
      await new Promise<void>((resolve) => {
        this.onProgress = resolve;
      });
    }
    this.flushAcks();
    if (!farewell || !this.connection?.welcomed) return;
    // The hub hangs up once it has stored the farewell and all before it.
    this.connector.retire();
    this.tell(farewell);
    if (isReachable()) await this.connection.ended.promise;
  }

  private receive(text: string): void {
    const decoded = decodeHubFrame(text);
    // A later version may send more kinds of frame than this one knows.
    if ("fault" in decoded) return;
    const { frame } = decoded;
    switch (frame.type) {
      case "welcome":
        this.welcomed(frame);
        break;
      case "terminal_joined":
      case "status_update":
        this.peers.update(frame.terminals);
        this.emit("roster");
        break;
      case "terminal_left":
        this.peers.remove(frame.names);
        this.emit("roster");
        break;
      case "accepted":
        this.outbox.accept(frame.id, frame.routes);
        break;
      case "withdrawn":
        this.emit("withdrawn", frame.ids);
        break;
      case "task_ended":
        this.emit("task_ended", frame.task, frame.outcome, frame.spared);
        break;
      case "control":
        this.emit("control", frame.action);
        break;
      case "dismiss":
        this.emit("dismissed");
        break;
      case "progress":
        this.emit("progress", frame.ask, frame.open);
        break;
      case "error":
        if (frame.code === "store_locked") {
          this.stall(new LinkError(frame.code, frame.message));
          return;
        }
        this.refused(frame.id, new LinkError(frame.code, frame.message));
        break;
      default:
        this.emit("message", frame);
    }
    this.heard();
  }

  private welcomed(frame: Welcome): void {
    if (!this.connection) return;
    // A second welcome on one connection follows a rename, which may have changed the group.
    if (this.connection.welcomed) this.peers.replace(frame.terminals);
    else this.peers.regroup(frame.terminals);
    this.connection.welcomed = true;
    this.connector.established();
    this.flushAcks();
    this.outbox.connected(this.connection.wire);
    this.emit("welcome", frame);
    this.enter({ is: "online" });
    this.emit("roster");
  }

  private refused(id: string | undefined, error: LinkError): void {
    if (id !== undefined) this.outbox.refuse(id, error);
    else if (error.code === "handover") this.connector.standBack(HANDOVER_MS);
    else if (error.code !== "bad_frame" || !this.connection?.welcomed) {
      this.connector.turnedAway();
      this.block(error);
    }
  }

  private lost(): void {
    this.connection?.ended.resolve();
    this.connection = undefined;
    this.outbox.disconnected();
    if (this.current.is !== "blocked") this.enter({ is: "connecting" });
  }

  private block(fault: LinkError): void {
    this.outbox.failCertain(fault);
    this.enter({ is: "blocked", fault });
  }

  private stall(fault: LinkError): void {
    this.enter({ is: "stalled", fault });
  }

  private heard(): void {
    this.watchdog.heard();
    if (this.current.is === "stalled" && this.connection?.welcomed) this.enter({ is: "online" });
    this.onProgress?.();
  }

  private flushAcks(): void {
    while (this.connection?.welcomed && this.acks.length > 0) {
      this.tell({ type: "ack", ids: this.acks.splice(0, LIMITS.mailboxMessages) });
    }
  }

  private enter(state: ClientState): void {
    const before = this.current;
    const same = before.is === state.is && faultOf(before)?.message === faultOf(state)?.message;
    if (same || before.is === "closed") return;
    this.current = state;
    this.emit("state", state);
    this.onProgress?.();
  }
}

export function faultOf(state: ClientState): LinkError | undefined {
  return "fault" in state ? state.fault : undefined;
}

function closedError(): LinkError {
  return new LinkError("disconnected", "Not connected to the link.");
}
