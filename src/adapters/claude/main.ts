// The mod's child. It reads events on stdin, writes commands to stdout, and says on stderr why it failed.
import split from "split2";
import { messageOf } from "../../link/base/errors.ts";
import { printableLine } from "../../link/base/text.ts";
import { decoder } from "../../link/protocol/decoder.ts";
import type { MemberOptions } from "./adapter.ts";
import { ClaudeMember } from "./member.ts";
import { type ChildLine, EVENTS, type Event } from "./protocol.ts";

const options: MemberOptions = JSON.parse(process.argv[2] ?? "");
const decode = decoder<Event>(EVENTS);
let member: ClaudeMember | undefined;
let isLeaving = false;

function write(line: ChildLine): void {
  const safe = line.type === "warn" ? { ...line, text: printableLine(line.text) } : line;
  process.stdout.write(`${JSON.stringify(safe)}\n`);
}

async function receive(line: string): Promise<void> {
  const decoded = decode(line);
  if ("fault" in decoded) throw unknownInterface(`in an event, ${decoded.fault}`);
  const { frame: event, id } = decoded;
  if (event.type === "fault") throw unknownInterface(event.reason);
  if (event.type === "end") return leave();
  if (event.type === "start") member = new ClaudeMember(options, event, write);
  const value = await member?.handle(event);
  if (id) write({ type: "reply", id, value });
}

function unknownInterface(detail: string): Error {
  return new Error(
    `This Claude Code's mod interface is not the one that pi-link knows (${detail}). ` +
      "Update pi-link, or use `pi-link mcp`.",
  );
}

async function leave(error?: unknown): Promise<void> {
  if (isLeaving) return;
  isLeaving = true;
  const reason = error === undefined ? undefined : messageOf(error);
  await member?.close(reason);
  if (reason) process.stderr.write(printableLine(reason), () => process.exit(1));
  else process.exit(0);
}

process.stdin.pipe(split()).on("data", (line: string) => isLeaving || receive(line).catch(leave));
// Claude Code was killed, or its window closed.
process.stdin.on("close", () => leave());
process.stdout.on("error", () => leave());
for (const signal of ["SIGHUP", "SIGINT", "SIGTERM"]) process.on(signal, () => leave());
process.on("uncaughtException", leave);
