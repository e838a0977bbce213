import { LinkError } from "../base/errors.ts";
import { groupOf, readingsOf } from "../base/names.ts";
import { type Cause, describeOwed, type Owed, type Route, USER } from "../protocol/values.ts";
import type { Mailbox } from "../store/mailboxes.ts";
import type { Store } from "../store/store.ts";
import type { TaskTable } from "../store/tasks.ts";
import type { Directory } from "./directory.ts";
import { Resolver, type Viewer, viewerOf } from "./resolver.ts";

const NAMES_SHOWN = 30;
const OWED_SHOWN = 20;

/** This machine's tie to the others, while `pi-link hub` runs its bridge. */
export interface Uplink {
  readonly machine: string;
  up: boolean;
}

/** Whom mail is for, how it will fare, and what to tell a sender who names nobody. */
export class Router {
  readonly resolver: Resolver;
  private readonly directory: Directory;
  private readonly tasks: TaskTable;
  uplink: Uplink | undefined;

  constructor(store: Store, directory: Directory) {
    this.resolver = new Resolver(store, directory, () => this.uplink?.machine);
    this.directory = directory;
    this.tasks = store.tasks;
  }

  resolve(sender: Mailbox, address: string): Mailbox {
    const box = this.resolver.find(viewerOf(sender), address);
    if (!box) throw this.notFound(sender, address);
    if (box.id === sender.id) throw new LinkError("self_target", "Cannot send to yourself.");
    return box;
  }

  /** The answer to a `resolve` frame: one route, or none. */
  lookUp(viewer: Viewer, address: string): Route[] {
    const box = this.resolver.find(viewer, address);
    return box ? [this.route(box)] : [];
  }

  route(box: Mailbox): Route {
    const cause = this.obstacle(box);
    const route: Route = cause ? { to: box.name, state: "queued", cause } : { to: box.name, state: "sent" };
    const lastError = this.directory.online.get(box.id)?.presence.error;
    return lastError ? { ...route, lastError } : route;
  }

  /** The asks that `holder` has read and not answered, of all askers or of those that match. */
  owed(holder: Mailbox, isAsker: (box: Mailbox) => boolean = () => true): Owed[] {
    // Only its own hub knows what a member of another machine has read.
    if (holder.machine) return [];
    const begun = this.tasks
      .openHeldBy(holder.id)
      .filter(({ type, state }) => type === "ask" && state !== "queued");
    const owed = begun.flatMap(({ ask, asker }) => {
      const box = this.directory.box(asker);
      return box && isAsker(box) ? [{ ask, from: box.name }] : [];
    });
    return owed.slice(0, OWED_SHOWN);
  }

  notFound(sender: Mailbox, address: string): LinkError {
    // A command that asks is on no roster, so the list of names would not lead to it.
    const owed = this.owed(sender, ({ kind }) => kind === "guest");
    const group = groupOf(sender.name);
    if (owed.some(({ from }) => readingsOf(address, group).includes(from))) {
      const refusal = `Not sent: "${address}" is a command, which takes nothing but its answer. Put any question into that.`;
      return new LinkError("not_found", [refusal, ...describeOwed(owed)].join(" "));
    }
    if (address === USER) {
      const refusal = `Not sent: "${USER}" is your human, who takes only questions, by link_ask without each.`;
      return new LinkError("not_found", [refusal, ...describeOwed(this.owed(sender))].join(" "));
    }
    const names = [...this.directory.listed.keys()].filter(
      (name) => name !== sender.name && groupOf(name) === group,
    );
    const more = names.length > NAMES_SHOWN ? ` and ${names.length - NAMES_SHOWN} more` : "";
    const others = names.length > 0 ? names.sort().slice(0, NAMES_SHOWN).join(", ") + more : "nobody else";
    // A command may write to any group, so it is told of namesakes there.
    const namesakes = [...this.directory.listed.keys()].filter(
      (name) => sender.kind === "guest" && name.startsWith(`${address}@`),
    );
    const elsewhere =
      namesakes.length > 0 ? `. In a group: ${namesakes.slice(0, NAMES_SHOWN).join(", ")}` : "";
    const refusal = `Terminal "${address}" not found. Connected: ${others}${elsewhere}`;
    return new LinkError("not_found", [refusal, ...describeOwed(owed)].join(". "));
  }

  private obstacle(box: Mailbox): Cause | undefined {
    if (box.machine && !this.uplink?.up) return this.uplink ? "no_nats" : "no_bridge";
    const member = this.directory.online.get(box.id);
    if (!member) return !box.machine && this.directory.isReturning(box) ? "reconnecting" : "offline";
    if (member.presence.paused !== undefined) return "paused";
    return member.presence.status === "compacting" ? "compacting" : undefined;
  }
}
