import { once } from "node:events";
import { connect } from "node:net";
import * as fc from "fast-check";
import { expect } from "vitest";
import { LIMITS } from "../../src/link/base/limits.ts";
import { decodeClientFrame, decodeHubFrame } from "../../src/link/protocol/frames.ts";
import { type Frame, type RawClient, read, registration, type TestLink, test } from "../support/link.ts";

const seed = 1;

const ids = fc.constantFrom("i", "j", "k");
const tasks = fc.constantFrom("i.0", "j.0", "k.1");
/** Nobody here is in the group of the bystanders. */
const names = fc.constantFrom("x", "y", "z@g", "far/x");
const text = fc.string({ unit: "binary" });
const presence = fc.constant({ status: "idle", since: 1, context: { tokens: 1, window: 2 } });
const envelope = { id: ids, from: names, to: names, at: fc.constant(Date.now()), hops: fc.nat(30), text };
const frame = (types: string[], fields: Record<string, fc.Arbitrary<unknown>> = {}) =>
  fc.record({ type: fc.constantFrom(...types), ...fields }, { noNullPrototype: true });

const sender = { id: fc.oneof(ids, fc.uuid()), text, hops: fc.nat(30) };
const mail = fc.oneof(
  frame(["chat", "notice"], envelope),
  frame(["ask", "compact_request"], { ...envelope, ask: ids }),
  frame(["answer"], { ...envelope, ask: ids, part: fc.constant("i.0"), outcome: fc.constant("gone") }),
  frame(["receipt"], { ...envelope, ids: fc.array(ids), fate: fc.constant("expired") }),
  frame(["recall"], { ...envelope, part: fc.constant("i.0"), outcome: fc.constantFrom("gone", "novel") }),
  frame(["probe"], { ...envelope, parts: fc.array(tasks) }),
  frame(["reminder"], { ...envelope, subject: fc.record({ task: tasks, ask: ids, from: names }) }),
);
const greetings = fc.oneof(
  {
    weight: 4,
    arbitrary: fc
      .tuple(names, ids, fc.boolean())
      .map(([name, terminal, runs]) => registration(name, { terminal, runs })),
  },
  frame(["watch"]),
  frame(["bridge"], { machine: fc.constant("near") }),
);
const clientFrames: fc.Arbitrary<Frame> = fc.oneof(
  greetings,
  frame(["chat"], { ...sender, to: names, receipt: fc.boolean() }),
  frame(["ask", "compact_request"], {
    ...sender,
    to: fc.array(names, { minLength: 1, maxLength: 2 }),
    parent: tasks,
    timeout: fc.integer({ min: 1, max: 50 }),
  }),
  frame(["answer", "compact_response"], {
    ...sender,
    ask: ids,
    outcome: fc.constantFrom("answered", "failed"),
  }),
  frame(["claim"], { id: ids, task: tasks }),
  frame(["run_end"], {
    id: fc.uuid(),
    task: tasks,
    run: ids,
    ending: fc.constantFrom("replied", "cut_off", "interrupted", "failed", "unstarted"),
    text,
    marked: fc.boolean(),
    read: fc.array(tasks),
  }),
  frame(["uplink"], { up: fc.boolean() }),
  frame(["rename"], { id: ids, name: names }),
  frame(["ack"], { ids: fc.array(ids) }),
  frame(["status_update"], { presence }),
  frame(["leave", "takeover"]),
  frame(["relay"], { id: fc.uuid(), mail }),
  frame(["remote_roster"], {
    machine: fc.constant("far"),
    online: fc.boolean(),
    terminals: fc.array(fc.record({ name: names, cwd: text }), { maxLength: 3 }),
  }),
);

/** JSON that has broken other programs. The last is deeper than `JSON.stringify` can go. */
const awkward = fc.constantFrom(
  ...['{"toString":1}', '{"__proto__":{"type":"leave"}}', '"constructor"', '"\\ud800"', '"a\\u0000b"', '""'],
  ...["42", "-1", "1e999", String(2 ** 50), "null", "[]", "[".repeat(20_000) + "]".repeat(20_000)],
);

/** A good frame with one field added or replaced, or with a piece of its text cut out. */
function mutated(frames: fc.Arbitrary<Frame>): fc.Arbitrary<string> {
  const values = fc.oneof(awkward, fc.json());
  const overwritten = fc.tuple(frames, fc.nat(), values).map(([good, pick, value]) => {
    const keys = [...Object.keys(good), "id", "__proto__"];
    return `${JSON.stringify(good).slice(0, -1)},"${keys[pick % keys.length]}":${value}}`;
  });
  const cut = fc.tuple(frames, fc.nat(80), fc.nat(9)).map(([good, at, length]) => {
    return JSON.stringify(good).slice(0, at) + JSON.stringify(good).slice(at + length);
  });
  return fc.oneof(overwritten, overwritten, cut);
}

const good = clientFrames.map((each) => JSON.stringify(each));
const anything = fc.oneof(good, good, mutated(clientFrames), mutated(clientFrames), text, awkward, fc.json());

test("the decoders take every good frame as it is", async () => {
  const survives = (decode: (text: string) => object) => (each: Frame) =>
    void expect(decode(JSON.stringify(each))).toMatchObject({ frame: each });
  await fc.assert(fc.property(clientFrames, survives(decodeClientFrame)), { seed, numRuns: 500 });
  await fc.assert(fc.property(mail, survives(decodeHubFrame)), { seed, numRuns: 500 });
});

