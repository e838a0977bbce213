import type { Store } from "../store/store.ts";
import type { Directory, OnlineMember } from "./directory.ts";
import type { Messages } from "./messages.ts";
import type { Pools } from "./pools.ts";

const ASKS_SHOWN = 10;

interface Dependencies {
  store: Store;
  directory: Directory;
  messages: Messages;
  pools: Pools;
}

/** Tells an asker, once for each task, that the member who holds it has paused. */
export class PauseNotices {
  private readonly deps: Dependencies;
  private readonly paused = new Set<number>();
  private readonly due = new Set<OnlineMember>();

  constructor(deps: Dependencies) {
    this.deps = deps;
  }

  memberChanged(member: OnlineMember): void {
    const { box, presence } = member;
    if (presence.paused === undefined) this.paused.delete(box.id);
    else if (!this.paused.has(box.id)) {
      this.paused.add(box.id);
      this.due.add(member);
    }
  }

  send(): void {
    const { store, directory, messages, pools } = this.deps;
    for (const { box, presence } of this.due) {
      const stalled = [...store.tasks.openHeldBy(box.id), ...pools.stalledItems(box)].filter(
        ({ type, told, run }) => type === "ask" && !told && run === null,
      );
      for (const [id, tasks] of Map.groupBy(stalled, ({ asker }) => asker)) {
        const asker = directory.box(id);
        // The asker's own hub tells it, and a command shows what it waits for.
        if (!asker || asker.machine || asker.kind === "guest" || presence.paused === undefined) continue;
        for (const task of tasks) store.tasks.save({ ...task, told: true });
        const asks = [...new Set(tasks.map(({ ask, pool }) => pool ?? ask))].slice(0, ASKS_SHOWN);
        const text = `"${box.name}" is paused (${presence.paused}). Ask ${asks.join(", ")} waits until it is resumed.`;
        messages.write(box.name, asker, { type: "notice", text });
      }
    }
    this.due.clear();
  }
}
