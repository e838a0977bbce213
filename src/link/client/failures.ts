import { messageOf } from "../base/errors.ts";
import type { Request } from "../protocol/frames.ts";
import { type Answer, isAnswer, type Message } from "../protocol/messages.ts";
import type { Inbox } from "./inbox.ts";

interface Reader {
  inbox: Inbox;
  /** For a message to the member itself. */
  envelope(): Pick<Answer, "id" | "to" | "at">;
  receive(message: Message): void;
}

/** The messages that a member writes to itself, about failures that no hub will report. */
export class Failures {
  /** By id. No hub sends these again, so they outlast a change of hub here. */
  readonly unread = new Map<string, Message>();
  private readonly reader: Reader;

  constructor(reader: Reader) {
    this.reader = reader;
  }

  /** A refused ask ends as failed, which wakes its asker. Any other refusal is only a notice. */
  refused(request: Request, error: unknown): void {
    if (!("to" in request) || !request.to) return;
    const to = [request.to].flat();
    const text = `Your unconfirmed message to "${to.join(", ")}" was not delivered: ${messageOf(error)}`;
    if (request.type === "ask") this.endAsk(request.id, to, text);
    else this.report({ type: "notice", ...this.reader.envelope(), from: to.join(", "), hops: 0, text });
  }

  endAsk(ask: string, to: readonly string[], text: string): void {
    const { inbox, envelope } = this.reader;
    if (inbox.some((message) => isAnswer(message) && message.ask === ask && message.last === true)) return;
    for (const [index, from] of to.entries()) {
      const task = { ask, part: `${ask}.${index}`, last: index === to.length - 1 };
      this.report({ type: "answer", ...envelope(), from, hops: 0, text, ...task, outcome: "failed" });
    }
  }

  report(failure: Message): void {
    this.unread.set(failure.id, failure);
    this.reader.receive(failure);
  }
}
