import type { Clock } from "../base/clock.ts";
import { LinkError } from "../base/errors.ts";
import type { Log } from "../base/log.ts";
import { type ClientFrame, decodeClientFrame, type Register } from "../protocol/frames.ts";
import type { Peer } from "../protocol/values.ts";
import type { Wire, WireListener } from "../protocol/wire.ts";
import type { Database } from "../store/database.ts";
import { storeLocked } from "../store/sqlite.ts";
import { storeOn } from "../store/store.ts";
import { Answers } from "./answers.ts";
import { Asks } from "./asks.ts";
import { BridgeRole } from "./bridge-role.ts";
import { Channel } from "./channel.ts";
import { Controls } from "./controls.ts";
import { Deadlines } from "./deadlines.ts";
import { Directory, type IsLocked } from "./directory.ts";
import { Expiry } from "./expiry.ts";
import { GroupCommit, type HeldLease } from "./group-commit.ts";
import { MemberRole } from "./member-role.ts";
import { Messages } from "./messages.ts";
import { Outcomes } from "./outcomes.ts";
import { PauseNotices } from "./pause-notices.ts";
import { peerOf } from "./peer.ts";
import { Pools } from "./pools.ts";
import { Queues } from "./queues.ts";
import { RemoteMembers } from "./remote-members.ts";
import { RemoteTasks } from "./remote-tasks.ts";
import { type Role, unexpected, watcher } from "./role.ts";
import { Roster } from "./roster.ts";
import { Router } from "./router.ts";
import { Runs } from "./runs.ts";
import { Tasks } from "./tasks.ts";

export interface HubLease extends HeldLease {
  /** Names this hub, unless the lease has changed since its contender saw it dead or stale. */
  take(): boolean;
}

interface HubOptions {
  /** The hub closes it when it stops. */
  db: Database;
  lease: HubLease;
  clock: Clock;
  isLocked: IsLocked;
  log: Log;
  /** The terminal in whose process it runs. Without one it is `pi-link hub`, which never hands over. */
  host?: string;
  /** Called once, when the store is closed and the sockets may be given up. */
  stopped(fault?: LinkError): void;
}

interface Connection {
  readonly wire: Wire;
  readonly channel: Channel;
  role?: Role;
  terminal?: string;
}

/** Takes connections that have proved the secret, and gives each frame to the role of its connection. */
export class Hub {
  private readonly options: HubOptions;
  private readonly commits: GroupCommit;
  private readonly describeAll: () => Peer[];
  private readonly memberRole: (channel: Channel, register: Register) => Role;
  private readonly watcherRole: (channel: Channel) => Role;
  private readonly bridgeRole: (channel: Channel, machine: string) => Role;
  private readonly connections = new Set<Connection>();
  private readonly terminals = new Map<string, Connection>();
  private state: "starting" | "running" | "stopped" = "starting";
  private startFault: LinkError | undefined;

  /**
   * The store's write lock is the election. Returns undefined if another contender has won, and throws
   * `store_locked` if that cannot be told yet. Either way it closes the store.
   */
  static elect(options: HubOptions): Hub | undefined {
    const { db, lease } = options;
    let hasWon = false;
    try {
      if (!db.begin()) throw storeLocked(db.path);
      hasWon = lease.take();
    } catch (error) {
      throw db.failure(error);
    } finally {
      if (!hasWon) db.close();
    }
    const hub = hasWon ? new Hub(options) : undefined;
    if (hub?.startFault) throw hub.startFault;
    return hub?.state === "running" ? hub : undefined;
  }

