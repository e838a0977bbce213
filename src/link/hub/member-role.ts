import type { ClientFrame, Register } from "../protocol/frames.ts";
import { type Presence, presenceOf, type Route } from "../protocol/values.ts";
import type { Mailbox } from "../store/mailboxes.ts";
import type { Answers } from "./answers.ts";
import type { Asks } from "./asks.ts";
import type { Channel } from "./channel.ts";
import type { Controls } from "./controls.ts";
import type { Directory, OnlineMember } from "./directory.ts";
import type { Expiry } from "./expiry.ts";
import type { Messages } from "./messages.ts";
import type { Pools } from "./pools.ts";
import type { Queues } from "./queues.ts";
import { viewerOf } from "./resolver.ts";
import { type Role, unexpected } from "./role.ts";
import type { Roster } from "./roster.ts";
import type { Router } from "./router.ts";
import type { Holder, Runs } from "./runs.ts";
import type { Tasks } from "./tasks.ts";

interface Dependencies {
  directory: Directory;
  router: Router;
  roster: Roster;
  queues: Queues;
  messages: Messages;
  tasks: Tasks;
  asks: Asks;
  answers: Answers;
  runs: Runs;
  pools: Pools;
  controls: Controls;
  expiry: Expiry;
}

/** The connection of a member: it has a name and a mailbox. */
export class MemberRole implements Role {
  private readonly deps: Dependencies;
  private readonly channel: Channel;
  private holder: Omit<Holder, "box">;
  private member: OnlineMember;
  private leaving = false;

  constructor(deps: Dependencies, channel: Channel, register: Register) {
    const { terminal, presence, runs: hasRuns = false, awaits = [] } = register;
    this.deps = deps;
    this.channel = channel;
    this.holder = { hasRuns, session: (hasRuns && presence.session) || terminal };
    const box = deps.directory.claim(register);
    deps.expiry.expire(box.id);
    deps.runs.resume({ ...this.holder, box });
    this.member = this.enter(box, presenceOf(presence), deps.asks.unknown(box.id, awaits));
  }

  receive(frame: ClientFrame): Route[] | undefined {
    const { router, messages, asks, answers, runs, pools, controls } = this.deps;
    const { box } = this.member;
    switch (frame.type) {
      case "chat": {
        const route = messages.chat(box, frame);
        if (frame.receipt) messages.watch(frame.id, this.channel, route);
        return [route];
      }
      case "ask":
      case "compact_request":
        return frame.each ? pools.create(box, frame, frame.each) : asks.open(box, frame);
      case "cancel":
        return controls.cancel({ ...this.holder, box }, frame);
      case "control":
        return controls.control(box, frame);
      case "dismiss":
        return controls.dismiss(box, frame);
      case "resolve": {
        // A command without a group sees all groups, and then joins that of the name it finds.
        const viewer = viewerOf(box);
        return router.lookUp(
          box.kind === "guest" && !viewer.group ? { ...viewer, group: undefined } : viewer,
          frame.to,
        );
      }
      case "reply":
        return controls.reply(box, frame);
      case "answer":
      case "compact_response":
        return answers.receive(box, frame);
      case "claim":
        runs.claim({ ...this.holder, box }, frame);
        return [];
      case "run_end":
        runs.end({ ...this.holder, box }, frame);
        return [];
      case "rename":
        return [this.rename(frame.name)];
      case "ack":
        runs.acknowledged(this.holder, messages.acknowledge(box, frame.ids));
        return;
      case "status_update":
        this.update(presenceOf(frame.presence));
        return;
      case "leave":
        this.leaving = true;
        this.channel.close();
        return;
      default:
        throw unexpected(frame);
    }
  }

  drained(): void {
    this.deps.queues.drained(this.member.box.id);
  }

  closed(): void {
    const { directory, expiry, messages } = this.deps;
    const { box } = this.member;
    messages.forget(this.channel);
    this.exit();
    if (!this.leaving) return;
    if (box.kind === "chosen") directory.release(box);
    else expiry.close(box);
  }

  /** An agent may change its session without connecting anew. */
  private update(presence: Presence): void {
    const { directory, runs } = this.deps;
    const { box } = this.member;
    const { session = this.holder.session } = presence;
    this.member.presence = presence;
    directory.changed(box.id);
    if (!this.holder.hasRuns || session === this.holder.session) return;
    this.holder = { hasRuns: true, session };
    runs.resume({ ...this.holder, box });
  }

  /** The mailbox goes along with its member, and takes in any mail that was waiting for the new name. */
  private rename(wanted: string): Route {
    const { directory, queues, tasks } = this.deps;
    const { box, presence } = this.member;
    const name = directory.freeName(wanted, box.terminal);
    const vacant = directory.vacant(name, box);
    if (vacant && vacant.id !== box.id && box.kind !== "guest") {
      tasks.transferTasks(vacant.id, box.id);
      queues.merge(vacant.id, box.id);
      directory.delete(vacant);
    }
    this.exit();
    const kind = box.kind === "guest" ? "guest" : "chosen";
    this.member = this.enter({ ...box, name, wanted: name === wanted ? null : wanted, kind }, presence);
    tasks.renamed(box.id);
    return { to: name, state: "delivered" };
  }

  private enter(box: Mailbox, presence: Presence, lost: string[] = []): OnlineMember {
    const { directory, roster, queues, asks, runs } = this.deps;
    const member = directory.connect(box, presence);
    this.channel.send({
      type: "welcome",
      name: box.name,
      terminals: roster.subscribe(this.channel, box.name),
      asks: asks.openAsks(box.id),
      runs: runs.open(box.id),
      lost,
    });
    queues.attach(box.id, this.channel);
    return member;
  }

  private exit(): void {
    const { directory, roster, queues } = this.deps;
    queues.detach(this.member.box.id);
    roster.unsubscribe(this.channel, this.member.box.name);
    directory.disconnect(this.member);
  }
}
