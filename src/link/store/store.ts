import type { Database } from "./database.ts";
import { Mailboxes } from "./mailboxes.ts";
import { Messages } from "./messages.ts";
import { Parts } from "./parts.ts";

/** All that a hub must remember for the next one. */
export interface Store {
  readonly db: Database;
  readonly mailboxes: Mailboxes;
  readonly messages: Messages;
  readonly parts: Parts;
}

export function storeOn(db: Database): Store {
  return { db, mailboxes: new Mailboxes(db), messages: new Messages(db), parts: new Parts(db) };
}
