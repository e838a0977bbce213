import type { AgentToolResult, Theme } from "@earendil-works/pi-coding-agent";
import { type Component, Text } from "@earendil-works/pi-tui";
import { cut, printable, printableLine } from "../link/text.ts";
import { expandHint, preview } from "./panel.ts";

const PREVIEW_CHARS = 60;

/** `args` may still be streaming in, and are whatever the model wrote. */
export function renderCall(
  tool: string,
  args: Record<string, unknown>,
  expanded: boolean,
  theme: Theme,
): Component {
  const { to, reply_to, message, instructions } = args ?? {};
  const recipients = [to].flat().filter(isText).map(printableLine).join(", ");
  const reply = isText(reply_to) ? theme.fg("muted", ` answering ask ${printableLine(reply_to)}`) : "";
  const head = `${theme.fg("toolTitle", theme.bold(tool))} ${theme.fg("accent", recipients)}${reply}`;
  const body = [message, instructions].find(isText);
  if (body === undefined) return new Text(head, 0, 0);
  return new Text(`${head}\n${theme.fg("dim", expanded ? printable(body) : oneLine(body))}`, 0, 0);
}

/** `omit` is advice for the model, which a person need not read. */
export function renderResult(
  { content, details }: AgentToolResult<unknown>,
  { expanded, isError, omit }: { expanded: boolean; isError: boolean; omit: string },
  theme: Theme,
): Component {
  const plain = content.map((part) => (part.type === "text" ? part.text : "")).join("\n");
  const { state, routes = [] } = (details ?? {}) as { state?: string; routes?: { state: string }[] };
  const isDelayed = [state, ...routes.map((route) => route.state)].some((is) =>
    /queued|gone|unconfirmed/.test(is ?? ""),
  );
  const mark = isError
    ? theme.fg("error", "✗")
    : isDelayed
      ? theme.fg("warning", "…")
      : theme.fg("success", "✓");
  const text = new Text(`${mark} ${printable(plain.replace(omit, "").trimEnd())}`, 0, 0);
  return expanded ? text : preview(text, theme);
}

function oneLine(body: string): string {
  const line = body.trim().replace(/\s+/g, " ");
  const shown = printableLine(cut(line, PREVIEW_CHARS));
  if (line.length > PREVIEW_CHARS) return `${shown}... (${expandHint()})`;
  return line === body.trim() ? shown : `${shown} (${expandHint()})`;
}

function isText(value: unknown): value is string {
  return typeof value === "string" && value !== "";
}
