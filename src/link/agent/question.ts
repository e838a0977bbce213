import type { Member } from "../client/member.ts";
import type { Peer } from "../protocol/values.ts";

/** An agent's oldest open question for its human, which that human's next prompt answers. */
export class OpenQuestion {
  private readonly member: Member;
  /** The roster still has a question for a moment after it was answered. */
  private answered: string | undefined;

  constructor(member: Member) {
    this.member = member;
  }

  /** The client's `roster` event tells of a change. */
  get current(): Peer["question"] {
    const { question } = this.member.client.roster.get(this.member.name) ?? {};
    return question?.ask === this.answered ? undefined : question;
  }

  /** If the hub refuses the answer, the question is open again and `lost` is told why. */
  answer(ask: string, text: string, lost: (error: unknown) => void): void {
    this.answered = ask;
    this.member.reply(ask, text).routes.catch((error: unknown) => {
      this.answered = undefined;
      lost(error);
    });
  }
}
