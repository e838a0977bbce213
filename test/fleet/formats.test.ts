import * as fc from "fast-check";
import { expect, test } from "vitest";
import { LIMITS } from "../../src/link/base/limits.ts";
import { decodePresence, encodePresence } from "../../src/link/bridge/machine-presence.ts";
import { storedAt } from "../../src/link/bridge/mail-reader.ts";
import { machineName, readNatsSettings } from "../../src/link/bridge/settings.ts";
import { pack, unpack } from "../../src/link/bridge/wire-batch.ts";

const NATS_PAYLOAD = 2 ** 20;
const settings = (url: string, env = {}) => readNatsSettings({ PI_LINK_NATS: url, ...env });

test.for([
  ["nats://u:p@127.0.0.1", false],
  ["nats://u:p@localhost:1, nats://[::1]:2", false],
  ["tls://u:p@127.0.0.1", true],
  ["nats://u:p@nats.example", true],
  ["nats://u:p@127.0.0.1.example", true],
  ["nats://u:p@127.0.0.1,nats://192.0.2.1", true],
] as const)("%s demands TLS: %s", ([url, demanded]) => {
  expect(settings(url).tls !== undefined).toBe(demanded);
});

test("credentials are decoded, and kept apart from the addresses", () => {
  const { servers, authenticator } = settings(" nats://me:a%2Cb@c@one/ ,nats://two:4223\r\n");
  expect([servers, authenticator()]).toEqual([["one:4222", "two:4223"], { user: "me", pass: "a,b@c" }]);
});

test.for([
  ["nats://host", {}, "has no credentials"],
  ["me:s3cret@host", {}, "must be a URL"],
  ["ws://me:s3cret@host", {}, "must be a URL"],
  ["nats://s3cret:1/2@host", {}, "percent-encode"],
  ["nats://s3cret:1#2@host", {}, "percent-encode"],
  ["nats://s3cret:1,2@host", {}, "percent-encode"],
  ["nats://me:s3cret%@host", {}, "percent-encode"],
  ["nats://me:s3cret@one,nats://me:other@two", {}, "several logins"],
  ["nats://host", { PI_LINK_NATS_CREDS: "s3cret" }, "cannot be read (ENOENT)"],
  ["nats://host", { PI_LINK_NATS_CREDS: import.meta.filename }, "holds something else"],
  ["nats://me:s3cret@host", { PI_LINK_NATS_CA: import.meta.filename }, "holds something else"],
] as const)("%s with %j is refused without being quoted", ([url, env, problem]) => {
  expect(() => settings(url, env)).toThrow(problem);
  expect(() => settings(url, env)).toThrow(/^(?!.*s3cret)/);
});

test("a host name is made to fit, and a chosen name is not", () => {
  expect(machineName(undefined, "Dev box.example.com")).toBe("Dev-box");
  expect(machineName(undefined, "x".repeat(64))).toHaveLength(63);
  for (const name of ["", "a.b", "a/b", "*", "-a"])
    expect(() => machineName(name)).toThrow("--machine up to 63 letters");
});

test("any mail crosses in batches that NATS takes, in order, with its age kept", async () => {
  const text = fc.tuple(fc.string({ unit: "binary", maxLength: 4 }), fc.nat(LIMITS.textBytes / 16));
  await fc.assert(
    fc.property(fc.array(text, { maxLength: 30, size: "max" }), (texts) => {
      const mail = texts.map(([unit, times], index) => ({
        type: "chat",
        id: `m${index}`,
        hops: 1,
        text: unit.repeat(times),
      }));
      const waiting = mail.map((message) => ({ ...message, from: "lead", to: "devbox/a/b", at: 400 }));
      const arrived = [];
      while (waiting.length > 0) {
        const { messages, payload } = pack(waiting, 500);
        expect(payload.length).toBeLessThan(NATS_PAYLOAD);
        waiting.splice(0, messages.length);
        arrived.push(...unpack(payload, "laptop", 9000).messages);
      }
      expect(arrived).toEqual(
        mail.map((message) => ({ ...message, from: "laptop/lead", to: "a/b", at: 8900 })),
      );
    }),
    { seed: 7, numRuns: 30 },
  );
});

test.for([
  "$JS.ACK.pi-link-mail.devbox.1.2.3.1700000000123456789.0",
  "$JS.ACK._.HASH.pi-link-mail.devbox.1.2.3.1700000000123456789.0",
  "$JS.ACK.hub.HASH.pi-link-mail.devbox.1.2.3.1700000000123456789.0.token",
])("%s gives the time of its batch", (subject) => {
  expect(storedAt(subject)).toBe(1_700_000_000_123);
});

test("the fullest roster fits a record, and keeps its names", () => {
  const names = Array.from(
    { length: LIMITS.terminals },
    (_, index) => `devbox/${`${index}`.padEnd(200, "x")}`,
  );
  const record = encodePresence(
    true,
    names.map((name) => ({ name, cwd: "/".repeat(4096) })),
    1,
  );
  expect(Buffer.byteLength(record)).toBeLessThan(NATS_PAYLOAD);
  expect(decodePresence(record).frame.terminals.map(({ name }) => name)).toEqual(names);
});
