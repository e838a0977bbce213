import type {
  ExtensionAPI,
  ExtensionContext,
  SessionShutdownEvent,
  SessionStartEvent,
} from "@earendil-works/pi-coding-agent";
import type { Identity } from "../link/client/member.ts";
import { readConfig } from "../link/config.ts";
import { messageOf } from "../link/errors.ts";
import { adoptName, checkName, randomName } from "../link/names.ts";
import { newIdentity } from "../link/open.ts";
import type { CommandName } from "./index.ts";
import { type Carried, carry, readSaved, type Saved, saveActive, saveName, takeCarried } from "./saved.ts";
import { notify } from "./screen.ts";
import { type Handover, surrender, Terminal } from "./terminal.ts";

/** Whether this session is on the link, and under which name: by flags, saved entries and slash commands. */
export class Switchboard {
  private readonly pi: ExtensionAPI;
  private readonly ctx: ExtensionContext;
  private readonly saved: Saved;
  private terminal: Terminal | undefined;
  /** A hub that died before it heard us leave still keeps the name for this identity. */
  private lastStay: Identity | undefined;
  /** Starts, stops and commands run one at a time, so that none meets another half done. */
  private queue: Promise<void> = Promise.resolve();

  constructor(pi: ExtensionAPI, ctx: ExtensionContext) {
    this.pi = pi;
    this.ctx = ctx;
    this.saved = readSaved(ctx);
  }

  start(reason: SessionStartEvent["reason"]): Promise<void> {
    return this.inTurn(() => {
      const carried = reason === "startup" ? undefined : takeCarried();
      return carried ? this.carryOn(carried, reason === "resume") : this.startFresh();
    });
  }

  stop(reason: SessionShutdownEvent["reason"]): Promise<void> {
    return this.inTurn(async () => {
      const name = this.saved.name ?? (this.terminal && this.sessionName());
      const handover = await this.disconnect(reason === "quit" ? "leave" : "return");
      const sessionId = this.ctx.sessionManager.getSessionId();
      if (reason !== "quit") carry({ ...this.saved, name, sessionId, handover });
    });
  }

  command(name: CommandName, args: string): Promise<void> {
    return this.inTurn(async () => {
      const { terminal, ctx } = this;
      if (name === "link-name") await this.rename(args);
      else if (name === "link-connect") await this.turnOn();
      else if (name === "link-disconnect") await this.turnOff();
      else if (!terminal) notify(ctx, "Not connected to the link. Join it with /link-connect.", "warning");
      else if (name === "link") await terminal.showRoster();
      else if (name === "link-pause") terminal.pause();
      else terminal.resume();
    });
  }

  private startFresh(): void {
    const flag = this.pi.getFlag("link-name");
    if (flag !== undefined) this.choose(checkName(typeof flag === "string" ? flag : ""));
    if (flag !== undefined || (this.saved.active ?? this.pi.getFlag("link"))) this.connect();
  }

  /** The terminal keeps its name and stays on or off, unless it resumes a session that says otherwise. */
  private async carryOn(carried: Carried, resumed: boolean): Promise<void> {
    const { pi, ctx, saved } = this;
    const { handover } = carried;
    const isOther = carried.sessionId !== ctx.sessionManager.getSessionId();
    const keepsName = !isOther || saved.name === undefined || saved.name === carried.name;
    const active = (resumed && isOther ? saved.active : undefined) ?? handover !== undefined;

    if (isOther && keepsName && carried.name !== undefined && (active || !resumed)) {
      Object.assign(saved, { name: carried.name, lineage: carried.lineage });
      saveName(pi, ctx, carried.name, carried.lineage);
    }
    if (isOther && !resumed && carried.active !== undefined) this.intend(carried.active);
    if (handover && !(active && keepsName)) await surrender(readConfig(process.env), handover);
    if (active) this.connect(keepsName ? handover : undefined);
  }

  private async turnOn(): Promise<void> {
    this.intend(true);
    if (this.terminal?.isOnline) notify(this.ctx, `Already connected as "${this.terminal.name}"`);
    else {
      // Starting over tries again at once, and says again what is wrong.
      const handover = await this.disconnect("return");
      await this.connect(handover && { ...handover, announce: true }).joined();
    }
  }

  private async turnOff(): Promise<void> {
    this.intend(false);
    const wasOn = await this.disconnect("leave");
    notify(this.ctx, wasOn ? "✓ Disconnected from link" : "Not connected to the link.");
  }

  private async rename(args: string): Promise<void> {
    const typed = args.trim().replace(/^"(.*)"$/s, "$1");
    const name = typed === "" ? this.sessionName() : checkName(typed);
    if (name === undefined) {
      notify(this.ctx, "This session has no name to adopt. Give one: /link-name builder", "warning");
      return;
    }
    this.choose(name);
    if (this.terminal) await this.terminal.rename(name);
    else notify(this.ctx, `✓ Saved the name "${name}". Join the link with /link-connect.`);
  }

  /** Saving only a change leaves the session's place among the recent ones alone. */
  private choose(name: string): void {
    if (name !== this.saved.name) saveName(this.pi, this.ctx, name, this.saved.lineage);
    this.saved.name = name;
  }

  private intend(active: boolean): void {
    if (active !== this.saved.active) saveActive(this.pi, this.ctx, active);
    this.saved.active = active;
  }

  private connect(handover?: Handover): Terminal {
    const { pi, ctx } = this;
    const chosen = adoptName(this.saved.name ?? "") ?? this.sessionName();
    const fresh = newIdentity(chosen ? "chosen" : "random", chosen ?? randomName(), ctx.cwd);
    if (this.lastStay?.name === fresh.name) fresh.terminal = this.lastStay.terminal;
    const identity = handover ? { ...handover.luggage.identity, cwd: ctx.cwd } : fresh;
    this.terminal = new Terminal(pi, ctx, readConfig(process.env), identity, handover);
    return this.terminal;
  }

  private async disconnect(intent: "leave" | "return"): Promise<Handover | undefined> {
    const { terminal } = this;
    this.terminal = undefined;
    const handover = await terminal?.close(intent);
    if (handover) this.lastStay = handover.luggage.identity;
    return handover;
  }

  private sessionName(): string | undefined {
    return adoptName(this.pi.getSessionName() ?? "");
  }

  private inTurn(work: () => void | Promise<void>): Promise<void> {
    const done = this.queue.then(work).catch((error: unknown) => notify(this.ctx, messageOf(error), "error"));
    this.queue = done.catch(() => {});
    return done;
  }
}
