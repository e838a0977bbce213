import { afterEach, expect, test, vi } from "vitest";
import { Dispatcher } from "../../src/link/agent/dispatcher.ts";
import { Run } from "../../src/link/agent/run.ts";
import { Inbox } from "../../src/link/client/inbox.ts";
import { Channel } from "../../src/link/hub/channel.ts";
import { Controls } from "../../src/link/hub/controls.ts";
import { Directory } from "../../src/link/hub/directory.ts";
import { Messages } from "../../src/link/hub/messages.ts";
import { Runs } from "../../src/link/hub/runs.ts";
import { PoolTable } from "../../src/link/store/pools.ts";
import { TaskTable } from "../../src/link/store/tasks.ts";
import { Machine } from "./machine.ts";
import { simulate } from "./simulate.ts";

const SEEDS = 150;
/** `PI_LINK_SEEDS=17` replays one seed, and `PI_LINK_SEEDS=1-10000` runs a range. */
const [FIRST = 1, LAST = FIRST] = (process.env.PI_LINK_SEEDS || `1-${SEEDS}`).split("-").map(Number);
const MS_PER_SEED = 1000;

afterEach(() => vi.restoreAllMocks());

test("the promise holds through every seed's faults", {
  timeout: (LAST - FIRST + 60) * MS_PER_SEED,
}, async () => {
  const seen = new Set<string>();
  for (let seed = FIRST; seed <= LAST; seed++) {
    const { violations, tally } = await simulate(seed);
    expect(violations, `Replay with PI_LINK_SEEDS=${seed} npm test -- simulation`).toEqual([]);
    for (const kind of tally.keys()) seen.add(kind);
  }
  if (LAST - FIRST < 100) return;
  const read = ["chat", "ask", "item", "second attempt", "notice", "reminder"];
  const ends = ["answered", "finished", "failed", "cancelled", "gone", "timeout", "late"];
  expect([...seen]).toEqual(
    expect.arrayContaining([...read, "refused", "too_deep", "deposed", "cancel", ...ends]),
  );
});

test("a seed always plays out the same", async () => {
  expect((await simulate(7)).tally).toEqual((await simulate(7)).tally);
});

const { detach } = Inbox.prototype;
const { end } = Run.prototype;
const { sendEncoded } = Channel.prototype;

// A number is the seed that last caught a rare one. The search starts there, and goes on through all if it must.
test.for<[string, RegExp, () => unknown, number?]>([
  [
    "a receiver that forgets what it has read",
    /delivered twice/,
    () => vi.spyOn(Inbox.prototype, "wasRead").mockReturnValue(false),
  ],
  [
    "a hub that takes a resend for a new message",
    /UNIQUE constraint/,
    () => vi.spyOn(Messages.prototype, "once").mockImplementation((_id, _text, accept) => accept()),
  ],
  [
    "a receiver that acknowledges what never reached its session",
    /accepted and lost/,
    () =>
      vi.spyOn(Dispatcher.prototype, "lost").mockImplementation(function (this: Dispatcher, batch) {
        this.stored(batch);
      }),
  ],
  [
    "a hub that confirms before it commits",
    /accepted and lost/,
    () =>
      vi.spyOn(Channel.prototype, "sendEncoded").mockImplementation(function (this: Channel, text) {
        sendEncoded.call(this, text);
        this.release();
      }),
    141,
  ],
  [
    "a receiver that lets returned mail be overtaken",
    /out of order/,
    () =>
      vi.spyOn(Inbox.prototype, "putBack").mockImplementation(function (this: Inbox, messages) {
        for (const message of messages.toReversed()) if (this.remove(message.id)) this.add(message);
      }),
  ],
  [
    "a hub that keeps no name for a terminal that is reconnecting",
    /held twice|became/,
    () => vi.spyOn(Directory.prototype, "isReserved").mockReturnValue(false),
  ],
  [
    "a hub that lets mail expire in silence",
    /heard of 0/,
    () => vi.spyOn(Messages.prototype, "sendNotices").mockReturnValue(),
  ],
  [
    "a hub that does not check whether it was replaced",
    /two hubs confirmed/,
    () => vi.spyOn(Machine.prototype, "isHeld").mockReturnValue(true),
  ],
  [
    "a dispatcher that sends the wrong final text",
    /wrong answer: WRONG/,
    () =>
      vi.spyOn(Run.prototype, "end").mockImplementation(function (this: Run, how) {
        return end.call(this, how.is === "replied" ? { ...how, text: "WRONG" } : how);
      }),
  ],
  [
    "a dispatcher that marks no task",
    /wrong answer: something private/,
    () => vi.spyOn(Dispatcher.prototype, "mark").mockReturnValue(),
  ],
  [
    "a dispatcher that marks every task",
    /needless reminder/,
    () =>
      vi.spyOn(Run.prototype, "end").mockImplementation(function (this: Run, how) {
        return end.call(Object.assign(this, { marked: true }), how);
      }),
  ],
  [
    "a hub that ends a task before its children",
    /wrong answer: I am waiting/,
    () => vi.spyOn(TaskTable.prototype, "isExpecting").mockReturnValue(false),
  ],
  [
    "a dispatcher that runs a task without claiming it",
    /withdrawn and ran/,
    () => vi.spyOn(Run.prototype, "claim").mockResolvedValue(),
  ],
  [
    "a hub that lets the children of a stopped task go on",
    /outlived the stop/,
    () => vi.spyOn(TaskTable.prototype, "openChildren").mockReturnValue([]),
  ],
  [
    "a dispatcher that lets an answer restart a stopped task's agent",
    /did not stick/,
    () =>
      vi.spyOn(Inbox.prototype, "detach").mockImplementation(function (this: Inbox, task) {
        detach.call(this, task, false);
      }),
    15,
  ],
  [
    "a pool that tries an item again and again",
    /tried three times/,
    () => vi.spyOn(PoolTable.prototype, "wasTried").mockReturnValue(false),
    31,
  ],
  [
    "a cancel that takes all of its asker's tasks",
    /cancelled from outside its tree/,
    () =>
      vi.spyOn(Controls.prototype, "cancel").mockImplementation(function (this: Controls, { box }) {
        const { store, tasks } = Reflect.get(this, "deps");
        for (const { id } of store.tasks.openAskedBy(box.id))
          tasks.end(id, { outcome: "cancelled", text: "Cancelled" });
        return [];
      }),
  ],
  [
    "a hub that leaves tasks with a holder that no longer has them",
    /a task is open/,
    () => vi.spyOn(Runs.prototype, "resume").mockReturnValue(),
    29,
  ],
])("it catches %s", { timeout: SEEDS * MS_PER_SEED }, async ([, symptom, sabotage, likeliest = 1]) => {
  sabotage();
  for (let tried = 0; tried < SEEDS; tried++) {
    const { violations } = await simulate(((likeliest - 1 + tried) % SEEDS) + 1);
    if (symptom.test(violations.join())) return;
  }
  expect.fail(`None of ${SEEDS} seeds showed ${symptom}`);
});
