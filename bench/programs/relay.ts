// The floor for throughput: a ws relay that stores nothing. With `roster`, it is instead the naive hub
// that sends everyone the whole roster at each join.
import { type WebSocket, WebSocketServer } from "ws";

const sendsRoster = process.argv[2] === "roster";
const sockets = new Map<string, WebSocket>();
const server = new WebSocketServer({
  host: "127.0.0.1",
  port: Number(process.env.PI_LINK_PORT),
  backlog: 2000,
});
server.on("listening", () => console.log("listening"));
server.on("connection", (socket, { url = "" }) => {
  const from = url.slice(1);
  sockets.set(from, socket);
  socket.on("error", () => {});
  socket.on("message", (data) => {
    const frame = JSON.parse(data.toString());
    sockets.get(frame.to)?.send(JSON.stringify({ ...frame, from }));
  });
  if (!sendsRoster) return;
  const roster = JSON.stringify({ type: "terminal_joined", name: from, terminals: [...sockets.keys()] });
  for (const other of sockets.values()) other.send(roster);
});
