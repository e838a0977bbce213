import type { Duplex } from "node:stream";
import type { WebSocket } from "ws";
import type { Wire, WireListener } from "../protocol/wire.ts";

/** Frames that are sent in one go leave in one write. */
export function wireOn(ws: WebSocket, socket: Duplex): Wire {
  let corked = false;
  const uncork = (): void => {
    if (corked) socket.uncork();
    corked = false;
  };
  return {
    send(text) {
      if (!corked) {
        corked = true;
        socket.cork();
        process.nextTick(uncork);
      }
      ws.send(text);
    },
    buffered: () => ws.bufferedAmount,
    // No closing handshake: the other end may be frozen, and this one may be about to be.
    close() {
      uncork();
      ws.terminate();
    },
  };
}

export function listen(ws: WebSocket, socket: Duplex, listener: WireListener): void {
  ws.on("message", (data) => listener.message(data.toString()));
  ws.on("close", () => listener.closed());
  socket.on("drain", () => listener.drained?.());
}
