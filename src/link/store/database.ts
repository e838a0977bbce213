import { accessSync, constants, existsSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { DatabaseSync, SQLInputValue, StatementSync } from "node:sqlite";
import { pathToFileURL } from "node:url";
import type { Config } from "../base/config.ts";
import { LinkError } from "../base/errors.ts";
import { LIMITS } from "../base/limits.ts";
import { MIGRATIONS } from "./migrations.ts";
import { isBusy, loadSqlite, storeFailure } from "./sqlite.ts";

/** 32 MiB a time, which a host's user does not notice. */
const SHRINK_PAGES = 4096;

type Parameter = SQLInputValue | Record<string, SQLInputValue>;

export function storePath({ dir, port }: Config): string {
  return join(dir, `hub-${port}.db`);
}

/**
 * SQLite with its statements cached by their text, so that each query can stand where it is used. Frequent
 * queries write `+?`: a bare parameter on an index has SQLite plan anew for each value, at six times the cost.
 */
export class Database {
  private readonly sqlite: DatabaseSync;
  private readonly statements = new Map<string, StatementSync>();
  readonly path: string;

  private readonly file: bigint | undefined;

  /** A writer never waits for a lock, since that would block its whole process. `path` may be `:memory:`. */
  constructor(path: string, access: "read" | "write") {
    this.path = path;
    let sqlite: DatabaseSync | undefined;
    try {
      if (access === "write" && path !== ":memory:") createPrivately(path);
      this.file = inodeOf(path);
      const options = access === "read" ? { readOnly: true, timeout: 1000 } : { timeout: 0 };
      sqlite = new (loadSqlite().DatabaseSync)(access === "read" ? forReading(path) : path, options);
      this.sqlite = sqlite;
      if (this.format() > MIGRATIONS.length) throw tooNew(path);
      if (access === "write") this.upgrade();
    } catch (error) {
      sqlite?.close();
      throw this.failure(error);
    }
  }

  /** Whether its path still leads to the file that was opened. */
  isInPlace(): boolean {
    return inodeOf(this.path) === this.file;
  }

  /** Takes the write lock, unless another connection has it. */
  begin(): boolean {
    try {
      this.run("BEGIN IMMEDIATE");
      return true;
    } catch (error) {
      if (isBusy(error)) return false;
      throw error;
    }
  }

  /** Gives free pages, and a journal that a reader has kept from being reused, back to the disk. */
  shrink(): void {
    try {
      this.sqlite.exec(`PRAGMA incremental_vacuum(${SHRINK_PAGES}); PRAGMA wal_checkpoint(TRUNCATE)`);
    } catch (error) {
      if (!isBusy(error)) throw error;
    }
  }

  /** 0 for a store that no hub has set up yet. */
  format(): number {
    return this.value("PRAGMA user_version");
  }

  run(sql: string, ...values: Parameter[]): { changes: number; lastInsertRowid: number } {
    return this.statement(sql).run(...(values as SQLInputValue[])) as {
      changes: number;
      lastInsertRowid: number;
    };
  }

  one<Row>(sql: string, ...values: Parameter[]): Row | undefined {
    return this.statement(sql).get(...(values as SQLInputValue[])) as Row | undefined;
  }

  all<Row>(sql: string, ...values: Parameter[]): Row[] {
    return this.statement(sql).all(...(values as SQLInputValue[])) as Row[];
  }

  iterate<Row>(sql: string): Iterable<Row> {
    return this.statement(sql).iterate() as Iterable<Row>;
  }

  /** The single number that a query yields. */
  value(sql: string, ...values: Parameter[]): number {
    return Object.values(this.one<Record<string, number>>(sql, ...values) ?? {})[0] ?? 0;
  }

  /** Rolls back whatever was not committed. */
  close(): void {
    this.sqlite.close();
  }

  failure(error: unknown): LinkError {
    return storeFailure(this.path, error);
  }

  private upgrade(): void {
    const { sqlite } = this;
    const format = this.format();
    if (format === 0) sqlite.exec("PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL");
    // With WAL, NORMAL survives the death of any process and cannot be corrupted by a power cut.
    sqlite.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL");
    sqlite.exec(`PRAGMA journal_size_limit = ${LIMITS.journalBytes}`);
    if (format === MIGRATIONS.length) return;
    if (format > 0) this.lockOutOthers();
    else sqlite.exec("BEGIN IMMEDIATE");
    // Another contender may have been here meanwhile.
    sqlite.exec(
      `${MIGRATIONS.slice(this.format()).join("\n")} PRAGMA user_version = ${MIGRATIONS.length}; COMMIT`,
    );
    if (format === 1) this.allowShrinking();
    // SQLite gives up an exclusive lock only at the next access after the mode is changed back.
    sqlite.exec("PRAGMA locking_mode = NORMAL; SELECT 1 FROM mailboxes LIMIT 1");
  }

  /** The hub of an older pi-link would not notice a migration, and would go on writing in its own format. */
  private lockOutOthers(): void {
    try {
      this.sqlite.exec("PRAGMA locking_mode = EXCLUSIVE; BEGIN IMMEDIATE");
    } catch (error) {
      if (!isBusy(error)) throw error;
      throw new LinkError(
        "store_locked",
        `The link store ${this.path} needs an upgrade, and another process has it open. ` +
          "Close the terminals that run an older pi-link, and any `pi-link log -f`.",
      );
    }
  }

  private allowShrinking(): void {
    try {
      this.sqlite.exec("PRAGMA auto_vacuum = INCREMENTAL; VACUUM");
    } catch {
      // This needs room for a copy. Without it, the file only reuses its free pages.
    }
  }

  private statement(sql: string): StatementSync {
    let statement = this.statements.get(sql);
    if (!statement) {
      statement = this.sqlite.prepare(sql);
      this.statements.set(sql, statement);
    }
    return statement;
  }
}

/** SQLite would make it readable by all. Opening one that exists would cost this process its locks on it. */
function createPrivately(path: string): void {
  try {
    writeFileSync(path, "", { flag: "wx", mode: 0o600 });
  } catch (error) {
    if (!existsSync(path)) throw error;
  }
}

/** Even a reader makes SQLite create a journal, which a folder that is read-only does not allow. */
function forReading(path: string): string | URL {
  try {
    if (!existsSync(`${path}-wal`)) accessSync(dirname(path), constants.W_OK);
    return path;
  } catch {
    return new URL("?immutable=1", pathToFileURL(path));
  }
}

function inodeOf(path: string): bigint | undefined {
  try {
    return statSync(path, { bigint: true }).ino;
  } catch {
    return undefined;
  }
}

function tooNew(path: string): LinkError {
  return new LinkError(
    "store_failed",
    `The link store ${path} was written by a newer pi-link. Update pi-link, or set PI_LINK_PORT to use another store.`,
  );
}
