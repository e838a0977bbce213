import { registerSessionResourceCleanup } from "@earendil-works/pi-ai";
import type {
  ExtensionAPI,
  ExtensionContext,
  SessionShutdownEvent,
  SessionStartEvent,
} from "@earendil-works/pi-coding-agent";
import type { Pause } from "../link/agent/pauses.ts";
import { readConfig } from "../link/base/config.ts";
import { messageOf } from "../link/base/errors.ts";
import { adoptName, checkName, randomName } from "../link/base/names.ts";
import type { Identity, MemberState } from "../link/client/member.ts";
import { directoryId } from "../link/net/directory-id.ts";
import { newIdentity } from "../link/net/open.ts";
import type { CarryOver, Chain } from "./carry-over.ts";
import type { CommandName } from "./commands.ts";
import { readOwnTitle, readSaved, type Saved, save } from "./saved.ts";
import { isDisposed, requireApis } from "./scope.ts";
import { notify } from "./screen.ts";
import { type Departure, giveUpName, Terminal } from "./terminal.ts";

/** Whether this session is on the link, and under which name: by flags, saved entries and slash commands. */
export class Lifecycle {
  readonly pi: ExtensionAPI;
  readonly ctx: ExtensionContext;
  private readonly chain: Chain;
  private readonly saved: Saved;
  private readonly sessionId: string;
  /** The name that the terminal took from the Pi session, for want of a saved one. */
  private adopted: string | undefined;
  private terminal: Terminal | undefined;
  /** A hub that died before it heard us leave still keeps the name for this identity. */
  private lastIdentity: Identity | undefined;
  /** Starts, stops and commands run one at a time, so that none meets another half done. */
  private queue: Promise<unknown> = Promise.resolve();
  private started: Promise<void> | undefined;
  private carryOver: Promise<CarryOver> | undefined;
  private readonly release = (): Promise<CarryOver> => this.end("return");
  private readonly stopWatching: (() => void) | undefined;

  constructor(pi: ExtensionAPI, ctx: ExtensionContext, chain: Chain) {
    requireApis(pi, ctx);
    this.chain = chain;
    this.pi = pi;
    this.ctx = ctx;
    this.saved = readSaved(ctx);
    this.sessionId = ctx.sessionManager.getSessionId();
    chain.release ??= this.release;
    pi.on("session_info_changed", () => this.inTurn(() => this.followTitle()));
    // The SDK's `dispose()` fires no `session_shutdown`. It runs these clean-ups, for any session.
    this.stopWatching = registerSessionResourceCleanup?.(() => {
      if (isDisposed(ctx)) this.end("quit").catch(() => {});
    });
  }

  /** Overlapping reloads start one session twice. */
  start(reason: SessionStartEvent["reason"]): Promise<void> {
    this.started ??= this.begin(reason);
    return this.started;
  }

  async stop(reason: SessionShutdownEvent["reason"]): Promise<void> {
    await this.end(reason === "quit" ? "quit" : "return");
  }

  command(name: CommandName, args: string): Promise<void> {
    return this.inTurn(async () => {
      const { terminal, ctx } = this;
      if (name === "link-name") await this.rename(args);
      else if (name === "link-connect") await this.turnOn();
      else if (name === "link-disconnect") await this.turnOff();
      else if (!terminal) notify(ctx, "Not connected to the link. Join it with /link-connect.", "warning");
      else if (name === "link") await terminal.showRoster();
      else if (name === "link-send") await terminal.commands.send(args);
      else if (name === "link-cancel") await terminal.commands.cancel(args.trim());
      else if (name === "link-pause") terminal.pause();
      else terminal.resume();
    });
  }

  private begin(reason: SessionStartEvent["reason"]): Promise<void> {
    const previous = this.chain.release;
    if (!previous || previous === this.release) return this.inTurn(() => this.startFirst());
    this.chain.release = this.release;
    return this.inTurn(async () => this.carryOn(await previous(), reason === "resume"));
  }

  private end(intent: "quit" | "return"): Promise<CarryOver> {
    this.stopWatching?.();
    this.carryOver ??= this.queue.then(async () => {
      const member = await this.disconnect(intent);
      const name = this.saved.name ?? (member && this.adopted);
      return { ...this.saved, name, sessionId: this.sessionId, member };
    });
    return this.carryOver;
  }

  private startFirst(): void {
    const flag = this.pi.getFlag("link-name");
    if (flag !== undefined) {
      this.choose(checkName(typeof flag === "string" ? flag : ""));
      if (this.saved.active === false) this.intend(true);
    }
    if (this.wantsLink() ?? this.pi.getFlag("link")) this.connect({ isStarting: true });
  }

  /** A session with a link name rejoins, unless it was disconnected. Undefined if it has saved neither. */
  private wantsLink(): boolean | undefined {
    return this.saved.active ?? (this.saved.name === undefined ? undefined : true);
  }

