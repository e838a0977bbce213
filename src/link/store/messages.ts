import type { ErrorCode } from "../base/errors.ts";
import { LIMITS } from "../base/limits.ts";
import type { AnyMessage } from "../protocol/messages.ts";
import type { DeliveryState } from "../protocol/values.ts";
import type { Database } from "./database.ts";

interface Refusal {
  type: "error";
  code: ErrorCode;
  message: string;
}

/** A message's place in a queue. */
export interface Queued {
  seq: number;
  id: string;
  box: number;
  bytes: number;
  type: AnyMessage["type"];
  sender: number | null;
  /** The task of its reader that it belongs to. */
  task: string | null;
}

export interface Load {
  count: number;
  bytes: number;
}

/** A message's state, for a query that joins `messages m` with `queue q`. */
export const STATE = "CASE WHEN q.seq IS NULL THEN coalesce(m.fate, 'delivered') ELSE 'queued' END";

const FIND = `SELECT m.frame, ${STATE} AS state FROM messages m LEFT JOIN queue q USING (seq) WHERE m.id = +?`;
const QUEUED =
  "SELECT q.seq, m.id, q.box, q.bytes, m.type, m.sender, q.task FROM queue q JOIN messages m USING (seq)";
/** How much one round forgets, unless more than that has been added. */
const PRUNE_ROWS = 5000;
const PRUNE_BYTES = 2 ** 20;
const RECENT_ROWS = 50_000;

/** Every message, and the queues of those that still wait. Delivery never rewrites a message's row. */
export class MessageTable {
  private readonly db: Database;
  private addedBytes = 0;

  constructor(db: Database) {
    this.db = db;
  }

  add(message: AnyMessage, frame: string, sender: number | null): number {
    this.addedBytes += frame.length;
    return this.db.run(
      "INSERT INTO messages (id, type, at, sender, from_name, to_name, frame) VALUES (?, ?, ?, ?, ?, ?, ?)",
      message.id,
      message.type,
      message.at,
      sender,
      message.from,
      message.to,
      frame,
    ).lastInsertRowid;
  }

  addRefusal(id: string, at: number, refusal: Refusal): void {
    const frame = JSON.stringify(refusal);
    this.db.run("INSERT INTO messages (id, type, at, frame) VALUES (?, 'error', ?, ?)", id, at, frame);
  }

  find(id: string): { frame: AnyMessage | Refusal; state: DeliveryState | "queued" } | undefined {
    const row = this.db.one<{ frame: string; state: DeliveryState | "queued" }>(FIND, id);
    return row && { frame: JSON.parse(row.frame), state: row.state };
  }

  /** Undefined once the message has left the history. */
  textOf(id: string): string | undefined {
    const { frame } = this.find(id) ?? {};
    return frame && "text" in frame ? frame.text : undefined;
  }

  /** Only among the latest messages, as no index serves this rare question. */
  hasWritten(sender: number, to: string): boolean {
    const query = "SELECT 1 FROM messages WHERE seq > ? AND sender = ? AND to_name = ? ORDER BY seq DESC";
    return this.db.one(query, this.lastSeq() - RECENT_ROWS, sender, to) !== undefined;
  }

  lastSeq(): number {
    return this.db.value("SELECT max(seq) FROM messages");
  }

  get(seq: number): AnyMessage {
    const row = this.db.one<{ frame: string }>("SELECT frame FROM messages WHERE seq = ?", seq);
    return JSON.parse(row?.frame ?? "");
  }

  enqueue({ seq, box, bytes, task }: Pick<Queued, "seq" | "box" | "bytes" | "task">, expires: number): void {
    this.db.run("INSERT INTO queue VALUES (?, ?, ?, ?, ?)", seq, box, bytes, expires, task);
  }

  delete(seq: number): void {
    this.db.run("DELETE FROM messages WHERE seq = ?", seq);
  }

  dequeue(entries: readonly Queued[], fate: DeliveryState): void {
    if (entries.length === 0) return;
    const among = "seq IN (SELECT value FROM json_each(?))";
    const seqs = JSON.stringify(entries.map(({ seq }) => seq));
    this.db.run(`DELETE FROM queue WHERE ${among}`, seqs);
    if (fate !== "delivered") this.db.run(`UPDATE messages SET fate = ? WHERE ${among}`, fate, seqs);
  }

  requeue(seq: number, box: number): void {
    this.db.run("UPDATE queue SET box = ? WHERE seq = ?", box, seq);
  }

