import type { IncomingMessage, Server, ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import { type WebSocket, WebSocketServer } from "ws-npm";
import type { Config } from "../base/config.ts";
import { LIMITS, TIMES } from "../base/limits.ts";
import { type LinkStatus, publicPart } from "../protocol/status.ts";
import type { Wire, WireListener } from "../protocol/wire.ts";
import { isFromBrowser, PROOF, type Response, respond } from "./handshake.ts";
import { http } from "./http.ts";
import { listen, wireOn } from "./socket.ts";

/** Counted in beats rather than by the clock, so that a sleep of the whole machine drops nobody. */
const MISSED_BEATS = 3;

interface HubSide {
  accept(wire: Wire): WireListener;
  status(): LinkStatus;
}

/** Takes all the hub's connections. It admits those that prove the secret, and drops those that fall silent. */
export class Gate {
  private readonly servers: readonly Server[];
  private readonly config: Config;
  private readonly hub: HubSide;
  private readonly sockets = new WebSocketServer({
    noServer: true,
    clientTracking: false,
    maxPayload: LIMITS.frameBytes,
  });
  /** The open challenge of each connection, good for one try. */
  private readonly challenges = new WeakMap<Duplex, Response>();
  private readonly callers = new Map<WebSocket, { wire: Wire; missed: number }>();
  private readonly heartbeat = setInterval(() => this.beat(), TIMES.heartbeat).unref();

  constructor(servers: readonly Server[], config: Config, hub: HubSide) {
    this.servers = servers;
    this.config = config;
    this.hub = hub;
    for (const server of servers) {
      server.on("request", (request, response) =>
        orHangUp(request.socket, () => this.answer(request, response)),
      );
      server.on("upgrade", (request, socket, head) =>
        orHangUp(socket, () => this.upgrade(request, socket, head)),
      );
    }
    this.sockets.on("headers", (lines, { socket }) =>
      lines.push(...headerLines(this.challenges.get(socket))),
    );
  }

  /** Frees the socket and the port at once. */
  close(): void {
    clearInterval(this.heartbeat);
    for (const server of this.servers) {
      server.close();
      server.closeAllConnections();
    }
    for (const { wire } of this.callers.values()) wire.close();
  }

  private answer({ method, url, headers, socket }: IncomingMessage, response: ServerResponse): void {
    if (isFromBrowser(headers, this.config.port)) return void response.writeHead(403).end();
    if (method !== "GET" || url?.split("?")[0] !== "/status") return void response.writeHead(404).end();
    const proven = this.challenges.get(socket)?.accepts?.(String(headers[PROOF]));
    const challenge = respond(this.config, headers);
    this.challenges.set(socket, challenge);
    const status = this.hub.status();
    response.writeHead(200, { "content-type": "application/json", ...challenge.headers });
    response.end(JSON.stringify(proven ? status : publicPart(status)));
  }

  private upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void {
    socket.on("error", () => socket.destroy());
    const challenge = respond(this.config, request.headers);
    this.challenges.set(socket, challenge);
    if (isFromBrowser(request.headers, this.config.port)) refuse(socket, 403);
    else if (!challenge.accepts) refuse(socket, 401, challenge);
    else this.sockets.handleUpgrade(request, socket, head, (ws) => this.admit(ws, socket, challenge));
  }

  /** The first message must be the proof, and the second a greeting, both within the handshake's time. */
  private admit(ws: WebSocket, socket: Duplex, challenge: Response): void {
    const caller = { wire: wireOn(ws), missed: 0 };
    const deadline = setTimeout(() => ws.terminate(), TIMES.handshake).unref();
    this.callers.set(ws, caller);
    ws.on("error", () => ws.terminate());
    ws.on("close", () => {
      clearTimeout(deadline);
      this.callers.delete(ws);
    });
    ws.on("pong", () => {
      caller.missed = 0;
    });
    ws.once("message", (proof) => {
      if (!challenge.accepts?.(proof.toString())) return ws.terminate();
      ws.once("message", () => clearTimeout(deadline));
      listen(ws, socket, this.hub.accept(caller.wire));
    });
  }

  private beat(): void {
    for (const [ws, caller] of this.callers) {
      if (caller.missed++ >= MISSED_BEATS) ws.terminate();
      else ws.ping();
    }
  }
}

/** The secret or the store may be unreadable, which the caller finds out for itself. */
function orHangUp(socket: Duplex, work: () => void): void {
  try {
    work();
  } catch {
    socket.destroy();
  }
}

function headerLines(challenge: Response | undefined): string[] {
  return Object.entries(challenge?.headers ?? {}).map(([name, value]) => `${name}: ${value}`);
}

function refuse(socket: Duplex, status: number, challenge?: Response): void {
  const lines = [
    `HTTP/1.1 ${status} ${http.STATUS_CODES[status]}`,
    "connection: close",
    ...headerLines(challenge),
  ];
  socket.end(`${lines.join("\r\n")}\r\n\r\n`, () => socket.destroy());
}
