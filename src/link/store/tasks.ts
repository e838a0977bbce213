import type { Ask } from "../protocol/messages.ts";
import type { JsonSchema, Outcome, Usage } from "../protocol/values.ts";
import type { Database } from "./database.ts";

export type TaskState = "queued" | "running" | "waiting" | "ended";

/** The holders of the tasks that no member holds. No mailbox or queue has these numbers. */
export const HELD_BY = { pool: -10, user: -11 } as const;

/** What the asker demands of how a task is done. */
interface Terms {
  fresh?: boolean;
  schema?: JsonSchema;
  pooled?: boolean;
}

/** What is known of a task when it is made. The columns are explained in migrations.ts. */
export interface NewTask {
  readonly id: string;
  readonly seq: number;
  readonly ask: string;
  readonly type: Ask["type"];
  readonly asker: number;
  readonly askerName: string;
  readonly holder: number;
  readonly holderName: string;
  readonly parent: string | null;
  readonly hops: number;
  readonly opening: string;
  readonly blocks: readonly string[];
  readonly terms: Terms;
  readonly pool: string | null;
  readonly at: number | null;
  deadline: number | null;
  session?: string | null;
  told?: boolean;
}

/** One recipient's share of an ask. */
export interface Task extends Required<NewTask> {
  state: TaskState;
  run: string | null;
  marked: boolean;
  reminders: number;
  outcome: Outcome | null;
  ended: number | null;
  answer: string | null;
  started: number | null;
  tokens: number | null;
  cost: number | null;
}

type Row = Omit<Task, "blocks" | "terms" | "marked" | "told"> &
  Record<"blocks" | "terms", string | null> &
  Record<"marked" | "told" | "rowid", number>;

const TASKS = `SELECT rowid, id, seq, ask, type, asker, asker_name AS askerName, holder, holder_name AS holderName,
  parent, hops, opening, blocks, deadline, state, session, run, marked, reminders, outcome, ended, answer,
  terms, pool, at, started, tokens, cost, told FROM tasks`;

export class TaskTable {
  private readonly db: Database;

  constructor(db: Database) {
    this.db = db;
  }

  add({ blocks, terms, told = false, session = null, ...task }: NewTask): void {
    this.db.run(
      `INSERT INTO tasks (id, seq, ask, type, asker, asker_name, holder, holder_name, parent, hops, opening,
         deadline, blocks, terms, pool, at, told, session, state)
       VALUES (:id, :seq, :ask, :type, :asker, :askerName, :holder, :holderName, :parent, :hops, :opening,
         :deadline, nullif(:blocks, '[]'), nullif(:terms, '{}'), :pool, :at, :told, :session, 'queued')`,
      { ...task, session, blocks: JSON.stringify(blocks), terms: JSON.stringify(terms), told: Number(told) },
    );
  }

  save(task: Task): void {
    const { id, state, session, run, reminders, outcome, ended, answer, deadline, started, tokens, cost } =
      task;
    const flags = { marked: Number(task.marked), told: Number(task.told) };
    this.db.run(
      `UPDATE tasks SET state = :state, session = :session, run = :run, marked = :marked, reminders = :reminders,
         outcome = :outcome, ended = :ended, answer = :answer, deadline = :deadline, started = :started,
         tokens = :tokens, cost = :cost, told = :told WHERE id = :id`,
      {
        id,
        state,
        session,
        run,
        reminders,
        outcome,
        ended,
        answer,
        deadline,
        started,
        tokens,
        cost,
        ...flags,
      },
    );
  }

  resetReminders(id: string): void {
    this.db.run("UPDATE tasks SET reminders = 0 WHERE id = +?", id);
  }

  /** The asks that `from` made become those of `to`, and so do the tasks that are queued for it. */
  transfer(from: number, to: number): void {
    this.db.run("UPDATE tasks SET holder = ? WHERE ended IS NULL AND holder = +?", to, from);
    this.db.run("UPDATE tasks SET asker = ? WHERE asker = +?", to, from);
  }

  /** A task stays for as long as its ask is open, or its outcome unread. */
  prune(before: number): void {
    this.db.run(
      `DELETE FROM tasks WHERE ended < ?
       AND NOT EXISTS (SELECT 1 FROM tasks other WHERE other.ask = tasks.ask AND other.ended IS NULL)
       AND NOT EXISTS (SELECT 1 FROM messages m JOIN queue USING (seq) WHERE m.id = answer)`,
      before,
    );
  }

  get(id: string): Task | undefined {
    return this.where("id = +?", id)[0];
  }

  of(ask: string): Task[] {
    return this.where("ask = +?", ask);
  }

  askerOf(ask: string): number {
    return this.db.value("SELECT asker FROM tasks WHERE ask = +? LIMIT 1", ask);
  }

  /** The newest of the tasks that a mailbox is running. */
  runningAt(box: number): Task | undefined {
    return this.where(
      "rowid = (SELECT max(rowid) FROM tasks WHERE state = 'running' AND holder = +?)",
      box,
    )[0];
  }

