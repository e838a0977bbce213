import type { AgentToolResult, Theme, ToolRendererResolver } from "@earendil-works/pi-coding-agent";
import { type Component, Text } from "@earendil-works/pi-tui";
import { HOW_TO_WAIT, LINK_TOOLS } from "../link/agent/instructions.ts";
import { cut, plural, printable, printableLine } from "../link/base/text.ts";
import type { Route } from "../link/protocol/values.ts";
import { expandHint, preview } from "./panel.ts";

const PREVIEW_CHARS = 60;

/** Apart from the tools themselves, so that past calls look the same while the link is off. */
export const renderLinkTools: ToolRendererResolver = (tool, next) => {
  if (!LINK_TOOLS.includes(tool)) return next();
  return {
    renderCall: (args, theme, { expanded }) => renderCall(tool, args as Arguments, expanded, theme),
    renderResult: (result, { expanded }, theme, { isError }) => {
      const text = resultText(result, isError, theme);
      return expanded ? text : preview(text, theme);
    },
  };
};

/** They may still be streaming in, and are whatever the model wrote. */
type Arguments = Record<string, unknown> | undefined;

function renderCall(tool: string, args: Arguments, expanded: boolean, theme: Theme): Component {
  const { to, ask, reply_to, message, instructions, each } = args ?? {};
  const recipients = [to, ask].flat().filter(isText).map(printableLine).join(", ");
  const reply = isText(reply_to) ? theme.fg("muted", ` answering ask ${printableLine(reply_to)}`) : "";
  const items = Array.isArray(each) ? theme.fg("muted", ` with ${plural(each.length, "item")}`) : "";
  const head = `${theme.fg("toolTitle", theme.bold(tool))} ${theme.fg("accent", recipients)}${reply}${items}`;
  const body = [message, instructions].find(isText);
  if (body === undefined) return new Text(head, 0, 0);
  return new Text(`${head}\n${theme.fg("dim", expanded ? printable(body) : oneLine(body))}`, 0, 0);
}

function resultText({ content, details }: AgentToolResult<unknown>, isError: boolean, theme: Theme): Text {
  const plain = content.map((part) => (part.type === "text" ? part.text : "")).join("\n");
  const { routes = [], ...route } = (details ?? {}) as Partial<Route> & { routes?: Route[] };
  const isInDoubt = [route, ...routes].some(
    ({ state = "", lastError }) => lastError || /queued|gone|unconfirmed/.test(state),
  );
  const accepted = isInDoubt ? theme.fg("warning", "…") : theme.fg("success", "✓");
  const mark = isError ? theme.fg("error", "✗") : accepted;
  return new Text(`${mark} ${printable(plain.replace(HOW_TO_WAIT, "").trimEnd())}`, 0, 0);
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