  /** The terminal keeps its name and stays on or off, unless it resumes a session that says otherwise. */
  private async carryOn(carried: CarryOver, resumed: boolean): Promise<void> {
    const { saved } = this;
    const { member } = carried;
    const isOther = carried.sessionId !== this.sessionId;
    const keepsName = !isOther || saved.name === undefined || saved.name === carried.name;
    const active = (resumed && isOther ? this.wantsLink() : undefined) ?? member !== undefined;

    if (isOther && keepsName && carried.name !== undefined && (active || !resumed)) {
      saved.lineage = carried.lineage;
      this.saveName(carried.name);
    }
    if (isOther && !resumed && carried.active !== undefined) this.intend(carried.active);
    if (keepsName && carried.pause) this.keepPause(carried.pause);
    if (member && !(active && keepsName)) await giveUpName(readConfig(process.env), member);
    if (active) this.connect({ isStarting: true, member: keepsName ? member : undefined });
  }

  private async turnOn(): Promise<void> {
    this.intend(true);
    if (this.terminal?.state === "online") notify(this.ctx, `Already connected as "${this.terminal.name}"`);
    else {
      // Starting over tries again at once, and says again what is wrong.
      const member = await this.disconnect("return");
      await this.connect({ isStarting: false, member }).joined();
    }
  }

  private async turnOff(): Promise<void> {
    this.intend(false);
    const wasOn = await this.disconnect("leave");
    notify(this.ctx, wasOn ? "✓ Disconnected from link" : "Not connected to the link.");
  }

  private async rename(args: string): Promise<void> {
    const typed = args.trim().replace(/^"(.*)"$/s, "$1");
    const name = typed === "" ? adoptName(this.pi.getSessionName() ?? "") : checkName(typed);
    if (name === undefined) {
      notify(this.ctx, "This session has no name to adopt. Give one: /link-name builder", "warning");
      return;
    }
    this.choose(name);
    await this.takeName(name);
  }

  /** Pi's /name renames a terminal that has no link name of its own, as a restart would. */
  private async followTitle(): Promise<void> {
    const title = this.ownTitle();
    if (!this.terminal || this.saved.name !== undefined || title === undefined || title === this.adopted)
      return;
    this.adopted = title;
    await this.takeName(title);
  }

  private async takeName(name: string): Promise<void> {
    if (this.terminal?.state === "blocked") {
      // No hub can take a rename, so the new name is the one to keep trying with.
      await this.disconnect("leave");
      await this.connect({ isStarting: false }).joined();
    } else if (this.terminal) await this.terminal.rename(name);
    else notify(this.ctx, `✓ Saved the name "${name}". Join the link with /link-connect.`);
  }

  /** Saving only a change leaves the session's place among the recent ones alone. */
  private choose(name: string): void {
    if (name !== this.saved.name) this.saveName(name);
  }

  private saveName(name: string): void {
    save(this, "link-name", { name, lineage: this.saved.lineage, directory: directoryId(this.ctx.cwd) });
    this.saved.name = name;
  }

  private intend(active: boolean): void {
    if (active !== this.saved.active) save(this, "link-active", { active });
    this.saved.active = active;
  }

  private keepPause(pause: Pause | undefined): void {
    if (pause !== this.saved.pause) save(this, "link-pause", { pause: pause ?? null });
    this.saved.pause = pause;
  }

  private connect({ isStarting, member }: { isStarting: boolean; member?: MemberState }): Terminal {
    const { pi, ctx } = this;
    this.adopted = member?.identity.kind === "random" ? undefined : this.ownTitle();
    const chosen = adoptName(this.saved.name ?? "") ?? this.adopted;
    const own = newIdentity(chosen ? "chosen" : "random", chosen ?? randomName(), ctx.cwd);
    if (this.lastIdentity?.name === own.name) own.terminal = this.lastIdentity.terminal;
    const identity = member ? { ...member.identity, cwd: ctx.cwd } : own;
    this.terminal = new Terminal(pi, ctx, {
      config: readConfig(process.env),
      identity,
      member,
      isStarting,
      pause: this.saved.pause,
      pauseChanged: (pause) => this.keepPause(pause),
    });
    return this.terminal;
  }

  private async disconnect(intent: Departure): Promise<MemberState | undefined> {
    const { terminal } = this;
    this.terminal = undefined;
    const member = await terminal?.close(intent);
    if (member) this.lastIdentity = member.identity;
    return member;
  }

  private ownTitle(): string | undefined {
    return adoptName(readOwnTitle(this.ctx) ?? "");
  }

  private inTurn(work: () => void | Promise<void>): Promise<void> {
    // Whatever began now would outlive its session.
    if (this.carryOver) return Promise.resolve();
    const done = this.queue.then(work).catch((error: unknown) => {
      if (!isDisposed(this.ctx)) notify(this.ctx, messageOf(error), "error");
    });
    this.queue = done.catch(() => {});
    return done;
  }
}
