import { type Static, Type } from "typebox";
import { Compile } from "typebox/compile";
import { splitAddress } from "../names.ts";
import { decoder } from "../protocol/decoder.ts";
import { MAIL, type Mail } from "../protocol/mail.ts";
import { Count } from "../protocol/values.ts";

/** A parcel grows only up to here, so that a slow line carries it in time. One letter may be larger. */
const PARCEL_BYTES = 128 * 1024;

/**
 * A parcel is one NATS message: this manifest as a line of JSON, and then the texts, one after another.
 * They travel as plain UTF-8 because JSON could swell the largest to six times its size.
 */
const Manifest = Type.Object({
  type: Type.Literal("parcel"),
  /** The sender's clock, which all the times in the parcel are on. */
  now: Count,
  letters: Type.Array(Type.Object({ bytes: Count })),
});

const decodeManifest = decoder<Static<typeof Manifest>>([Manifest]);
const mailSchema = Compile(Type.Union([...MAIL]));

/** Packs as many letters as fit from the front of `waiting`, and at least one. */
export function pack(waiting: Iterable<Mail>, now: number): { letters: Mail[]; payload: Buffer } {
  const letters: Mail[] = [];
  const envelopes: string[] = [];
  const texts: Buffer[] = [];
  let size = 0;
  for (const mail of waiting) {
    const text = Buffer.from(mail.text);
    const to = splitAddress(mail.to).name;
    const envelope = JSON.stringify({ ...mail, to, text: undefined, bytes: text.length });
    size += Buffer.byteLength(envelope) + text.length;
    if (size > PARCEL_BYTES && letters.length > 0) break;
    letters.push(mail);
    envelopes.push(envelope);
    texts.push(text);
  }
  const manifest = `{"type":"parcel","now":${now},"letters":[${envelopes.join()}]}\n`;
  return { letters, payload: Buffer.concat([Buffer.from(manifest), ...texts]) };
}

/**
 * The sound letters of a parcel that `machine` sent at `sentAt` by our clock, as this machine's hub takes
 * them. `fault` says why any others were left out.
 */
export function unpack(
  payload: Uint8Array,
  machine: string,
  sentAt: number,
): { letters: Mail[]; fault?: string } {
  const parcel = Buffer.from(payload.buffer, payload.byteOffset, payload.length);
  let offset = parcel.indexOf("\n") + 1;
  const decoded = decodeManifest(parcel.toString("utf8", 0, offset));
  if ("fault" in decoded) return { letters: [], fault: decoded.fault };
  const { now, letters: envelopes } = decoded.frame;
  if (envelopes.reduce((end, { bytes }) => end + bytes, offset) !== parcel.length) {
    return { letters: [], fault: "its length is wrong" };
  }

  const letters: Mail[] = [];
  for (const { bytes, ...envelope } of envelopes) {
    const theirs = { ...envelope, text: parcel.toString("utf8", offset, offset + bytes) };
    offset += bytes;
    if (!mailSchema.Check(theirs)) continue;
    const ours = { ...theirs, from: `${machine}/${theirs.from}`, at: Math.max(0, theirs.at + sentAt - now) };
    if (mailSchema.Check(ours)) letters.push(ours);
  }
  return { letters, fault: letters.length < envelopes.length ? "a letter in it is malformed" : undefined };
}
