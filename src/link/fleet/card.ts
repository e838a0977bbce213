import { type Static, Type } from "typebox";
import { LIMITS } from "../limits.ts";
import { decoder } from "../protocol/decoder.ts";
import { Count, Peer } from "../protocol/values.ts";

/** Leaves room below NATS's payload limit for the headers. */
const CARD_BYTES = 1000 * 1000;

/** What a machine says about itself in the bucket. All names on it are full addresses. */
const Card = Type.Object({
  type: Type.Literal("card"),
  /** The writer's clock, which all the times on the card are on. */
  now: Count,
  /** False on the card that a hub leaves behind when it stops. */
  online: Type.Boolean(),
  terminals: Type.Array(Peer, { maxItems: LIMITS.terminals }),
});
export type Card = Static<typeof Card>;

export const decodeCard = decoder<Card>([Card]);

/** A crowd that would not fit loses its details first, and only then its last names. */
export function encodeCard(online: boolean, terminals: Peer[], now: number): string {
  const encode = (listed: Peer[]): string => JSON.stringify({ type: "card", now, online, terminals: listed });
  let card = encode(terminals);
  for (let count = terminals.length; Buffer.byteLength(card) > CARD_BYTES; count = Math.floor(count * 0.9)) {
    card = encode(terminals.slice(0, count).map(({ name, anonymous }) => ({ name, cwd: "", anonymous })));
  }
  return card;
}

/** The peer with `rename` applied to every name that it holds. */
export function readdress(peer: Peer, rename: (name: string) => string): Peer {
  return { ...peer, name: rename(peer.name), owes: peer.owes?.map(rename), awaits: peer.awaits?.map(rename) };
}
