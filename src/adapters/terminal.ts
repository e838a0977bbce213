import { fileURLToPath } from "node:url";
import type { Adapter, Batch, RunEnd } from "../link/agent/adapter.ts";
import { repairArguments } from "../link/agent/arguments.ts";
import { Dispatcher } from "../link/agent/dispatcher.ts";
import { HOW_TO_WAIT, instructionsFor } from "../link/agent/instructions.ts";
import { type Activity, PresenceTracker } from "../link/agent/presence.ts";
import { OpenQuestion } from "../link/agent/question.ts";
import { runTool, TOOLS, type ToolCall, type ToolResult } from "../link/agent/tools.ts";
import type { Config } from "../link/base/config.ts";
import { messageOf } from "../link/base/errors.ts";
import { LIMITS } from "../link/base/limits.ts";
import type { Member } from "../link/client/member.ts";
import { newIdentity, openMember } from "../link/net/open.ts";
import type { Peer } from "../link/protocol/values.ts";
import { readSavedSession, type SessionKey, saveSession } from "./saved.ts";

/** Holds for this file and for its bundled copy alike: both lie two folders deep. */
const SKILL = fileURLToPath(new URL("../../skills/pi-link-tools/SKILL.md", import.meta.url));
/** Only the latest can still lack their acknowledgement, and a pool's answers come as one batch. */
const SAVED_IDS = 2 * LIMITS.poolItems;

export interface TerminalOptions extends SessionKey {
  config: Config;
  role?: string;
  /** The program's id for the session that is on screen. */
  session: string;
  /** Shows a line to the person, and not to the model. */
  warn(message: string): void;
}

/**
 * Claude Code or Codex while it is on the link: all that the two do alike. The adapter calls `publish` from its
 * `changed`, and `stored` here instead of on the dispatcher.
 */
export class Terminal {
  readonly member: Member;
  readonly dispatcher: Dispatcher;
  private readonly options: TerminalOptions;
  private readonly tracker: PresenceTracker;
  private readonly openQuestion: OpenQuestion;
  private activity: Activity;
  private lastSaved: string | undefined;

  constructor(options: TerminalOptions, adapter: Adapter) {
    const { config, agent, name, cwd, role, session, warn } = options;
    const saved = readSavedSession(config, options);
    const { readIds, asks, pause } = saved ?? {};
    this.options = options;
    this.activity = { session };
    this.tracker = new PresenceTracker({ agent, role, keepsContext: true });
    const presence = this.tracker.of(this.activity, pause);
    this.member = openMember(config, { identity: newIdentity("chosen", name, cwd), presence, readIds, asks });
    this.openQuestion = new OpenQuestion(this.member);
    this.dispatcher = new Dispatcher(this.member, adapter, config, pause);
    this.member.client
      .on("warning", warn)
      .on("state", (state) => "fault" in state && warn(state.fault.message));
    this.member.on("sending", ({ request, routes }) => {
      if (request.type === "ask") routes.then(() => this.save()).catch(() => {});
    });
    this.save();
  }

  /** For the system prompt. The name in it is final once `member.client.connecting()` has resolved. */
  get instructions(): string {
    return instructionsFor(this.member.name, this.options.role, SKILL);
  }

  get question(): Peer["question"] {
    return this.openQuestion.current;
  }

  /** Takes a prompt for the answer to the open question. False if there is none. */
  answer(text: string): boolean {
    const { question } = this;
    if (!question) return false;
    this.openQuestion.answer(question.ask, text, (error) =>
      this.options.warn(`Your answer was not sent: ${messageOf(error)}`),
    );
    return true;
  }

  /** Tells the hub what has changed. A new `session` ends the tasks that the last one held. */
  publish(change: Activity = {}): void {
    const { member, dispatcher } = this;
    this.activity = { ...this.activity, ...change };
    const presence = this.tracker.of(this.activity, dispatcher.pause);
    member.publish({ ...presence, inHand: member.inbox.inHand || undefined });
    this.save();
  }

  /** A repeat is recognised by the saved ids, so they are on disk before the acknowledgement leaves. */
  stored(batch: Batch): void {
    this.dispatcher.stored(batch);
    this.save(true);
    this.publish();
  }

  /** Never rejects. */
  async callTool(name: string, args: unknown, call: Pick<ToolCall, "signal"> = {}): Promise<ToolResult> {
    const { dispatcher, member } = this;
    try {
      const tool = TOOLS.find((each) => each.name === name);
      if (!tool) throw new Error(`There is no tool ${name}.`);
      const repaired = repairArguments(tool, args, member);
      return await runTool(tool, repaired, { ...call, dispatcher, howToWait: HOW_TO_WAIT });
    } catch (error) {
      return { text: messageOf(error), details: {}, isError: true };
    }
  }

  /** Leaves the roster at once. `end` is what that means for a task that is running. */
  async close(end: RunEnd = { is: "failed", reason: "Its user ended its session." }): Promise<void> {
    this.dispatcher.close(end);
    this.save(true);
    await this.member.close("leave");
  }

  private save(hasRead = false): void {
    const { config, agent, name, cwd, warn } = this.options;
    const state = {
      id: this.activity.session ?? "",
      pause: this.dispatcher.pause,
      asks: this.member.confirmedAsks(),
    };
    const current = JSON.stringify(state);
    if (current === this.lastSaved && !hasRead) return;
    this.lastSaved = current;
    const readIds = this.member.inbox.readIds().slice(-SAVED_IDS);
    try {
      saveSession(config, { agent, name, cwd, ...state, modified: Date.now(), readIds });
    } catch (error) {
      warn(`This session may not resume, as it could not be saved: ${messageOf(error)}`);
    }
  }
}
