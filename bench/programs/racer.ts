// The floor for a change of hub: race for the port, connect, and get one message back through the winner.
import { WebSocket, WebSocketServer } from "ws";

const port = Number(process.env.PI_LINK_PORT);
let isHost = false;

function race(announce: () => void): void {
  const server = new WebSocketServer({ host: "127.0.0.1", port });
  server.on("connection", (socket) =>
    socket.on("message", (data) => socket.send(data)).on("error", () => {}),
  );
  server.on("listening", () => {
    isHost = true;
    connect(announce);
  });
  server.on("error", () => connect(announce));
}

function connect(announce: () => void): void {
  const socket = new WebSocket(`ws://127.0.0.1:${port}`);
  socket.on("open", () => socket.send("hello"));
  socket.on("message", () => {
    announce();
    console.log(isHost ? "hub" : "client");
  });
  socket.on("error", () => {});
  socket.on("close", () =>
    race(() => console.log(`delivered ${performance.timeOrigin + performance.now()}`)),
  );
}

race(() => {});