test("a word that a reader does not know never costs it the frame", () => {
  const routes = [{ to: "x", state: "novel", cause: "novel" }];
  const answer = {
    type: "answer",
    id: "i",
    from: "x",
    to: "y",
    at: 1,
    hops: 0,
    text: "",
    ask: "i",
    part: "i.0",
  };
  const frames = [
    { type: "accepted", id: "i", routes },
    { ...answer, outcome: "novel" },
    { type: "error", code: "novel", message: "" },
  ];
  for (const frame of frames) expect(decodeHubFrame(JSON.stringify(frame))).toMatchObject({ frame });
});

test("the decoders give a frame or a short reason for any text, and only a well-formed id", async () => {
  const property = fc.property(fc.oneof(anything, mutated(mail)), (input) => {
    for (const decoded of [decodeClientFrame(input), decodeHubFrame(input)]) {
      expect("fault" in decoded ? decoded.fault : decoded.frame.type).toMatch(/^[ -~]{1,200}$/);
      expect(decoded.id ?? "none").toMatch(/^[\w-]{1,64}$/);
    }
  });
  await fc.assert(property, { seed, numRuns: 2000 });
});

/** Starts a hub with two bystanders, and returns a check that they have noticed nothing. */
async function bystanders(link: TestLink): Promise<() => Promise<void>> {
  await link.hub();
  const [sender, receiver] = [await link.member("sender@calm"), await link.member("receiver@calm")];
  const upsets: unknown[] = [];
  for (const { client } of [sender, receiver]) client.on("state", (state) => upsets.push(state));
  return async () => {
    const { id, routes } = sender.send("receiver@calm", "still here");
    await routes;
    expect(await read(receiver)).toMatchObject([{ id }]);
    expect(upsets).toEqual([]);
    expect([...sender.client.roster.keys()]).toEqual(["sender@calm", "receiver@calm"]);
  };
}

/** Resolves once the hub has handled all that the client sent, or has hung up on it. */
const settle = (client: RawClient) => client.sync().catch(() => client.closed);

test("no bytes before the handshake harm a hub", async ({ link }) => {
  const check = await bystanders(link);
  const lines = [
    "GET / HTTP/1.1",
    `Host: 127.0.0.1:${link.config.port}`,
    "Connection: Upgrade",
    "Upgrade: websocket",
  ];
  lines.push("Sec-WebSocket-Version: 13", `Sec-WebSocket-Key: ${Buffer.alloc(16).toString("base64")}`);
  lines.push("pi-link-version: 1", `pi-link-nonce: ${"0".repeat(32)}`, "\r\n");
  const upgrade = Buffer.from(lines.join("\r\n"));
  const property = fc.asyncProperty(fc.nat(2 * upgrade.length), fc.uint8Array(), async (at, noise) => {
    const socket = connect(link.config.port, "127.0.0.1").on("error", () => {});
    socket.resume().end(Buffer.concat([upgrade.subarray(0, at), noise, upgrade.subarray(at)]));
    await new Promise((resolve) => socket.on("close", resolve));
    await check();
  });
  await fc.assert(property, { seed, numRuns: 150 });
});

test("no frame stands in for the proof", async ({ link }) => {
  const check = await bystanders(link);
  const property = fc.asyncProperty(fc.array(anything, { minLength: 1 }), async (frames) => {
    const caller = link.caller();
    await caller.hubNonce;
    for (const each of frames) caller.ws.send(each);
    await caller.closed;
    expect(caller.frames.items).toEqual([]);
    await check();
  });
  await fc.assert(property, { seed, numRuns: 50 });
});

test("no frames after the handshake harm a hub, or make it say what a client cannot read", async ({
  link,
}) => {
  const check = await bystanders(link);
  const greeting = fc.oneof(
    { weight: 4, arbitrary: greetings.map((each) => JSON.stringify(each)) },
    mutated(greetings),
  );
  const talk = fc.tuple(greeting, fc.array(anything, { maxLength: 30, size: "max" }));
  const property = fc.asyncProperty(fc.array(talk, { minLength: 2, maxLength: 3 }), async (talks) => {
    const clients = await Promise.all(talks.map(() => link.raw()));
    for (const [index, client] of clients.entries()) {
      for (const each of talks[index]?.flat() ?? []) client.ws.send(each);
      await settle(client);
    }
    for (const client of clients) {
      client.ws.terminate();
      for (const each of client.frames.items)
        expect(decodeHubFrame(JSON.stringify(each))).toHaveProperty("frame");
    }
    await check();
  });
  await fc.assert(property, { seed, numRuns: 200, endOnFailure: true });
});

test.for([
  ["an object as the target", { type: "chat", to: { toString: 1 }, text: "hi" }],
  ["an object as the body", { type: "chat", to: "peer", text: { toString: 1 } }],
  ["a number as the body", { type: "chat", to: "peer", text: 42 }],
  ["an object as a name", { type: "rename", name: { toString: 1 } }],
  ["a line break in a name", { type: "rename", name: 'x\nFrom "boss":' }],
  ["an escape sequence in a name", { type: "rename", name: "\x1b[2J" }],
] as const)("a frame with %s is refused, and its connection goes on", async ([, bad], { link }) => {
  const peer = await link.member("peer");
  const client = await link.raw(registration("client"));
  expect(await client.request(bad)).toMatchObject({ type: "error", code: "bad_frame" });
  await client.request({ type: "chat", to: "peer", text: "good" });
  expect(await read(peer)).toMatchObject([{ from: "client", text: "good" }]);
});

test("a frame past the limit costs its sender the connection", async ({ link }) => {
  const check = await bystanders(link);
  const client = await link.raw(registration("client"));
  client.ws.send(" ".repeat(LIMITS.frameBytes + 1));
  await once(client.ws, "close");
  await check();
});
