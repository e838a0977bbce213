import { LinkError } from "../base/errors.ts";
import { groupOf, readingsOf } from "../base/names.ts";
import type { Mailbox } from "../store/mailboxes.ts";
import type { Store } from "../store/store.ts";
import type { Directory } from "./directory.ts";

/** Who uses a name. */
export interface Viewer {
  /** Unset for a watcher, which sees every group. */
  group?: string;
  project: string | null;
  box?: Mailbox;
}

export function viewerOf(box: Mailbox): Viewer {
  return { group: groupOf(box.name), project: box.project, box };
}

/** Which mailbox a name means: for tools, commands and the library alike. */
export class Resolver {
  private readonly store: Store;
  private readonly directory: Directory;
  private readonly ownMachine: () => string | undefined;

  constructor(store: Store, directory: Directory, ownMachine: () => string | undefined) {
    this.store = store;
    this.directory = directory;
    this.ownMachine = ownMachine;
  }

  /** A name outside the viewer's group is as unknown as a typo. Throws `ambiguous` rather than guess. */
  find(viewer: Viewer, address: string): Mailbox | undefined {
    const isVisible = (name: string): boolean => viewer.group === undefined || groupOf(name) === viewer.group;
    // Another machine's hub has chosen the recipient, and its mail travels no further.
    if (viewer.box?.machine) {
      const box = isVisible(address) ? this.exact(address) : undefined;
      return box?.machine ? undefined : box;
    }
    for (const name of readingsOf(address, viewer.group).filter(isVisible)) {
      const box = this.exact(name, viewer.project) ?? this.onAnyMachine(name, viewer);
      if (!box) continue;
      this.refuseCrossing(viewer, box);
      return box;
    }
    return undefined;
  }

  /** The mailbox that takes mail for exactly this name. Of several that were left, `project` has its own. */
  exact(name: string, project: string | null = null): Mailbox | undefined {
    const { directory, store } = this;
    const listed = directory.listed.get(name)?.box;
    if (listed) return listed;
    const boxes = store.mailboxes.named(name).filter((box) => directory.takesMail(box));
    return (
      boxes.find((box) => directory.isReserved(box)) ??
      boxes.find((box) => project !== null && box.project === project) ??
      boxes[0]
    );
  }

  private onAnyMachine(name: string, { project }: Viewer): Mailbox | undefined {
    const { directory, store } = this;
    const machine = this.ownMachine();
    if (machine && name.startsWith(`${machine}/`)) return this.exact(name.slice(machine.length + 1), project);

    const all = store.mailboxes.namedElsewhere(name).filter((box) => directory.takesMail(box));
    const online = all.filter(({ id }) => directory.online.has(id));
    const boxes = online.length > 0 ? online : all;
    if (boxes.length <= 1) return boxes[0];
    const choices = boxes.map((box) => box.name).join(", ");
    throw new LinkError("ambiguous", `"${name}" is on several machines. Use one of: ${choices}`);
  }

  /** The viewer's project may have its own member of that name, under a variant, as the other came first. */
  private refuseCrossing({ project, box: sender }: Viewer, other: Mailbox): void {
    const { directory, store } = this;
    if (project === null || other.project === null || other.project === project) return;
    const own = store.mailboxes
      .wanting(other.name, project)
      .find((box) => box.id !== sender?.id && (directory.online.has(box.id) || directory.isReserved(box)));
    if (!own) return;
    if (sender && sender.kind !== "guest" && store.messages.hasWritten(other.id, sender.name)) return;
    throw new LinkError(
      "ambiguous",
      `"${other.name}" is in another project, at ${other.cwd}. This project's is "${own.name}", at ${own.cwd}. ` +
        `Use "${own.name}", or give one of the two another name.`,
    );
  }
}
