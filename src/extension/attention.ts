import { Text } from "@earendil-works/pi-tui";
import { OpenQuestion } from "../link/agent/question.ts";
import { splitAddress } from "../link/base/names.ts";
import { openingOf, printable, printableLine } from "../link/base/text.ts";
import type { Member } from "../link/client/member.ts";
import { needOf, type Peer } from "../link/protocol/values.ts";
import type { Scope } from "./scope.ts";

const WIDGET_KEY = "link-question";
const HOW_TO_ANSWER = "Your next prompt answers it.";
const NEEDS = { dialog: "It shows a dialog.", brake: "It has paused for idle talk." } as const;

/** Calls for the human: shows this agent's question above the editor, and rings once for each need. */
export class Attention {
  private readonly scope: Scope;
  private readonly member: Member;
  private readonly question: OpenQuestion;
  private shown: string | undefined;
  private rung = new Set<string>();

  constructor(scope: Scope, member: Member) {
    this.scope = scope;
    this.member = member;
    this.question = new OpenQuestion(member);
  }

  /** The members of the group who need the human, this one first. */
  needy(): Peer[] {
    const { client, name } = this.member;
    const isOther = (peer: Peer): number => Number(peer.name !== name);
    return [...client.roster.values()].filter(needOf).sort((a, b) => isOther(a) - isOther(b));
  }

  /** Takes a prompt for the answer to the question that is shown, if there is one. `lost` gets it back. */
  answer(text: string, lost: (error: unknown) => void): boolean {
    if (this.shown === undefined) return false;
    this.question.answer(this.shown, text, (error) => this.scope.guard(() => lost(error)));
    this.refresh();
    return true;
  }

  refresh(): void {
    const { current } = this.question;
    if (current?.ask !== this.shown) this.show(current);
    if (this.member.client.state.is === "online") this.ring();
  }

  clear(): void {
    if (this.shown !== undefined) this.show(undefined);
  }

  private show(question: Peer["question"]): void {
    const { ui, mode } = this.scope.ctx;
    this.shown = question?.ask;
    const title = ui.theme.fg("warning", `? Your agent asks (ask ${question?.ask}):`);
    const lines = question && [title, printable(question.text), ui.theme.fg("dim", HOW_TO_ANSWER)];
    // Pi would cut a list of lines short, and passes nothing else on over RPC.
    if (lines && mode === "tui") ui.setWidget?.(WIDGET_KEY, () => new Text(lines.join("\n"), 1, 0));
    else ui.setWidget?.(WIDGET_KEY, lines);
  }

  /** Each terminal rings for itself, and the first that can also for the members that cannot. */
  private ring(): void {
    const { client, name } = this.member;
    const isFirst = ![...client.roster.values()].some(
      (peer) => peer.rings && !splitAddress(peer.name).machine && peer.name < name,
    );
    const own = this.needy().filter((peer) => peer.name === name || (isFirst && !peer.rings));
    const keyOf = (peer: Peer): string => peer.question?.ask ?? `${needOf(peer)}`;
    const peer = own.find((each) => !this.rung.has(keyOf(each)));
    this.rung = new Set(own.map(keyOf));
    if (!peer || this.scope.ctx.mode !== "tui") return;
    const cause = peer.question ? openingOf(peer.question.text) : NEEDS[needOf(peer) as keyof typeof NEEDS];
    // A desktop notification where the terminal has them, and a bell, which tmux passes on.
    process.stdout.write(
      `\x1b]777;notify;pi-link;${printableLine(`${peer.name} needs you: ${cause}`)}\x07\x07`,
    );
  }
}
