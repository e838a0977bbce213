import type { KV } from "@nats-io/kv";
import { errors, type NatsConnection } from "@nats-io/transport-node";
import { LinkError } from "../base/errors.ts";
import type { Peer } from "../protocol/values.ts";
import { nobodyListens } from "./faults.ts";
import type { Line } from "./line.ts";
import { encodePresence } from "./machine-presence.ts";
import { hubSubject } from "./resources.ts";

const RIVAL_MS = 2000;

/**
 * Keeps this machine's presence record in the bucket. Each write names the revision that it replaces, so of two hubs
 * with one name only one can go on writing.
 */
export class PresenceWriter {
  private readonly line: Line;
  private readonly bucket: KV;
  private readonly machine: string;
  private readonly terminals: () => Peer[];
  private revision = 0;
  /** By name, as last written. */
  private written = new Map<string, Peer>();
  private writing: Promise<unknown> = Promise.resolve();
  private online = true;
  private echoed = 0;
  private onEcho: (() => void) | undefined;

  constructor(line: Line, bucket: KV, machine: string, terminals: () => Peer[]) {
    this.line = line;
    this.bucket = bucket;
    this.machine = machine;
    this.terminals = terminals;
  }

  /** Takes the machine's name, unless a live hub answers to it. One that crashed costs no wait. */
  async claim(connection: NatsConnection): Promise<void> {
    this.revision = (await this.line.answer(this.bucket.get(this.machine)))?.revision ?? 0;
    if (await this.hasRival(connection)) {
      throw new LinkError(
        "machine_taken",
        `Another hub is linked as the machine "${this.machine}". Stop it, or choose another name with --machine.`,
      );
    }
    await this.write();
    connection.subscribe(hubSubject(this.machine), {
      callback: (error, query) => void (error || query.respond()),
    });
    // By then the server has denied the subscription, if it is going to.
    await this.line.flush();
  }

  /** Writes the presence record, after any write that is under way. */
  write(): Promise<unknown> {
    this.writing = this.writing.then(async () => {
      const terminals = this.terminals();
      const record = encodePresence(this.online, terminals, Date.now());
      this.revision = await this.line.answer(
        this.bucket.put(this.machine, record, { previousSeq: this.revision }),
      );
      this.written = new Map(terminals.map((peer) => [peer.name, peer]));
    });
    return this.writing;
  }

  /** Whether the presence record in the bucket lists this terminal of ours. */
  lists(name: string): boolean {
    return this.written.has(`${this.machine}/${name}`);
  }

  /** Whether a terminal that the bucket shows as idle is no longer so. */
  hasWoken(): boolean {
    return this.terminals().some(
      ({ name, status }) => status !== "idle" && this.written.get(name)?.status === "idle",
    );
  }

  /** The watch on the bucket has come as far as this revision. */
  seen(revision: number): void {
    this.echoed = revision;
    this.onEcho?.();
  }

  /** Waits until the watch has shown our last presence record, which proves that it works and has shown all before. */
  async echo(): Promise<void> {
    const { revision } = this;
    const echoed = new Promise<void>((resolve) => {
      this.onEcho = () => this.echoed >= revision && resolve();
      this.onEcho();
    });
    await this.line.answer(echoed);
  }

  /** Marks this machine as offline, so that the others need not wait for its record to go stale. */
  signOff(): Promise<unknown> {
    this.online = false;
    return this.write();
  }

  private async hasRival(connection: NatsConnection): Promise<boolean> {
    try {
      await connection.request(hubSubject(this.machine), "", { timeout: RIVAL_MS });
      return true;
    } catch (error) {
      // Silence means that the server has yet to notice that a machine's connection is dead.
      if (nobodyListens(error) || error instanceof errors.TimeoutError) return false;
      throw error;
    }
  }
}
