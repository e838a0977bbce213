// Session files, with the keys in the order in which Pi writes them.
import { mkdirSync, utimesSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

const TIME = "2026-01-01T00:00:00.000Z";
const link = (timestamp = TIME) => ({ id: "0a1b2c3d", parentId: "4e5f6a7b", timestamp });

export const header = (id: string, cwd: string) => ({
  type: "session",
  version: 3,
  id,
  timestamp: TIME,
  cwd,
});

export const message = (role: string, text = "hello") => ({
  type: "message",
  ...link(),
  message: { role, content: [{ type: "text", text }], timestamp: Date.parse(TIME) },
});

export const linkName = (data: unknown, timestamp?: string) => ({
  type: "custom",
  customType: "link-name",
  data,
  ...link(timestamp),
});

export const piName = (name: string) => ({ type: "session_info", ...link(), name });

export const jsonLines = (entries: unknown[]) =>
  entries.map((entry) => `${JSON.stringify(entry)}\n`).join("");

export function writeFile(path: string, content: string, modified = new Date()) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  utimesSync(path, modified, modified);
  return path;
}