  /** The mail that `from` has waiting, and the mail that it sent, become those of `to`. */
  transfer(from: number, to: number): void {
    this.db.run("UPDATE queue SET box = ? WHERE box = ?", to, from);
    this.db.run(
      "UPDATE messages SET sender = ? WHERE sender = ? AND seq IN (SELECT seq FROM queue)",
      to,
      from,
    );
  }

  load(box: number): Load {
    const load = "SELECT count(*) AS count, total(bytes) AS bytes FROM queue WHERE box = ?";
    return this.db.one<Load>(load, box) as Load;
  }

  /** What waits for one recipient in queues that many share. */
  loadFor(to: string, boxes: readonly number[]): Load {
    const load = `SELECT count(*) AS count, total(bytes) AS bytes FROM queue CROSS JOIN messages USING (seq)
       WHERE box IN (SELECT value FROM json_each(?)) AND to_name = ?`;
    return this.db.one<Load>(load, JSON.stringify(boxes), to) as Load;
  }

  hasTalkFor(to: string, boxes: readonly [number, number]): boolean {
    const sql = `SELECT 1 FROM queue CROSS JOIN messages USING (seq)
       WHERE box IN (+?, +?) AND to_name = +? AND type IN ('chat', 'ask')`;
    return this.db.value(sql, ...boxes, to) > 0;
  }

  /** The next waiting messages, without their frames, which may be large. */
  page(box: number, after: number, limit: number): { seq: number; bytes: number }[] {
    return this.db.all(
      "SELECT seq, bytes FROM queue WHERE box = ? AND seq > ? ORDER BY seq LIMIT ?",
      box,
      after,
      limit,
    );
  }

  frames(box: number, after: number, upTo: number): string[] {
    const rows = this.db.all<{ frame: string }>(
      `SELECT frame FROM queue q JOIN messages USING (seq)
       WHERE box = ? AND q.seq > ? AND q.seq <= ? ORDER BY q.seq`,
      box,
      after,
      upTo,
    );
    return rows.map(({ frame }) => frame);
  }

  queued(ids: readonly string[]): Queued[] {
    const among = "m.id IN (SELECT value FROM json_each(?))";
    return this.db.all<Queued>(`${QUEUED} WHERE ${among}`, JSON.stringify(ids)).sort((a, b) => a.seq - b.seq);
  }

  reminders(task: string): Queued[] {
    return this.db.all(`${QUEUED} WHERE q.task = ? AND m.type = 'reminder'`, task);
  }

  expiring(box: number, by: number): Queued[] {
    return this.db.all(`${QUEUED} WHERE q.box = ? AND q.expires <= ? ORDER BY q.seq`, box, by);
  }

  boxesExpiring(by: number): number[] {
    const rows = this.db.all<{ box: number }>(
      "SELECT DISTINCT box FROM queue NOT INDEXED WHERE expires <= ?",
      by,
    );
    return rows.map(({ box }) => box);
  }

  /** Whether enough has been added since the last pruning to take the history past its size. */
  get hasGrown(): boolean {
    return this.addedBytes > PRUNE_BYTES / 4;
  }

  /** Forgets a little of the history that is too old or too much. True if there may be more to forget. */
  prune(before: number): boolean {
    const added = this.addedBytes;
    this.addedBytes = 0;
    const over = this.usedBytes() - LIMITS.historyBytes;
    let excess =
      over > 0
        ? Math.min(over - this.db.value("SELECT total(bytes) FROM queue"), Math.max(PRUNE_BYTES, 2 * added))
        : 0;
    let last: number | undefined;
    const history = "FROM messages WHERE seq NOT IN (SELECT seq FROM queue)";
    const sql = `SELECT seq, at, octet_length(frame) AS bytes ${history} ORDER BY seq LIMIT ${PRUNE_ROWS}`;
    for (const { seq, at, bytes } of this.db.iterate<{ seq: number; at: number; bytes: number }>(sql)) {
      if (at >= before && excess <= 0) break;
      excess -= bytes;
      last = seq;
    }
    return last !== undefined && this.db.run(`DELETE ${history} AND seq <= ?`, last).changes > 0;
  }

  private usedBytes(): number {
    const pages = this.db.value("PRAGMA page_count") - this.db.value("PRAGMA freelist_count");
    return pages * this.db.value("PRAGMA page_size");
  }
}
