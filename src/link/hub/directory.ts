import type { Cancel } from "../base/clock.ts";
import { LinkError } from "../base/errors.ts";
import { LIMITS, TIMES } from "../base/limits.ts";
import { checkName, withSuffix } from "../base/names.ts";
import type { Register } from "../protocol/frames.ts";
import type { Peer, Presence } from "../protocol/values.ts";
import type { Mailbox, MailboxTable } from "../store/mailboxes.ts";
import type { GroupCommit } from "./group-commit.ts";

const COMMAND_POLL_MS = 100;

/** A mailbox whose owner is connected, here or on another machine. */
export interface OnlineMember {
  readonly box: Mailbox;
  /** One on another machine also says what it has to do. */
  presence: Presence & Pick<Peer, "mailbox" | "waiting" | "owes" | "awaits" | "task" | "question">;
}

/** Whether the process that took this lock still lives. */
export type IsLocked = (lock: string) => boolean;

interface DirectoryEvents {
  /** The roster's entry for this name may have appeared, changed or gone. */
  changed(name: string): void;
  /** Its owner has been away for the whole grace period. */
  absent(box: Mailbox): void;
}

/**
 * Who holds which name. A name is held until its terminal leaves or its process dies, not merely while it is
 * connected, so names outlast a change of hub, a reload and a sleep.
 */
export class Directory {
  private readonly mailboxes: MailboxTable;
  private readonly commits: GroupCommit;
  private readonly isLocked: IsLocked;
  private readonly events: DirectoryEvents;
  private readonly graces = new Map<number, Cancel>();
  /** By wanted name, where the last search for a free variant ended. It holds until a name is given up. */
  private readonly nextSuffix = new Map<string, number>();
  private readonly byBox = new Map<number, OnlineMember>();
  private readonly byName = new Map<string, OnlineMember>();

  constructor(mailboxes: MailboxTable, commits: GroupCommit, isLocked: IsLocked, events: DirectoryEvents) {
    this.mailboxes = mailboxes;
    this.commits = commits;
    this.isLocked = isLocked;
    this.events = events;
  }

  /** By mailbox. */
  get online(): ReadonlyMap<number, OnlineMember> {
    return this.byBox;
  }

  /** Those on the roster, which leaves out guests. */
  get listed(): ReadonlyMap<string, OnlineMember> {
    return this.byName;
  }

  box(id: number): Mailbox | undefined {
    return this.byBox.get(id)?.box ?? this.mailboxes.get(id);
  }

  /** The mailbox that a terminal returns to, or is given now. */
  claim(register: Register): Mailbox {
    const { terminal, lock, cwd, directory, project, kind } = register;
    const place = { cwd, directory: directory ?? null, project: project ?? null };
    const own = this.mailboxes.heldBy(terminal);
    // A member without a lock may have been taken for gone, and its name given away.
    if (own && isSameDirectory(own, place) && (own.kind === "guest" || !this.byName.has(own.name))) {
      return { ...own, ...place, lock: lock ?? null };
    }
    if (own) this.release(own);
    if (this.byBox.size >= LIMITS.terminals) {
      throw new LinkError(
        "hub_full",
        `The link is full at ${LIMITS.terminals} terminals. Close some, or set PI_LINK_PORT to start another.`,
      );
    }
    const name = this.freeName(register.name, terminal, this.nextSuffix);
    const holder = {
      name,
      wanted: name === register.name ? null : register.name,
      ...place,
      kind,
      machine: null,
      terminal,
      lock: lock ?? null,
      seen: this.commits.now(),
    };
    const earlier = kind === "guest" ? undefined : this.vacant(name, place);
    return earlier ? { ...holder, id: earlier.id } : this.mailboxes.create(holder);
  }

  /** `wanted`, or the first variant of it that no other terminal holds. */
  freeName(wanted: string, terminal: string | null, nextSuffix = new Map<string, number>()): string {
    const isHeld = (box: Mailbox): boolean =>
      box.kind !== "guest" && box.terminal !== terminal && (this.byBox.has(box.id) || this.isReserved(box));
    let [name, suffix] = [wanted, nextSuffix.get(wanted) ?? 2];
    for (; this.mailboxes.named(name).some(isHeld); suffix++) {
      nextSuffix.set(wanted, suffix);
      name = withSuffix(wanted, `-${suffix}`);
    }
    return checkName(name);
  }