  /** Builds the hub's parts, each from the ones before it. An earlier part reaches a later one only by events. */
  private constructor(options: HubOptions) {
    const { db, lease, clock, isLocked, host, log } = options;
    const now = (): number => clock.now();
    const store = storeOn(db);
    const commits = new GroupCommit(db, clock, lease, {
      closing: () => {
        pauseNotices.send();
        pools.advance();
        roster.publish();
        expiry.pruneIfGrown();
      },
      lockedOut: () => this.tellAll(storeLocked(db.path)),
      failed: (fault) => this.shutDown(fault, fault),
    });
    const directory: Directory = new Directory(store.mailboxes, commits, isLocked, {
      changed: (name) => {
        const member = directory.listed.get(name);
        roster.change(name);
        pools.memberChanged(member);
        if (member) pauseNotices.memberChanged(member);
      },
      absent: (box) => {
        expiry.absent(box);
        pools.memberChanged(undefined);
      },
    });
    const queues = new Queues(store.messages, commits, (queue) => directory.changed(queue));
    const describe = (name: string): Peer | undefined => {
      const member = directory.listed.get(name);
      return member && peerOf(member, host, queues, store);
    };
    const roster = new Roster(commits, describe);
    const router = new Router(store, directory);
    const messages = new Messages({ store, directory, router, queues, now });
    const outcomes = new Outcomes({ store, directory, queues, messages });
    const tasks: Tasks = new Tasks(
      { store, directory, queues, messages, outcomes, now, log },
      { claimed: (task) => pools.claimed(task), ended: (task, ending) => pools.ended(task, ending) },
    );
    const deadlines = new Deadlines(store.tasks, tasks, commits);
    const asks = new Asks({ store, directory, router, messages, tasks, deadlines, now });
    const pools = new Pools({ store, directory, router, queues, messages, tasks, asks, deadlines, now });
    const controls = new Controls({ store, directory, router, queues, messages, tasks, now });
    const pauseNotices = new PauseNotices({ store, directory, messages, pools });
    const answers = new Answers({ store, directory, router, messages, tasks, outcomes, now });
    const runs = new Runs({ store, directory, queues, messages, tasks, answers });
    const expiry = new Expiry({
      store,
      commits,
      directory,
      queues,
      messages,
      tasks,
      runs,
      deadlines,
      shrink: () => db.shrink(),
    });
    const remoteMembers = new RemoteMembers(store.mailboxes, directory, now, (box) => tasks.renamed(box));
    const remoteTasks = new RemoteTasks({ store, directory, queues, messages, tasks, answers });
    const both = { roster, queues, messages, asks, runs, controls, expiry };

    this.options = options;
    this.commits = commits;
    this.watcherRole = (channel) => watcher(roster, router, channel);
    this.describeAll = () => [...directory.listed.keys()].flatMap((name) => describe(name) ?? []);
    this.memberRole = (...greeting) =>
      new MemberRole({ ...both, directory, router, tasks, answers, pools }, ...greeting);
    this.bridgeRole = (...greeting) =>
      new BridgeRole({ ...both, store, commits, router, remoteMembers, remoteTasks }, ...greeting);
    log("hub started");
    commits.start(() => {
      // Whatever is overdue may belong to a pool.
      pools.start();
      expiry.start();
    });
    if (this.state === "starting") this.state = "running";
  }

  accept(wire: Wire): WireListener {
    const connection: Connection = { wire, channel: new Channel(wire, this.commits) };
    if (this.state === "running") this.connections.add(connection);
    else wire.close();
    return {
      message: (text) => this.commits.run(() => this.receive(connection, text)),
      drained: () => this.commits.run(() => connection.role?.drained?.()),
      closed: () => this.commits.run(() => this.drop(connection)),
    };
  }

  /** Everyone on the roster, in every group. It only reads, and so needs no round. May throw. */
  peers(): Peer[] {
    return this.describeAll();
  }

  stop(farewell?: LinkError): void {
    this.commits.stop();
    this.shutDown(farewell);
  }

  private receive(connection: Connection, text: string): void {
    if (!this.connections.has(connection)) return;
    const { channel } = connection;
    const decoded = decodeClientFrame(text);
    const { id } = decoded;
    try {
      if ("fault" in decoded) throw new LinkError("bad_frame", `The hub refused a frame: ${decoded.fault}.`);
      const routes = connection.role
        ? connection.role.receive(decoded.frame)
        : this.greet(connection, decoded.frame);
      if (routes && id) channel.send({ type: "accepted", id, routes });
    } catch (error) {
      if (!(error instanceof LinkError)) throw error;
      this.options.log("refused", { ids: id ? [id] : [], cause: error.code });
      channel.send({ type: "error", id, code: error.code, message: error.message });
      if (!connection.role) channel.close();
    }
    if (channel.closing) this.drop(connection);
  }

  private greet(connection: Connection, frame: ClientFrame): undefined {
    const { channel } = connection;
    if (frame.type === "register") {
      // The hub may not have noticed yet that this terminal's last connection is dead.
      const stale = this.terminals.get(frame.terminal);
      if (stale) this.drop(stale);
      connection.role = this.memberRole(channel, frame);
      connection.terminal = frame.terminal;
      this.terminals.set(frame.terminal, connection);
    } else if (frame.type === "watch") connection.role = this.watcherRole(channel);
    else if (frame.type === "bridge") connection.role = this.bridgeRole(channel, frame.machine);
    else if (frame.type === "takeover") this.handOver();
    else throw unexpected(frame);
  }

  private handOver(): void {
    if (this.options.host === undefined) {
      throw new LinkError(
        "hub_running",
        "Another `pi-link hub` serves this link. Stop it, or set PI_LINK_PORT.",
      );
    }
    this.options.clock.soon(() => this.stop(new LinkError("handover", "Another hub is taking over.")));
  }

  private drop(connection: Connection): void {
    if (!this.connections.delete(connection)) return;
    if (connection.terminal) this.terminals.delete(connection.terminal);
    connection.role?.closed();
    connection.channel.close();
  }

  /** Bypasses the group commit, as this says why nothing can be committed. */
  private tellAll({ code, message }: LinkError): void {
    for (const { wire } of this.connections) wire.send(JSON.stringify({ type: "error", code, message }));
  }

  private shutDown(farewell?: LinkError, fault?: LinkError): void {
    const { state } = this;
    if (state === "stopped") return;
    this.state = "stopped";
    this.options.log("hub stopped", { cause: farewell?.code });
    this.options.db.close();
    if (farewell) this.tellAll(farewell);
    // The socket closes before the connections do, so that a member's first dial finds no hub and starts the election.
    if (state === "running") this.options.stopped(fault);
    else this.startFault = fault;
    for (const { wire } of this.connections) wire.close();
  }
}
