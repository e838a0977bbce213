import type { IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { WebSocket } from "ws-npm";
import type { Config } from "../base/config.ts";
import { type ErrorCode, hasCode, LinkError, messageOf, silentHub } from "../base/errors.ts";
import { TIMES } from "../base/limits.ts";
import { decodeHubFrame } from "../protocol/frames.ts";
import type { Wire, WireListener } from "../protocol/wire.ts";
import { connectTo, type Endpoint, LOOPBACK } from "./endpoint.ts";
import { Challenge, isOlderHub, noHub, olderHub, strangerOn } from "./handshake.ts";
import { listen, wireOn } from "./socket.ts";

/** What a hub that is not there, or is just ending, looks like. */
const ABSENT = new Set(["ENOENT", "ENOTSOCK", "ECONNREFUSED", "ECONNRESET", "EPIPE", "ABORT_ERR"]);

interface DialOptions {
  signal?: AbortSignal;
  acceptsOlder?: boolean;
}

/** Connects to the hub, which must prove the secret first. The socket is our own, so no proxy is involved. */
export async function dial(
  config: Config,
  endpoint: Endpoint,
  listener: WireListener,
  options: DialOptions = {},
): Promise<Wire> {
  const socket = await connectTo(config, endpoint, options.signal).catch((error: NodeJS.ErrnoException) => {
    if (ABSENT.has(error.code ?? "")) throw noHub(config);
    // A full backlog passes, whereas a sandbox's refusal does not.
    const code: ErrorCode = error.code === "EAGAIN" ? "hub_silent" : "link_failed";
    throw new LinkError(
      code,
      `Cannot reach the hub: ${messageOf(error)}. If this runs in a sandbox, allow it that.`,
    );
  });
  try {
    return await shakeHands(config, socket, listener, options);
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

/** Resolves if a hub answers there, and otherwise rejects as `dial` does. */
export async function probe(config: Config, endpoint: Endpoint, options?: DialOptions): Promise<void> {
  const wire = await dial(config, endpoint, { message() {}, closed() {} }, options);
  wire.close();
}

/** Asks the hub to step down. Resolves once there is none, and rejects if it is `pi-link hub`. */
export async function requestHandover(
  config: Config,
  endpoint: Endpoint,
  signal?: AbortSignal,
): Promise<void> {
  const { promise: freed, resolve: closed, reject } = Promise.withResolvers<void>();
  const message = (text: string): void => {
    const decoded = decodeHubFrame(text);
    if (!("frame" in decoded) || decoded.frame.type !== "error" || decoded.frame.code === "handover") return;
    reject(new LinkError(decoded.frame.code, decoded.frame.message));
  };
  let wire: Wire | undefined;
  const giveUp = (): void => wire?.close();
  signal?.addEventListener("abort", giveUp);
  try {
    wire = await dial(config, endpoint, { message, closed }, { signal, acceptsOlder: true });
    wire.send(JSON.stringify({ type: "takeover" }));
    await freed;
  } catch (error) {
    if (!hasCode(error, "no_hub")) throw error;
  } finally {
    signal?.removeEventListener("abort", giveUp);
    giveUp();
  }
}

function shakeHands(
  config: Config,
  socket: Socket,
  listener: WireListener,
  { signal, acceptsOlder }: DialOptions,
): Promise<Wire> {
  return new Promise((resolve, reject) => {
    if (signal?.aborted) throw noHub(config);
    const challenge = new Challenge(config);
    // The port names the link, also on a socket or through a tunnel.
    const ws = new WebSocket(`ws://${LOOPBACK}:${config.port}/`, {
      headers: challenge.headers(),
      perMessageDeflate: false,
      createConnection: () => socket,
    });
    const fail = (error: LinkError): void => {
      done();
      reject(error);
      ws.terminate();
    };
    const abort = (): void => fail(noHub(config));
    const timer = setTimeout(() => fail(silentHub()), TIMES.handshake);
    const done = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
    };
    signal?.addEventListener("abort", abort);

    ws.on("error", (error: NodeJS.ErrnoException) =>
      fail(ABSENT.has(error.code ?? "") || socket.readableEnded ? noHub(config) : strangerOn(config)),
    );
    ws.on("unexpected-response", (_request, { headers }) => {
      const verdict = challenge.answer(headers);
      fail(verdict instanceof LinkError ? verdict : strangerOn(config));
    });
    ws.on("upgrade", ({ headers }: IncomingMessage) => {
      const proof = challenge.answer(headers);
      if (proof instanceof LinkError) return fail(proof);
      if (!acceptsOlder && isOlderHub(headers)) return fail(olderHub(config));
      ws.once("open", () => {
        done();
        ws.send(proof);
        listen(ws, socket, listener);
        watchHeartbeat(ws);
        resolve(wireOn(ws));
      });
    });
  });
}

/** A tunnel can die without closing its connections. */
function watchHeartbeat(ws: WebSocket): void {
  const timer = setTimeout(() => ws.terminate(), 3 * TIMES.heartbeat).unref();
  ws.on("ping", () => timer.refresh());
  ws.on("close", () => clearTimeout(timer));
}
