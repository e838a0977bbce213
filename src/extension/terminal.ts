import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Dispatcher } from "../link/agent/dispatcher.ts";
import type { Pause } from "../link/agent/pauses.ts";
import type { Config } from "../link/base/config.ts";
import { LinkError, messageOf } from "../link/base/errors.ts";
import { TIMES } from "../link/base/limits.ts";
import { plural } from "../link/base/text.ts";
import type { ClientState } from "../link/client/client.ts";
import type { Identity, Member, MemberState } from "../link/client/member.ts";
import { openMember } from "../link/net/open.ts";
import type { Presence } from "../link/protocol/values.ts";
import { Activity } from "./activity.ts";
import { PiAdapter } from "./adapter.ts";
import { completeNames } from "./completion.ts";
import { detailsOf } from "./receipts.ts";
import { readAsks, save } from "./saved.ts";
import { isDisposed, Scope } from "./scope.ts";
import { notify, Screen } from "./screen.ts";
import { offerTools, withdrawTools } from "./tools.ts";
import { WorkCommands } from "./work-commands.ts";

/** `return` keeps the name for the terminal's next session. `quit` also ends the task that it is running. */
export type Departure = "return" | "leave" | "quit";

interface TerminalOptions {
  config: Config;
  identity: Identity;
  /** What the terminal's last session left. */
  member?: MemberState;
  /** Pi is starting the session, rather than running a slash command. */
  isStarting: boolean;
  pause: Pause | undefined;
  pauseChanged(pause: Pause | undefined): void;
}

/** A Pi session while it is on the link. */
export class Terminal {
  readonly commands: WorkCommands;
  private readonly scope: Scope;
  private readonly activity: Activity;
  private readonly member: Member;
  private readonly dispatcher: Dispatcher;
  private readonly adapter: PiAdapter;
  private readonly screen: Screen;
  private readonly pauseChanged: TerminalOptions["pauseChanged"];

  constructor(pi: ExtensionAPI, ctx: ExtensionContext, options: TerminalOptions) {
    const { config, identity, member: carried, isStarting, pause } = options;
    requireDependencies();
    const scope = new Scope(pi, ctx);
    const refresh = scope.deferred(() => this.screen.refresh(this.publish()));
    const activity = new Activity(scope, refresh);
    this.activity = activity;
    this.scope = scope;
    this.pauseChanged = options.pauseChanged;
    this.adapter = new PiAdapter(scope, activity, isStarting, {
      dispatcher: () => this.dispatcher,
      publish: () => this.publish(),
      refresh,
      answerQuestion: (text) => this.answerQuestion(text),
    });
    const presence = activity.presence(this.adapter.phase.current, pause);
    this.member = openMember(
      config,
      { ...carried, ...readFromSession(ctx, carried), identity, presence },
      scope.clock,
    );
    this.dispatcher = new Dispatcher(this.member, this.adapter, config, pause);
    this.commands = new WorkCommands(ctx, this.member);
    // Passing from one session to the next is no news.
    this.screen = new Screen(scope, this.dispatcher, !(isStarting && carried));
    this.member.on("sending", ({ request, routes }) => {
      if (request.type !== "ask") return;
      const saveAsk = (): void => save(scope, "link-ask", { ask: request.id, to: request.to });
      routes.then(() => scope.guard(saveAsk)).catch(() => {});
    });
    this.member.client.on("state", refresh).on("roster", refresh);
    offerTools(scope, this.dispatcher, () => {
      activity.measure();
      return this.publish();
    });
    // A fork of Pi may lack it.
    if (typeof ctx.ui.addAutocompleteProvider === "function") completeNames(scope, this.member);
    refresh();
  }

  get name(): string {
    return this.member.name;
  }

  get state(): ClientState["is"] {
    return this.member.client.state.is;
  }

  /** Waits out the attempt to join, and shows how it went. */
  async joined(): Promise<void> {
    await this.member.client.connecting();
    this.screen.refresh(this.publish());
  }

  async showRoster(): Promise<void> {
    this.activity.measure();
    await this.joined();
    this.screen.showRoster();
  }

