import { homedir } from "node:os";
import { basename } from "node:path";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { visibleWidth } from "@earendil-works/pi-tui";
import { describePeer, describeWork } from "../link/agent/describe.ts";
import type { Dispatcher } from "../link/agent/dispatcher.ts";
import type { Pause } from "../link/agent/pauses.ts";
import { plural, printable, printableLine, shortPath } from "../link/base/text.ts";
import { faultOf } from "../link/client/client.ts";
import { byName } from "../link/protocol/status.ts";
import type { Presence } from "../link/protocol/values.ts";
import { Arrivals } from "./arrivals.ts";
import { Attention } from "./attention.ts";
import type { Scope } from "./scope.ts";

const FOOTER_KEY = "link";
/** So that the footer fits 80 columns. /link has them all. */
const FOOTER_NAMES = 1;

export function notify(
  ctx: ExtensionContext,
  text: string,
  type: "info" | "warning" | "error" = "info",
): void {
  if (ctx.hasUI) ctx.ui.notify(printable(text), type);
  else if (type !== "info") console.error(`pi-link: ${printable(text)}`);
}

/** What the human sees of the link: the footer, notices and `/link`. None of it reaches the model. */
export class Screen {
  readonly attention: Attention;
  private readonly ctx: ExtensionContext;
  private readonly dispatcher: Dispatcher;
  private readonly arrivals: Arrivals;
  private presence: Presence = {};
  private announce: boolean;
  private footer: string | undefined;
  private toldFault: string | undefined;
  private toldPause: Pause | undefined;

  constructor(scope: Scope, dispatcher: Dispatcher, announce: boolean) {
    this.ctx = scope.ctx;
    this.dispatcher = dispatcher;
    this.announce = announce;
    this.toldPause = dispatcher.pause;
    dispatcher.member.client.on("warning", (text) => scope.guard(() => notify(scope.ctx, text, "warning")));
    this.attention = new Attention(scope, dispatcher.member);
    const redraw = (): void => scope.guard(() => this.drawFooter());
    if (scope.ctx.mode === "tui") process.stdout.on("resize", redraw);
    scope.own(() => process.stdout.off("resize", redraw));
    // Pi sets its own title after this event.
    scope.on(
      "session_info_changed",
      scope.deferred(() => this.setTitle(dispatcher.member.name)),
    );
    this.arrivals = new Arrivals(scope, dispatcher.member, announce, (news) => notify(scope.ctx, news));
  }

  refresh(presence: Presence): void {
    this.presence = presence;
    this.tellConnection();
    this.tellPause();
    this.arrivals.refresh();
    if (this.ctx.hasUI) this.attention.refresh();
    this.drawFooter();
  }

  clear(): void {
    this.attention.clear();
    this.setTitle(this.ctx.sessionManager.getSessionName());
    this.ctx.ui.setStatus(FOOTER_KEY, undefined);
  }

  showRoster(): void {
    const { client, name } = this.dispatcher.member;
    if (client.state.is !== "online") {
      notify(this.ctx, faultOf(client.state)?.message ?? "No hub has answered yet.", "warning");
      return;
    }
    const isOther = (peer: { name: string }): number => Number(peer.name !== name);
    const peers = [...client.roster.values()].sort((a, b) => isOther(a) - isOther(b) || byName(a, b));
    const lines = peers.flatMap((peer) => {
      const shown = {
        ...peer,
        ...(peer.name === name && this.presence),
        cwd: shortPath(peer.cwd, homedir()),
      };
      return describePeer(`${peer.name}:`, shown, Date.now());
    });
    notify(this.ctx, [`⚡ Link: ${this.headline()}`, ...lines].join("\n"));
  }

  private drawFooter(): void {
    const { client, name } = this.dispatcher.member;
    const needy = this.attention.needy().map((peer) => peer.name);
    const footer = printableLine(this.footerText(needy));
    if (footer === this.footer || !this.ctx.hasUI) return;
    this.footer = footer;
    const isAlert =
      needy.length > 0 || this.presence.paused !== undefined || faultOf(client.state) !== undefined;
    this.ctx.ui.setStatus(FOOTER_KEY, this.ctx.ui.theme.fg(isAlert ? "warning" : "dim", footer));
    this.setTitle(name);
  }

  /** In the form of Pi's own. */
  private setTitle(name: string | undefined): void {
    const { mode, ui, cwd } = this.ctx;
    if (mode === "tui") ui.setTitle?.(printableLine(["π", name, basename(cwd)].filter(Boolean).join(" - ")));
  }

  private headline(): string {
    const { client, name } = this.dispatcher.member;
    return `${name} (${client.roster.get(name)?.host ? "hub" : "client"}) · ${client.roster.size} online`;
  }

  /** What does not fit is cut off by Pi, so the role and the head count go first. */
  private footerText(needy: readonly string[]): string {
    const { client, inbox, name } = this.dispatcher.member;
    const { paused } = this.presence;
    const head = {
      // A pause needs the room more.
      online: paused ? name : this.headline(),
      connecting: `${name} · connecting`,
      stalled: `${name} · hub not responding`,
      blocked: `${name} · offline, see /link`,
      closed: name,
    }[client.state.is];
    const pause = paused && `paused: ${paused}${this.dispatcher.pause ? " (/link-resume)" : ""}`;
    const work = describeWork({ ...client.roster.get(name), waiting: inbox.size }, FOOTER_NAMES);
    const need =
      needy.length > 0 && `needs you: ${needy[0]}${needy.length > 1 ? ` +${needy.length - 1}` : ""}`;
    const line = (...parts: (string | false | undefined)[]): string =>
      `link: ${parts.filter(Boolean).join(" · ")}`;
    const width = this.ctx.mode === "tui" ? process.stdout.columns : Number.POSITIVE_INFINITY;
    if (!need || visibleWidth(line(head, need)) <= width) return line(head, need, pause, ...work);
    return line(visibleWidth(line(name, need)) <= width && name, need, pause, ...work);
  }

  private tellConnection(): void {
    const { client, name } = this.dispatcher.member;
    const fault = faultOf(client.state)?.message;
    if (fault && fault !== this.toldFault) notify(this.ctx, fault, "warning");
    if (fault) this.toldFault = fault;
    if (client.state.is !== "online") return;
    if (this.announce || this.toldFault)
      notify(this.ctx, `✓ Joined link as "${name}" (${client.roster.size} online)`);
    this.announce = false;
    this.toldFault = undefined;
  }

  private tellPause(): void {
    const { pause, member } = this.dispatcher;
    if (pause === this.toldPause) return;
    this.toldPause = pause;
    const release = `Your next prompt or /link-resume delivers the ${plural(member.inbox.size, "waiting message")}.`;
    if (pause === "esc") notify(this.ctx, `Link paused, so that the agent stays stopped. ${release}`);
    if (pause === "brake") {
      const cause = "agents have been passing messages back and forth without doing any work";
      notify(this.ctx, `Link paused: ${cause}. ${release} PI_LINK_MAX_HOPS sets the limit.`, "warning");
    }
  }
}
