import type { Register } from "../protocol/frames.ts";
import type { Database } from "./database.ts";

export interface Mailbox {
  readonly id: number;
  name: string;
  cwd: string;
  kind: Register["kind"];
  /** Set if it stands for a terminal on another machine; `name` is then `machine/name`. */
  machine: string | null;
  terminal: string | null;
  lock: string | null;
  directory: string | null;
  project: string | null;
  /** The name that its holder asked for, if that was taken. */
  wanted: string | null;
  seen: number;
}

const COLUMNS = "(name, cwd, kind, machine, terminal, lock, directory, project, wanted, seen)";
const VALUES = "(?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";

export class MailboxTable {
  private readonly db: Database;

  constructor(db: Database) {
    this.db = db;
  }

  create(box: Omit<Mailbox, "id">): Mailbox {
    const { lastInsertRowid } = this.db.run(
      `INSERT INTO mailboxes ${COLUMNS} VALUES ${VALUES}`,
      ...columns(box),
    );
    return { ...box, id: lastInsertRowid };
  }

  save(box: Mailbox): void {
    this.db.run(`UPDATE mailboxes SET ${COLUMNS} = ${VALUES} WHERE id = ?`, ...columns(box), box.id);
  }

  delete(id: number): void {
    this.db.run("DELETE FROM mailboxes WHERE id = ?", id);
  }

  touch(ids: number[], now: number): void {
    this.db.run(
      "UPDATE mailboxes SET seen = ? WHERE id IN (SELECT value FROM json_each(?))",
      now,
      JSON.stringify(ids),
    );
  }

  get(id: number): Mailbox | undefined {
    return this.db.one("SELECT * FROM mailboxes WHERE id = ?", id);
  }

  heldBy(terminal: string): Mailbox | undefined {
    return this.db.one("SELECT * FROM mailboxes WHERE terminal = +?", terminal);
  }

  /** Those that are held first, then the most recently seen. */
  named(name: string): Mailbox[] {
    return this.db.all(
      "SELECT * FROM mailboxes WHERE name = +? ORDER BY terminal IS NULL, seen DESC, id DESC",
      name,
    );
  }

  /** Those of a project that got a variant of this name. */
  wanting(name: string, project: string): Mailbox[] {
    return this.db.all(
      "SELECT * FROM mailboxes WHERE wanted = ? AND project = ? AND kind <> 'guest'",
      name,
      project,
    );
  }

  /** Those that have this name on their own machines. */
  namedElsewhere(name: string): Mailbox[] {
    return this.db.all("SELECT * FROM mailboxes WHERE name = machine || '/' || ? ORDER BY name", name);
  }

  /** Those whose terminals were there when the last hub ended, or that hold a task. */
  expected(): Mailbox[] {
    return this.db.all(
      `SELECT * FROM mailboxes
       WHERE terminal IS NOT NULL OR id IN (SELECT holder FROM tasks WHERE ended IS NULL)`,
    );
  }

  /** Those that can have no owner any more, unless it is connected or about to be. */
  abandoned(seenBefore: number): Mailbox[] {
    return this.db.all(
      `SELECT * FROM mailboxes
       WHERE (kind <> 'chosen' AND machine IS NULL) OR (seen < ? AND id NOT IN (SELECT box FROM queue)
         AND (machine IS NOT NULL OR id NOT IN (SELECT asker FROM tasks WHERE ended IS NULL)))`,
      seenBefore,
    );
  }
}

function columns(box: Omit<Mailbox, "id">): (string | number | null)[] {
  const { name, cwd, kind, machine, terminal, lock, directory, project, wanted, seen } = box;
  return [name, cwd, kind, machine, terminal, lock, directory, project, wanted, seen];
}