  async rename(name: string): Promise<void> {
    const { ctx } = this.scope;
    const isSame = name === this.name;
    // Asked even for the same name, which may have been a random one and is now chosen.
    const [route] = (await this.member.confirmation(this.member.rename(name))) ?? [];
    if (!route)
      notify(ctx, `The hub is not responding. This terminal becomes "${name}" when it does.`, "warning");
    else if (isSame) notify(ctx, `Already using "${name}"`);
    else notify(ctx, `✓ Renamed to "${route.to}"${route.to === name ? "" : ` ("${name}" is taken)`}`);
  }

  pause(): void {
    this.dispatcher.hold();
    this.publish();
    notify(this.scope.ctx, "✓ Link paused. Messages wait until /link-resume.");
  }

  resume(): void {
    const { size } = this.member.inbox;
    const news = this.dispatcher.pause ? "✓ Link resumed" : "The link was not paused";
    this.dispatcher.resume();
    notify(this.scope.ctx, size > 0 ? `${news}; ${plural(size, "message")} to deliver.` : `${news}.`);
  }

  async close(departure: Departure): Promise<MemberState> {
    const { scope, dispatcher } = this;
    const isLeaving = departure !== "return";
    dispatcher.stop();
    await this.adapter.finish();
    dispatcher.close(
      departure === "quit" ? { is: "failed", reason: "Its user ended its session." } : undefined,
    );
    scope.guard(() => {
      this.pauseChanged(dispatcher.pause);
      this.screen.clear();
      if (isLeaving) withdrawTools(scope.pi);
    });
    scope.close();
    const state = await this.member.close(isLeaving ? "leave" : "return");
    const unsure = state.unconfirmed.filter((request) => "to" in request).length;
    if (isLeaving && unsure > 0 && !isDisposed(scope.ctx)) {
      notify(
        scope.ctx,
        `The hub did not confirm ${plural(unsure, "message")}, which may not arrive.`,
        "warning",
      );
    }
    return state;
  }

  private answerQuestion(text: string): boolean {
    const { ctx } = this.scope;
    const isAnswer = this.screen.attention.answer(text, (error) => {
      notify(ctx, `Your answer was not sent: ${messageOf(error)}`, "warning");
      ctx.ui.setEditorText(text);
    });
    if (isAnswer && this.dispatcher.pause) {
      notify(
        ctx,
        "That answers the agent's question. The link is paused, so it gets it after /link-resume.",
        "warning",
      );
    }
    return isAnswer;
  }

  private publish(): Presence {
    const { pause } = this.dispatcher;
    const presence = this.activity.presence(this.adapter.phase.current, pause);
    this.pauseChanged(pause);
    this.member.publish({ ...presence, inHand: this.member.inbox.inHand || undefined });
    return presence;
  }
}

/** `pi install` of a folder installs none of its packages. */
function requireDependencies(): void {
  try {
    createRequire(import.meta.url).resolve("ws-npm");
  } catch {
    const root = fileURLToPath(new URL("../..", import.meta.url));
    throw new LinkError(
      "link_failed",
      `pi-link was installed without its dependencies. Run \`npm install --omit=dev\` in ${root}, and restart Pi.`,
    );
  }
}

/** What the session has read, on any branch, and which of its asks have had no outcome in it. */
function readFromSession(
  ctx: ExtensionContext,
  carried?: MemberState,
): Pick<MemberState, "readIds" | "asks"> {
  const batches = ctx.sessionManager.getEntries().map(detailsOf);
  const settled = new Set(batches.flatMap(({ settled = [] }) => settled));
  // The hub forgets an older ask in any case, whose outcome may have gone to another session.
  const asks = readAsks(ctx, Date.now() - TIMES.history).filter(({ ask }) => !settled.has(ask));
  return {
    readIds: batches.flatMap(({ ids = [] }) => ids).concat(carried?.readIds ?? []),
    asks: asks.concat(carried?.asks ?? []),
  };
}

/** Gives up a name that was kept for a session which turns out not to want it. */
export async function giveUpName(config: Config, state: MemberState): Promise<void> {
  const member = openMember(config, state);
  await member.client.connecting();
  await member.close("leave");
}
