import { LinkError } from "../base/errors.ts";
import { splitAddress } from "../base/names.ts";
import type { RemoteRoster } from "../protocol/frames.ts";
import { presenceOf } from "../protocol/values.ts";
import type { Mailbox, MailboxTable } from "../store/mailboxes.ts";
import type { Directory } from "./directory.ts";

/** Each member of another machine has a proxy mailbox here, so it falls under the same rules as local ones. */
export class RemoteMembers {
  private readonly mailboxes: MailboxTable;
  private readonly directory: Directory;
  private readonly now: () => number;
  private readonly renamed: (box: number) => void;

  constructor(
    mailboxes: MailboxTable,
    directory: Directory,
    now: () => number,
    renamed: (box: number) => void,
  ) {
    this.renamed = renamed;
    this.mailboxes = mailboxes;
    this.directory = directory;
    this.now = now;
  }

  update({ machine, online, terminals }: RemoteRoster): void {
    const { directory } = this;
    const present = new Set(online ? terminals.map(({ name }) => name) : []);
    /** By its mailbox on that machine, each proxy whose member has left or has taken another name. */
    const vacated = new Map<number | undefined, Mailbox>();
    for (const member of directory.online.values()) {
      if (member.box.machine !== machine || present.has(member.box.name)) continue;
      directory.disconnect(member);
      if (member.presence.mailbox !== undefined) vacated.set(member.presence.mailbox, member.box);
    }
    for (const peer of terminals) {
      const member = directory.listed.get(peer.name);
      if (!peer.name.startsWith(`${machine}/`) || (member && !member.box.machine)) continue;
      const box = member?.box ?? vacated.get(peer.mailbox) ?? this.proxyOf(peer.name);
      Object.assign(box, { name: peer.name, cwd: peer.cwd, kind: peer.anonymous ? "random" : "chosen" });
      const { mailbox, waiting, owes, awaits, task, question } = peer;
      const presence = { ...presenceOf(peer), mailbox, waiting, owes, awaits, task, question };
      if (member) member.presence = presence;
      else if (online) directory.connect(box, presence);
      else this.mailboxes.save({ ...box, seen: this.now() });
      if (vacated.has(peer.mailbox)) this.renamed(box.id);
      directory.changed(box.id);
    }
  }

  disconnectAll(): void {
    for (const member of this.directory.online.values()) {
      if (member.box.machine) this.directory.disconnect(member);
    }
  }

  /** A sender that is on no roster, such as a command, is a guest: it takes answers, but no new mail. */
  proxyOf(name: string): Mailbox {
    const listed = this.directory.listed.get(name)?.box;
    if (listed?.machine) return listed;
    const { machine } = splitAddress(name);
    if (!machine) throw new LinkError("bad_frame", `"${name}" names no machine.`);
    const known = this.mailboxes.named(name).find((box) => box.machine);
    const stranger = {
      name,
      cwd: "",
      machine,
      terminal: null,
      lock: null,
      directory: null,
      project: null,
      wanted: null,
      seen: this.now(),
    };
    if (known?.kind === "guest") this.mailboxes.touch([known.id], stranger.seen);
    return known ?? this.mailboxes.create({ ...stranger, kind: "guest" });
  }
}
