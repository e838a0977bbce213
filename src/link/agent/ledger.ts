import type { Letter } from "../client/inbox.ts";
import type { OpenAsk } from "../protocol/frames.ts";

/**
 * The asks that an agent has read and the asks that it has made, in the order in which that happened.
 * An ask waits only for later ones, which is why no cycle of waiting can form.
 */
export class Ledger {
  private readonly entries = new Map<string, "owed" | "opened" | "opening">();
  private isRestored = false;

  opening(ask: string): void {
    this.entries.set(ask, "opening");
  }

  confirm(ask: string): void {
    if (this.entries.has(ask)) this.entries.set(ask, "opened");
  }

  remove(ask: string): void {
    this.entries.delete(ask);
  }

  read(letter: Letter): void {
    if (letter.type === "ask") this.entries.set(letter.ask, "owed");
    else if (letter.type === "answer" && letter.last) this.entries.delete(letter.ask);
  }

  /** Takes up what a hub has on record: after a restart that is all there is. */
  restore(asks: readonly OpenAsk[], wasRead: (id: string) => boolean): void {
    const open = new Set(asks.map(({ ask }) => ask));
    for (const [ask, entry] of this.entries)
      if (entry !== "opening" && !open.has(ask)) this.entries.delete(ask);
    for (const { ask, part, delivered } of asks) {
      // An ask that turns up later, as with a new name, may be older than those that would then wait for it.
      if (part === undefined && !this.isRestored) this.entries.set(ask, "opened");
      else if (part !== undefined && (delivered || wasRead(part))) this.entries.set(ask, "owed");
    }
    if (this.isRestored) return;
    this.isRestored = true;
    // What no hub has yet confirmed is later than all that one has.
    for (const [ask, entry] of [...this.entries]) {
      if (entry === "opening" && this.entries.delete(ask)) this.entries.set(ask, entry);
    }
  }

  /** Removes and returns the owed asks that wait for no ask of the agent's own. */
  takeDue(): string[] {
    let due: string[] = [];
    for (const [ask, entry] of this.entries) {
      if (entry === "owed") due.push(ask);
      else due = [];
    }
    for (const ask of due) this.entries.delete(ask);
    return due;
  }
}
