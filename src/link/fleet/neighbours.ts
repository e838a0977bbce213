import type { KvEntry } from "@nats-io/kv";
import type { Client } from "../client/client.ts";
import { splitAddress } from "../names.ts";
import type { Peer } from "../protocol/values.ts";
import { isMachine } from "./address.ts";
import { type Card, decodeCard, readdress } from "./card.ts";

/** A machine whose card is older than this has vanished. */
const SILENCE_MS = 12_000;

interface Neighbour {
  card: Card;
  revision: number;
  /** When NATS stored the card, by its own clock. */
  stored: number;
  /** What the hub was last told, so that it hears only of changes. */
  told?: string;
}

/** What this machine knows of the others, which it keeps its hub abreast of. It outlasts any connection. */
export class Neighbours {
  private readonly hub: Client;
  private readonly machine: string;
  private readonly known = new Map<string, Neighbour>();
  /** How far NATS's clock is ahead of ours, as the time stamp on our own card shows. */
  private natsAhead: number | undefined;

  constructor(hub: Client, machine: string) {
    this.hub = hub;
    this.machine = machine;
    hub.on("welcome", () => {
      for (const neighbour of this.known.values()) neighbour.told = undefined;
      this.review();
    });
  }

  /** A time on NATS's clock, moved to ours. */
  localTime(natsTime: number): number {
    return natsTime - (this.natsAhead ?? 0);
  }

  /** This machine's terminals, as the others address them. */
  ownTerminals(): Peer[] {
    const qualify = (name: string): string => (this.isRemote(name) ? name : `${this.machine}/${name}`);
    const own = [...this.hub.roster.values()].filter(({ name }) => !this.isRemote(name));
    return own.map((peer) => readdress(peer, qualify));
  }

  /** Takes in an entry of the bucket. Returns the fault if it is no card. */
  read(entry: KvEntry): string | undefined {
    const { key: machine, revision, operation } = entry;
    if (operation !== "PUT") return undefined;
    const decoded = isMachine(machine) ? decodeCard(entry.string()) : { fault: "its key is no machine name" };
    if ("fault" in decoded) return decoded.fault;
    const { frame: card } = decoded;
    const stored = entry.created.getTime();
    const last = this.known.get(machine);
    if (machine === this.machine) this.natsAhead = stored - card.now;
    // Revisions alone would not do, as they start again when the bucket is lost.
    else if (!last || revision > last.revision || stored > last.stored) {
      const neighbour = { card, revision, stored, told: last?.told };
      this.known.set(machine, neighbour);
      this.tell(machine, neighbour);
    }
    return undefined;
  }

  /** Tells the hub what the passing of time has changed. */
  review(): void {
    for (const [machine, neighbour] of this.known) this.tell(machine, neighbour);
  }

  private isRemote(name: string): boolean {
    return this.known.has(splitAddress(name).machine);
  }

  private tell(machine: string, neighbour: Neighbour): void {
    if (this.natsAhead === undefined) return;
    const { card } = neighbour;
    const written = this.localTime(neighbour.stored);
    const online = card.online && Date.now() - written < SILENCE_MS;
    const news = JSON.stringify([online, card.terminals]);
    if (news === neighbour.told) return;
    neighbour.told = news;

    const terminals = card.terminals.map((peer) => ({
      ...readdress(peer, (address) => this.shorten(address)),
      since: peer.since && Math.max(0, peer.since + written - card.now),
    }));
    this.hub.tell({ type: "remote_roster", machine, online, terminals });
  }

  /** This machine's terminals go by their bare names here. */
  private shorten(address: string): string {
    const { machine, name } = splitAddress(address);
    return machine === this.machine && name ? name : address;
  }
}
