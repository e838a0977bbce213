import { TOOLS } from "../../link/agent/tools.ts";
import { coalesce } from "../../link/base/clock.ts";
import { plural } from "../../link/base/text.ts";
import { ClaudeAdapter, type MemberOptions } from "./adapter.ts";
import type { Command, Event, EventOf, Replies, Setup } from "./protocol.ts";
import { viewOf } from "./screen.ts";

const COMMANDS: Setup["commands"] = [
  { name: "link-pause", description: "Hold link messages until /link-resume" },
  { name: "link-resume", description: "Deliver link messages again" },
];

/** Claude Code on the link, as its mod sees it: it takes the events, and makes the replies and the screen. */
export class ClaudeMember {
  private readonly adapter: ClaudeAdapter;
  private readonly redraw: () => void;

  constructor(options: MemberOptions, start: EventOf<"start">, send: (command: Command) => void) {
    this.adapter = new ClaudeAdapter(options, start, send);
    const { terminal } = this.adapter;
    let shown = "";
    this.redraw = coalesce(terminal.member.clock, () => {
      const view = viewOf(terminal, options.name);
      if (JSON.stringify(view) !== shown) send(view);
      shown = JSON.stringify(view);
    });
    terminal.member.on("inbox", this.redraw).client.on("roster", this.redraw).on("state", this.redraw);
  }

  /** Resolves to the reply, if the event takes one. Its effect on the adapter comes at once, in order. */
  async handle(event: Event): Promise<Replies[keyof Replies] | undefined> {
    const { adapter } = this;
    adapter.handle(event);
    switch (event.type) {
      case "start":
        return this.setup();
      case "link_tool":
        return adapter.callTool(event);
      case "prompt":
        this.redraw();
        return adapter.prompted(event);
      case "command":
        return { text: event.name === "link-pause" ? this.pause() : this.resume() };
    }
  }

  close(reason?: string): Promise<void> {
    return this.adapter.terminal.close(reason === undefined ? undefined : { is: "failed", reason });
  }

  private async setup(): Promise<Setup> {
    const { terminal } = this.adapter;
    await terminal.member.client.connecting();
    const tools = TOOLS.map(({ name, description, parameters }) => ({
      name,
      description,
      inputSchema: parameters,
    }));
    return { instructions: terminal.instructions, tools, commands: COMMANDS };
  }

  private pause(): string {
    this.adapter.terminal.dispatcher.hold();
    return "Link paused. Messages wait until /link-resume.";
  }

  private resume(): string {
    const { dispatcher, member } = this.adapter.terminal;
    const { size } = member.inbox;
    dispatcher.resume();
    return size > 0 ? `Link resumed; ${plural(size, "message")} to deliver.` : "Link resumed.";
  }
}
