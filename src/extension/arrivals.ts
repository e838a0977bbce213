import type { Member } from "../link/client/member.ts";
import type { Scope } from "./scope.ts";

/** A reload or a change of hub takes a terminal off the roster for far less than this. */
const ABSENCE_MS = 1000;
const NAMES_SHOWN = 5;

/** Turns changes of the roster into news of who has joined, left or taken another name. */
export class Arrivals {
  private readonly scope: Scope;
  private readonly member: Member;
  private readonly tell: (news: string) => void;
  /** The session of each name that the human has been told of. Unset until the first roster. */
  private known: Map<string, string | undefined> | undefined;
  private readonly missing = new Map<string, () => void>();
  private readonly regroupsUntil: number;
  private self = "";

  constructor(scope: Scope, member: Member, isNewcomer: boolean, tell: (news: string) => void) {
    this.scope = scope;
    this.member = member;
    this.tell = tell;
    // A terminal that hosted the hub in its last session may be back before the others are.
    this.regroupsUntil = isNewcomer ? 0 : performance.now() + ABSENCE_MS;
  }

  refresh(): void {
    const { client, name: self } = this.member;
    if (client.state.is !== "online") return;
    // A rename of our own may have moved us to another group, whose members are no news.
    const known = (self === this.self && this.known) || this.start();
    for (const name of known.keys()) {
      if (client.roster.has(name) || this.missing.has(name)) continue;
      const cancel = this.scope.after(ABSENCE_MS, () => this.left(name));
      this.missing.set(name, cancel);
    }
    const joined: string[] = [];
    for (const { name, session } of client.roster.values()) {
      const former = known.has(name)
        ? name
        : [...this.missing.keys()].find((was) => session && known.get(was) === session);
      if (former === undefined) joined.push(`"${name}"`);
      else this.forget(former);
      if (former !== undefined && former !== name) this.tell(`"${former}" is now "${name}"`);
      known.set(name, session);
    }
    if (performance.now() < this.regroupsUntil) return;
    if (joined.length > NAMES_SHOWN) this.tell(`${joined.length} terminals joined the link`);
    else if (joined.length > 0) this.tell(`${joined.join(", ")} joined the link`);
  }

  private start(): Map<string, string | undefined> {
    for (const name of this.missing.keys()) this.forget(name);
    this.self = this.member.name;
    this.known = new Map([...this.member.client.roster.values()].map(({ name, session }) => [name, session]));
    return this.known;
  }

  private left(name: string): void {
    const { state, roster } = this.member.client;
    this.missing.delete(name);
    if (state.is !== "online" || roster.has(name)) return;
    this.known?.delete(name);
    this.tell(`"${name}" left the link`);
  }

  private forget(name: string): void {
    const cancel = this.missing.get(name);
    if (!cancel) return;
    cancel();
    this.missing.delete(name);
    this.known?.delete(name);
  }
}