  /** The mailbox that an earlier holder of a free name left in this directory. */
  vacant(name: string, place: Place): Mailbox | undefined {
    const left = this.mailboxes.named(name).filter((box) => box.kind !== "guest" && !box.machine);
    return left.find(({ cwd }) => cwd === place.cwd) ?? left.find((box) => isSameDirectory(box, place));
  }

  connect(box: Mailbox, presence: Presence): OnlineMember {
    const member = { box, presence };
    this.stopExpecting(box);
    this.touch(box);
    this.byBox.set(box.id, member);
    if (box.kind !== "guest") {
      this.byName.set(box.name, member);
      this.events.changed(box.name);
    }
    return member;
  }

  disconnect({ box }: OnlineMember): void {
    this.nextSuffix.clear();
    this.byBox.delete(box.id);
    if (box.kind !== "guest") {
      this.byName.delete(box.name);
      this.events.changed(box.name);
    }
    this.touch(box);
    this.expect(box);
  }

  /** Something that the roster shows about this mailbox has changed. */
  changed(id: number): void {
    const box = this.byBox.get(id)?.box;
    if (box && box.kind !== "guest") this.events.changed(box.name);
  }

  /** Frees the name for others. */
  release(box: Mailbox): void {
    box.terminal = null;
    box.lock = null;
    this.nextSuffix.clear();
    this.mailboxes.save(box);
  }

  delete(box: Mailbox): void {
    this.stopExpecting(box);
    this.mailboxes.delete(box.id);
  }

  /** Starts the grace period of a mailbox whose owner is not connected, unless that has begun. */
  expect({ id, kind, lock }: Mailbox): void {
    if (this.graces.has(id)) return;
    const isCommand = kind === "guest" && lock !== null;
    const wait = (left: number): void => {
      const ms = isCommand ? COMMAND_POLL_MS : left;
      const cancel = this.commits.after(ms, () => check(left - ms));
      this.graces.set(id, cancel);
    };
    const check = (left: number): void => {
      const box = this.mailboxes.get(id);
      // A command does not come back in a new process, so its death needs no grace.
      if (box && left > 0 && (!isCommand || this.isReserved(box))) {
        wait(left);
        return;
      }
      this.graces.delete(id);
      if (!box) return;
      if (!this.isReserved(box)) this.release(box);
      this.events.absent(box);
    };
    wait(TIMES.grace);
  }

  isExpected(box: Mailbox): boolean {
    return this.graces.has(box.id);
  }

  /** Not connected, but very likely about to be. */
  isReturning(box: Mailbox): boolean {
    return this.isExpected(box) && (box.machine !== null || this.isReserved(box));
  }

  /** A lock tells whether its holder lives. One without, as behind a tunnel, has only its grace period. */
  isReserved(box: Mailbox): boolean {
    if (box.terminal === null) return false;
    if (box.lock !== null) return this.isLocked(box.lock);
    // A new hub expects everyone, however long ago the last one ended.
    return this.isExpected(box) && this.commits.now() - box.seen < TIMES.sweep + TIMES.grace;
  }

  takesMail(box: Mailbox): boolean {
    if (box.kind === "guest") return false;
    if (this.byBox.has(box.id) || this.isReserved(box)) return true;
    return box.kind === "chosen" && this.commits.now() - box.seen < TIMES.mail;
  }

  private touch(box: Mailbox): void {
    box.seen = this.commits.now();
    this.mailboxes.save(box);
  }

  private stopExpecting({ id }: Mailbox): void {
    this.graces.get(id)?.();
    this.graces.delete(id);
  }
}

type Place = Pick<Mailbox, "cwd" | "directory">;

/** The sender's directory, if it is not the reader's. Another machine's hub decides that for its own readers. */
export function cwdShown(sender: Mailbox | undefined, reader: Mailbox): string | undefined {
  return sender?.cwd && !reader.machine && !isSameDirectory(sender, reader) ? sender.cwd : undefined;
}

function isSameDirectory(a: Place, b: Place): boolean {
  return a.cwd === b.cwd || (a.directory !== null && a.directory === b.directory);
}
