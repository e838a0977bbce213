import type { Adapter, Batch, RunEnd } from "../../src/link/agent/adapter.ts";
import { Dispatcher } from "../../src/link/agent/dispatcher.ts";
import type { Pause } from "../../src/link/agent/pauses.ts";
import type { Config } from "../../src/link/base/config.ts";
import { type Identity, Member, type MemberState } from "../../src/link/client/member.ts";
import { newIdentity } from "../../src/link/net/open.ts";
import type { Ask } from "../../src/link/protocol/messages.ts";
import { type Audit, answerTo, type Life, type Session } from "./audit.ts";
import type { Machine } from "./machine.ts";
import { Model } from "./model.ts";
import type { Process } from "./process.ts";

export interface Setting {
  machine: Machine;
  audit: Audit;
  config: Config;
  /** Once the faults have stopped, models start no new talk, so that all talk ends. */
  isCalm: boolean;
  /** A name for `from` to write to. It may be nobody's, or in another group. */
  addressFor(from: string): string;
}

/**
 * A program around the production Member and Dispatcher: a session, and a model that acts at random.
 * Writing, acknowledging and acting are separate steps, so that a fault can come between any two.
 */
export class Terminal {
  readonly #setting: Setting;
  readonly #kind: Adapter["kind"];
  #session: Session = [];
  readonly #model: Model;
  readonly #cwd: string;
  #wanted: Pick<Identity, "kind" | "name">;
  #sessionId: string;
  #life!: Life;
  /** Set while it is busy. Ending a run cancels its steps. */
  #run: { hasBegun: boolean } | undefined;
  /** The tasks that a member without runs has read in this process. */
  #owed: Ask[] = [];
  process!: Process;
  /** Unset while the terminal is down or reloading. */
  dispatcher: Dispatcher | undefined;

  constructor(setting: Setting, kind: Adapter["kind"], wanted: Pick<Identity, "kind" | "name">, cwd: string) {
    this.#setting = setting;
    this.#kind = kind;
    this.#model = new Model(setting.audit);
    this.#wanted = wanted;
    this.#cwd = cwd;
    this.#sessionId = setting.audit.newText();
    this.start();
  }

