import type { LinkError } from "../../src/link/base/errors.ts";
import { groupOf } from "../../src/link/base/names.ts";
import type { Member, Pending } from "../../src/link/client/member.ts";
import type { HubFrame, Request } from "../../src/link/protocol/frames.ts";
import { type Answer, type AnyMessage, isResult, type Message } from "../../src/link/protocol/messages.ts";
import type { Route } from "../../src/link/protocol/values.ts";
import type { Database } from "../../src/link/store/database.ts";
import { WorkAudit } from "./work-audit.ts";

/** Each task has one right answer, and no two share it. */
export const answerTo = (task: string) => `the answer to ${task}`;

export type Session = Message[];

/** One process's time on the link, through any number of reloads. */
export interface Life {
  readonly session: Session;
  ended: boolean;
  /** It has neither ended nor begun a new session. */
  isUnbroken: boolean;
  name?: string;
  /** The rename that it has not yet heard the end of. */
  renaming?: string;
  /** Changes with its name: a new name may bring older mail. */
  mailbox: number;
}

interface Sent {
  readonly by: Life;
  readonly request: Request;
  readonly serial: number;
  routes?: Route[];
  refused?: boolean;
  /** Its sender stopped waiting, and so must hear of a refusal by mail. */
  unconfirmed?: boolean;
}

/** Watches what all parties say and read, and holds it against the promise. */
export class Audit {
  readonly violations: string[] = [];
  /** What happened, by kind: a run that exercised nothing would prove nothing. */
  readonly tally = new Map<string, number>();
  readonly work = new WorkAudit((what) => this.violation(what));
  readonly #lives: Life[] = [];
  readonly #sent = new Map<string, Sent>();
  readonly #readers = new Map<string, Life>();
  readonly #lastRead = new Map<string, number>();
  readonly #restarts: string[][] = [];
  #serial = 0;
  /** A terminal that changes its group takes its waiting mail along. */
  groupsAreFixed = true;

  violation(what: string): void {
    this.violations.push(what);
  }

  count(what: string): void {
    this.tally.set(what, (this.tally.get(what) ?? 0) + 1);
  }

  newText(): string {
    return `text ${this.#serial++}`;
  }

