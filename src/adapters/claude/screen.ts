import { plural, printable, printableLine } from "../../link/base/text.ts";
import type { Terminal } from "../terminal.ts";
import type { Command } from "./protocol.ts";

/** What the person is to see of the link. Claude Code draws a status as a warning, so all being well is silent. */
export function viewOf(terminal: Terminal, chosenName: string): Extract<Command, { type: "show" }> {
  const { client, inbox, name } = terminal.member;
  const { question } = terminal;
  const { paused } = client.roster.get(name) ?? {};
  const notes = [
    name !== chosenName && `"${chosenName}" is taken, so this is "${name}"`,
    client.state.is === "stalled" && "hub not responding",
    client.state.is === "blocked" && "offline, see pi-link doctor",
    paused && `paused: ${paused} (/link-resume)`,
    paused && inbox.size > 0 && `${plural(inbox.size, "message")} waiting`,
  ];
  return {
    type: "show",
    status: printableLine(notes.filter(Boolean).join(" · ")) || undefined,
    question:
      question &&
      `? Your agent asks (ask ${question.ask}):\n${printable(question.text)}\nYour next prompt answers it.`,
  };
}