  /** An agent resumes its session in the new process. Other members remember nothing. */
  start(): void {
    const { machine, audit } = this.#setting;
    this.process = machine.spawn();
    if (this.#kind !== "agent") this.#session = [];
    this.#life = audit.born(this.#session);
    this.#owed = [];
    const identity = newIdentity(this.#wanted.kind, this.#wanted.name, this.#cwd);
    this.#open({ identity });
  }

  crash(): void {
    this.dispatcher = undefined;
    this.#model.end({ is: "interrupted" });
    Object.assign(this.#life, { ended: true, isUnbroken: false });
    this.#setting.machine.kill(this.process);
  }

  async quit(): Promise<void> {
    Object.assign(this.#life, { ended: true, isUnbroken: false });
    await this.#close("leave");
    this.crash();
  }

  async reload(isNewSession = false): Promise<void> {
    const pause = this.dispatcher?.pause;
    const state = await this.#close("return");
    if (isNewSession) {
      this.#sessionId = this.#setting.audit.newText();
      this.#life.isUnbroken = false;
    }
    this.process.after(this.#dice.pick([0, 20, 500]), () => this.#open(state, pause));
  }

  rename(name: string): void {
    this.#wanted = { kind: "chosen", name };
    this.dispatcher?.member.rename(name);
  }

  /** The human types: into the run that is under way, or to start one. */
  prompt(): void {
    const dispatcher = this.dispatcher as Dispatcher;
    if (this.#kind !== "agent") {
      void this.#speak();
      return;
    }
    dispatcher.humanTyped();
    if (this.#run?.hasBegun) {
      dispatcher.mark();
      this.#model.distract();
    } else if (!this.#run) {
      this.#run = { hasBegun: true };
      this.#enterAnd(dispatcher.take("start"), () => this.#act(1));
    }
  }

  cancel(): void {
    const { member } = this.dispatcher as Dispatcher;
    const asks = member.pendingAsks();
    if (asks.length > 0) member.cancel(this.#dice.pick(asks));
  }

  /** Esc, or a /compact. */
  stop(is: "stopped" | "interrupted"): void {
    if (this.#kind === "agent" && this.#run?.hasBegun) this.#end({ is });
  }

  get #dice() {
    return this.#setting.machine.dice;
  }

  #open(state: Pick<MemberState, "identity"> & Partial<MemberState>, pause?: Pause): void {
    const { machine, audit, config } = this.#setting;
    const member = new Member({
      ...state,
      network: machine.networkOf(this.process),
      clock: this.process,
      log: machine.log,
      presence: { session: this.#sessionId },
      readIds: [...this.#session.map(({ id }) => id), ...(state.readIds ?? [])],
    });
    const adapter: Adapter = {
      kind: this.#kind,
      readiness: () => (this.#run ? "busy" : this.#dice.chance(0.05) ? "blocked" : "idle"),
      capacity: () => 1_000_000,
      deliver: (batch) => this.#deliver(batch),
      abort: () => {
        audit.work.aborted(this.#model.subject?.task);
        this.#later(() => this.#end({ is: "interrupted" }));
      },
    };
    this.#run = undefined;
    this.dispatcher = new Dispatcher(member, adapter, config, pause);
    audit.follow(this.#life, member);
    this.#answerOwed(1);
  }

  #close(intent: "leave" | "return"): Promise<MemberState> {
    const dispatcher = this.dispatcher as Dispatcher;
    this.dispatcher = undefined;
    this.#model.end({ is: "interrupted" });
    dispatcher.close();
    return dispatcher.member.close(intent);
  }

  #deliver(batch: Batch): void {
    this.#run = { hasBegun: false };
    this.#enterAnd(batch, () => {
      if (this.#run?.hasBegun) return this.#act(0.3);
      this.#run = undefined;
      this.#answerOwed(0.5);
      this.dispatcher?.poke();
    });
  }

  /** Once a batch is handed over, it is entered or lost even if its run ends first. */
  #enterAnd(batch: Batch | undefined, then: () => unknown): void {
    const [dispatcher, run] = [this.dispatcher as Dispatcher, this.#run];
    const { mailbox } = this.#life;
    const step = (work: () => void) =>
      this.process.after(this.#dice.pick([0, 1, 5, 40]), () => this.dispatcher === dispatcher && work());
    if (!batch) return void this.#later(then);
    const enter = () => {
      if (this.#dice.chance(0.05)) {
        dispatcher.lost(batch);
        this.#model.excuse();
        return this.#later(then);
      }
      this.#read(batch, mailbox);
      dispatcher.entered(batch);
      step(() => {
        dispatcher.stored(batch);
        if (this.#run === run) this.#later(then);
      });
    };
    if (run?.hasBegun) enter();
    else step(enter);
  }

  #read(batch: Batch, mailbox: number): void {
    this.#setting.audit.read(this.#life, batch.messages, mailbox);
    this.#session.push(...batch.messages);
    if (this.#kind !== "agent")
      this.#owed.push(...batch.messages.filter((message) => message.type === "ask"));
    else if (this.#run?.hasBegun) this.#model.read(batch);
    else if (batch.wakes && this.#run) {
      this.#run.hasBegun = true;
      this.#model.begin(batch);
    }
  }

  /** One model call: tools and then a turn boundary, or the end of the run. */
  async #act(talkativeness: number): Promise<void> {
    const [dispatcher, run, dice] = [this.dispatcher as Dispatcher, this.#run, this.#dice];
    const { subject } = this.#model;
    if (!this.#setting.isCalm && dice.chance(talkativeness)) await this.#speak();
    else if (subject && dice.chance(0.3)) {
      dispatcher.send(subject.from, answerTo(subject.task), { replyTo: subject.ask });
    } else if (dice.chance(0.7)) return this.#end(this.#ending());
    if (this.dispatcher !== dispatcher || this.#run !== run) return;
    this.#later(() => this.#enterAnd(dispatcher.take("turn"), () => this.#act(0.2)));
  }

  #ending(): RunEnd {
    const unfit: RunEnd[] = [
      { is: "cut_off" },
      { is: "replied", text: "" },
      { is: "failed", reason: "An error" },
    ];
    return this.#dice.chance(0.15)
      ? this.#dice.pick(unfit)
      : { is: "replied", text: this.#model.finalText() };
  }

  #end(end: RunEnd): void {
    this.#run = undefined;
    this.#model.end(end);
    this.dispatcher?.runEnded(end);
  }

  /** Sends or asks as the tools do, which wait for a confirmation and no longer. */
  async #speak(): Promise<void> {
    const [dispatcher, run, dice] = [this.dispatcher as Dispatcher, this.#run, this.#dice];
    const { audit } = this.#setting;
    const address = () => this.#setting.addressFor(dispatcher.member.name);
    const timeoutSeconds = dice.pick([undefined, undefined, undefined, 0.05, 5]);
    const recipients = Array.from({ length: dice.pick([1, 1, 2, 3]) }, address);
    const isAsk = dice.chance(0.55);
    const each = dice.chance(0.25)
      ? Array.from({ length: 1 + dice.below(5) }, () => audit.newText())
      : undefined;
    let id = "";
    try {
      const pending = isAsk
        ? dispatcher.ask(recipients, audit.newText(), { timeoutSeconds, each })
        : dispatcher.send(address(), audit.newText(), { more: dice.chance(0.2) });
      id = pending.id;
      if (isAsk) this.#model.asked(id);
      else this.#model.distract();
      const confirmation = dispatcher.confirmation(pending);
      audit.confirming(pending, confirmation);
      if (!(await confirmation) && this.#run === run) this.#model.excuse();
    } catch (error) {
      audit.count(error.code);
      if (this.#run === run) this.#model.refused(id);
    }
  }

  /** A member without runs answers in its own time and order. */
  #answerOwed(share: number): void {
    const dispatcher = this.dispatcher as Dispatcher;
    for (const task of this.#owed) {
      const answer = () => {
        if (this.dispatcher !== dispatcher || !this.#owed.includes(task)) return;
        this.#owed = this.#owed.filter((other) => other !== task);
        const pending = dispatcher.send(task.from, answerTo(task.id), { replyTo: task.ask });
        pending.routes.catch(({ code }) => code === "store_failed" && this.#owed.push(task));
      };
      this.process.after(this.#dice.chance(share) ? 0 : this.#dice.pick([50, 1000]), answer);
    }
  }

  /** Its human has it try again what could not be sent. */
  catchUp(): void {
    if (this.dispatcher) this.#answerOwed(1);
  }

  /** Whatever was under way ends with its run. */
  #later(step: () => unknown): void {
    const [dispatcher, run] = [this.dispatcher, this.#run];
    const isCurrent = () => this.dispatcher === dispatcher && this.#run === run;
    this.process.after(this.#dice.pick([0, 1, 5, 40]), () => isCurrent() && step());
  }
}