  born(session: Session): Life {
    const life = { session, ended: false, isUnbroken: true, mailbox: this.#serial++ };
    this.#lives.push(life);
    return life;
  }

  follow(life: Life, member: Member): void {
    member.on("sending", ({ id, request, routes }) => {
      const sent: Sent = { by: life, request, serial: this.#serial++ };
      this.#sent.set(id, sent);
      this.work.sent(request);
      if (request.type === "rename") life.renaming = id;
      routes.then(
        () => {
          if (life.renaming === id) life.renaming = undefined;
        },
        (error: LinkError) => {
          sent.refused ||= error.code !== "disconnected";
        },
      );
    });
    member.client.on("welcome", () => this.#named(life, member.name));
    member.client.on("roster", () => {
      const stranger = [...member.client.roster.keys()].find((name) => this.#crosses(name, member.name));
      if (stranger) this.violation(`${member.name} saw ${stranger} across groups`);
    });
  }

  confirming({ id }: Pending, confirmation: Promise<Route[] | undefined>): void {
    const sent = this.#sent.get(id) as Sent;
    confirmation.then(
      (routes) => {
        sent.unconfirmed = !routes;
      },
      () => {},
    );
  }

  said(frame: HubFrame): void {
    const sent = "id" in frame && frame.id ? this.#sent.get(frame.id) : undefined;
    if (sent && frame.type === "accepted") sent.routes ??= frame.routes;
    if (sent && frame.type === "error") sent.refused = true;
  }

  read(life: Life, batch: readonly Message[], mailbox: number): void {
    this.work.checkOrder(
      batch.filter((each): each is Answer => each.type === "answer" && !!each.pooled && !each.late),
    );
    for (const message of batch) {
      const { id, type, from, to } = message;
      this.count(type === "answer" ? (message.late ? "late" : message.outcome) : type);
      // A session that takes over the mailbox of a dead one gets what that one had not acknowledged.
      const earlier = this.#readers.get(id);
      if (earlier?.ended === false || life.session.some((other) => other.id === id)) {
        this.violation(`${id} was delivered twice`);
      }
      this.#readers.set(id, life);
      if (type === "answer" && isResult(message.outcome)) {
        const tasks = message.pooled ? this.work.attemptsAt(message) : [message.part];
        if (!tasks.map(answerTo).includes(message.text))
          this.violation(`${message.part} got the wrong answer: ${message.text}`);
      }
      if (type === "ask" && message.item !== undefined) {
        this.count(message.text.includes("second attempt") ? "second attempt" : "item");
        this.work.attempted(message);
        continue;
      }
      if (type !== "chat" && type !== "ask") continue;
      const { by, request, serial } = this.#sent.get(type === "ask" ? message.ask : id) as Sent;
      const isMeant = (address: string) => [address, `${address}@x`].includes(to);
      const isIntact =
        "text" in request && request.text === message.text && [request.to].flat().some(isMeant);
      if (!isIntact) this.violation(`${id} is not what was sent`);
      if (groupOf(from) !== groupOf(to) || this.#crosses(to, life.name as string)) {
        this.violation(`${id} crossed a group`);
      }
      const pair = `${type} from ${this.#lives.indexOf(by)} as ${from} to ${mailbox}`;
      if (serial < (this.#lastRead.get(pair) ?? 0)) this.violation(`${id} was delivered out of order`);
      this.#lastRead.set(pair, serial);
    }
  }

  /** Nothing but the outcomes of these asks has started a run, after the runs that made them were stopped. */
  wokenBy(asks: string[]): void {
    // A run that outlives its task asks on the conversation's behalf.
    const parents = asks.map((ask) => Reflect.get(this.#sent.get(ask)?.request ?? {}, "parent"));
    if (parents.length > 0 && parents.every(Boolean)) this.#restarts.push(parents);
  }

  /** Call it once nothing is left waiting anywhere. */
  close(db: Database): void {
    const rows = db.all<{ frame: string; fate: string | null }>("SELECT frame, fate FROM messages");
    const stored = rows.map(({ frame }): AnyMessage => JSON.parse(frame));
    const expired = new Set(stored.filter((_, index) => rows[index]?.fate === "expired").map(({ id }) => id));
    this.#checkTasks(db);
    this.work.close(db);
    const lost: Sent[] = [];
    for (const [id, sent] of this.#sent) {
      const { request, routes, refused, by } = sent;
      if (!routes && !refused && !by.ended) this.violation(`${id} was never ruled on`);
      if (refused) this.#checkRefused(sent, stored);
      else if (routes && request.type === "ask") this.#checkAsk(sent, stored);
      else if (routes && request.type === "chat" && !this.#readers.has(id)) {
        if (expired.has(id)) lost.push(sent);
        else this.violation(`${id} was accepted and lost`);
      }
    }
    const unread = stored.filter(({ id }) => expired.has(id));
    for (const [life, sent] of Map.groupBy(lost, ({ by }) => by)) this.#checkTold(life, sent, unread);
  }

  #checkTasks(db: Database): void {
    // A stop may have come too late, as after a timeout.
    const failed = (task: string) =>
      db.value("SELECT 1 FROM tasks WHERE id = ? AND outcome = 'failed'", task) > 0;
    for (const tasks of this.#restarts)
      if (tasks.every(failed)) this.violation(`the stop of ${tasks} did not stick`);

    // A session that died may have read, unacknowledged, what was then offered to the next.
    for (const { id } of db.all<{ id: string }>(
      "SELECT id FROM messages WHERE type = 'ask' AND fate = 'withdrawn'",
    )) {
      if (this.#readers.get(id)?.isUnbroken) this.violation(`${id} was withdrawn and ran`);
    }
    const orphans = db.all<{ id: string }>(
      `SELECT child.id FROM tasks child JOIN tasks parent ON parent.id = child.parent
       WHERE parent.outcome IN ('failed', 'cancelled') AND child.ended > parent.ended`,
    );
    for (const { id } of orphans) this.violation(`${id} outlived the stop of its parent`);
  }

  #named(life: Life, name: string): void {
    if (life.name !== name) life.mailbox = this.#serial++;
    if (!life.renaming && life.name && life.name !== name) this.violation(`${life.name} became ${name}`);
    life.name = name;
    const holders = this.#lives.filter((other) => other.name === name && !other.ended && !other.renaming);
    if (holders.length > 1) this.violation(`${name} is held twice`);
  }

  #crosses(a: string, b: string): boolean {
    return this.groupsAreFixed && groupOf(a) !== groupOf(b);
  }

  #checkRefused({ request, by, unconfirmed }: Sent, stored: AnyMessage[]): void {
    this.count("refused");
    const { id } = request;
    if (stored.some((mail) => mail.id === id || mail.id === `${id}.0`)) {
      this.violation(`${id} was refused and stored`);
    }
    if (!unconfirmed || by.ended || !("to" in request)) return;
    const report = `Your unconfirmed message to "${[request.to].flat().join(", ")}"`;
    if (!by.session.some(({ text }) => text.startsWith(report)))
      this.violation(`${id} was refused unreported`);
  }

  #checkAsk({ request, routes = [], by }: Sent, stored: AnyMessage[]): void {
    for (const part of (("each" in request && request.each) || routes).map(
      (_, index) => `${request.id}.${index}`,
    )) {
      const ends = stored.filter(
        (mail): mail is Answer => mail.type === "answer" && mail.part === part && !mail.late,
      );
      // Nobody needs to hear the end of an ask whose asker can never return.
      if (ends.length > 1 || (ends.length === 0 && !by.ended))
        this.violation(`${part} ended ${ends.length} times`);
      for (const { id } of ends) {
        if (!this.#readers.has(id) && !by.ended) this.violation(`the end of ${part} was lost`);
      }
    }
  }

  /** A notice is mail too, and expires if its reader takes none for a day. */
  #checkTold(life: Life, lost: Sent[], expiredMail: AnyMessage[]): void {
    if (life.ended) return;
    const notices = [...life.session, ...expiredMail].filter(({ type }) => type === "notice");
    for (const [to, sent] of Map.groupBy(lost, ({ routes }) => routes?.[0]?.to)) {
      const about = notices.filter(({ from }) => from === to);
      const told = about.reduce((sum, { text }) => sum + (Number.parseInt(text, 10) || 0), 0);
      if (told < sent.length)
        this.violation(`${life.name} heard of ${told} of ${sent.length} expiries at ${to}`);
    }
  }
}