  /** The open questions of a mailbox for its human. */
  questionsOf(box: number): Task[] {
    return this.where("ended IS NULL AND asker = +? AND holder = +?", box, HELD_BY.user);
  }

  openHeldBy(box: number): Task[] {
    return this.where("ended IS NULL AND holder = +?", box);
  }

  openAskedBy(box: number): Task[] {
    return this.where("ended IS NULL AND asker = +?", box);
  }

  openChildren(parent: string): Task[] {
    return this.where("ended IS NULL AND parent = +?", parent);
  }

  /** Those for which some member's tool waits. */
  openBlocking(): Task[] {
    return this.where("ended IS NULL AND blocks IS NOT NULL");
  }

  /** Those that are held on other machines. */
  openRemote(): Task[] {
    return this.where("ended IS NULL AND holder IN (SELECT id FROM mailboxes WHERE machine IS NOT NULL)");
  }

  overdue(now: number): Task[] {
    return this.where("ended IS NULL AND deadline <= ?", now);
  }

  nextDeadline(): number | undefined {
    return this.db.value("SELECT min(deadline) FROM tasks WHERE ended IS NULL") || undefined;
  }

  isOpen(ask: string): boolean {
    return this.db.value("SELECT 1 FROM tasks WHERE ask = +? AND ended IS NULL", ask) > 0;
  }

  countOpen(ask: string): number {
    return this.db.value("SELECT count(*) FROM tasks WHERE ask = +? AND ended IS NULL", ask);
  }

  /** A task that waits for its children keeps nobody busy. */
  isBusy(box: number): boolean {
    return (
      this.db.value("SELECT 1 FROM tasks WHERE ended IS NULL AND holder = +? AND state <> 'waiting'", box) > 0
    );
  }

  holdsAttempt(box: number, pool: string): boolean {
    return (
      this.db.value("SELECT 1 FROM tasks WHERE ended IS NULL AND holder = +? AND pool = +?", box, pool) > 0
    );
  }

  /** Of a task and its descendants. */
  usageUnder(task: string): Usage {
    const sql = `WITH RECURSIVE tree (id) AS (SELECT ? UNION SELECT t.id FROM tree JOIN tasks t ON t.parent = tree.id)
      SELECT total(tokens) AS tokens, total(cost) AS cost FROM tree CROSS JOIN tasks USING (id)`;
    return this.db.one<Usage>(sql, task) as Usage;
  }

  owes(holder: number, asker: number): boolean {
    const sql = "SELECT 1 FROM tasks WHERE ended IS NULL AND holder = +? AND asker = +?";
    return this.db.value(sql, holder, asker) > 0;
  }

  /** Whether a child is open, or something for the task waits unread. */
  isExpecting(task: string): boolean {
    const sql = `SELECT 1 FROM tasks WHERE ended IS NULL AND parent = :task
      UNION ALL SELECT 1 FROM queue WHERE task = :task`;
    return this.db.value(sql, { task }) > 0;
  }

  /** The asks that a mailbox has made and whose outcomes it has yet to acknowledge, oldest first. */
  unsettledAsks(box: number): { ask: string; seq: number }[] {
    return this.db.all(
      `SELECT ask, min(seq) AS seq FROM (
         SELECT ask, type, seq FROM tasks WHERE ended IS NULL AND asker = :box AND pool IS NULL
         UNION ALL
         SELECT t.ask, t.type, t.seq FROM queue q JOIN messages m USING (seq)
         JOIN tasks t ON t.id = m.frame ->> 'part' AND t.answer = m.id
         WHERE q.box = :box AND m.type = 'answer'
       ) WHERE type = 'ask' GROUP BY ask ORDER BY seq`,
      { box },
    );
  }

  /**
   * The names on the other side of the open tasks in which `box` is the `side`. It skips through the index
   * from one mailbox to the next, so the cost does not grow with the number of tasks.
   */
  counterparts(box: number, side: "asker" | "holder"): string[] {
    const other = side === "asker" ? "holder" : "asker";
    const first = `SELECT min(${other}) FROM tasks WHERE ended IS NULL AND ${side} = +:box`;
    const rows = this.db.all<{ name: string }>(
      `WITH RECURSIVE others (id) AS (
         ${first} UNION ALL SELECT (${first} AND ${other} > others.id) FROM others WHERE id IS NOT NULL
       ) SELECT DISTINCT name FROM others CROSS JOIN mailboxes USING (id)`,
      { box },
    );
    return rows.map(({ name }) => name);
  }

  /** Oldest first. Sorting in SQL would tempt the planner away from the index that the condition needs. */
  private where(condition: string, ...values: (string | number)[]): Task[] {
    return this.db
      .all<Row>(`${TASKS} WHERE ${condition}`, ...values)
      .sort((a, b) => a.rowid - b.rowid)
      .map((row) => ({
        ...row,
        blocks: JSON.parse(row.blocks ?? "[]"),
        terms: JSON.parse(row.terms ?? "{}"),
        marked: row.marked === 1,
        told: row.told === 1,
      }));
  }
}
