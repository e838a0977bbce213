import { LIMITS } from "../base/limits.ts";
import { cut } from "../base/text.ts";
import type { Peer } from "../protocol/values.ts";
import type { Store } from "../store/store.ts";
import type { OnlineMember } from "./directory.ts";
import type { Queues } from "./queues.ts";

/** A member as the roster shows it. `host` is the terminal in whose process the hub runs. */
export function peerOf(
  { box, presence }: OnlineMember,
  host: string | undefined,
  queues: Queues,
  { tasks, messages }: Store,
): Peer {
  const { inHand = 0, ...shown } = presence;
  const peer = { name: box.name, cwd: box.cwd, ...shown, anonymous: box.kind === "random" || undefined };
  // Its own machine cannot count what has yet to reach it.
  if (box.machine) return { ...peer, waiting: peer.waiting ?? (queues.isSendingTo(box) ? 1 : undefined) };
  const names = (side: "asker" | "holder"): string[] | undefined => {
    const found = tasks.counterparts(box.id, side);
    return found.length > 0 ? found : undefined;
  };
  const [running, question] = [tasks.runningAt(box.id), tasks.questionsOf(box.id)[0]];
  return {
    ...peer,
    project: box.project ?? undefined,
    mailbox: box.id,
    host: box.terminal === host || undefined,
    waiting: Math.max(0, queues.load(box.id).count - inHand) || undefined,
    owes: names("holder"),
    awaits: names("asker"),
    task:
      running?.type === "ask"
        ? { ask: running.ask, from: running.askerName, text: running.opening }
        : undefined,
    question: question && {
      ask: question.ask,
      text: cut(messages.textOf(question.id) ?? question.opening, LIMITS.questionChars),
    },
  };
}
