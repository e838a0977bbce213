// The contract that every adapter keeps. Each kind of member is driven as its real reader would drive it.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { test } from "../cli/fixtures.ts";
import { hold, type ModelRequest, type Reply, type TerminalModel } from "./model.ts";
import type { Sandbox } from "./sandbox.ts";
import { askIds, messagesIn, numbers } from "./team.ts";
import { until } from "./wait.ts";

/** What its reader got in one go. */
interface Reading {
  /** Each as `sender: text`, without the link's notices. */
  messages: string[];
  asks: string[];
  text: string;
}

/** A member named `w`. */
export interface Reader {
  /** The next reading that wakes it. An agent stays in that run until it is told to do something. */
  read(): Promise<Reading>;
  send(to: string, message: string, reply_to?: string): Promise<unknown>;
  ask(to: string[], message: string): Promise<unknown>;
  /** All that it has been shown, once that includes `text`. */
  isTold(text: string): Promise<unknown>;
  /** Ends its process, and with it all that it had in mind. */
  quit(): Promise<unknown>;
}

export const readingOf = (text: string): Reading => ({
  messages: messagesIn(text),
  asks: askIds(text),
  text,
});

/** Reads until it has `count` messages. */
async function readAll(w: Reader, count: number): Promise<string[]> {
  const messages: string[] = [];
  while (messages.length < count) messages.push(...(await w.read()).messages);
  return messages;
}

/** Declares the tests, for a reader that takes at most `mostBytes` at a time. */
export function keepsTheContract(start: (sandbox: Sandbox) => Promise<Reader>, mostBytes: number): void {
  test("gets its messages once and in order, through a change of hub", async ({ sandbox, startScript }) => {
    const [host, lead] = [await startScript("host"), await startScript("lead")];
    const w = await start(sandbox);
    const texts = numbers(50);
    for (const text of texts.slice(0, 25)) await lead.send("w", text);
    const first = await readAll(w, 1);
    await host.leave();
    for (const text of texts.slice(25)) await lead.send("w", text);
    expect([...first, ...(await readAll(w, 50 - first.length))]).toEqual(
      texts.map((text) => `lead: ${text}`),
    );
  });

  test("gives each task its own answer", async ({ sandbox, startScript }) => {
    const lead = await startScript("lead");
    const w = await start(sandbox);
    const answers = Promise.all(numbers(3).map((text) => lead.ask("w", text)));
    for (let done = 0; done < 3; ) {
      const { messages, asks } = await w.read();
      for (const [index, ask] of asks.entries()) await w.send("lead", `Done: ${messages[index]}`, ask);
      done += asks.length;
    }
    expect((await answers).flat()).toEqual(
      numbers(3).map((text) => ({ from: "w", outcome: "answered", text: `Done: lead: ${text}` })),
    );
  });

  test("never sees a task that was withdrawn", async ({ sandbox, startScript }) => {
    const lead = await startScript("lead");
    const w = await start(sandbox);
    await lead.ask("w", "Too late", { timeoutSeconds: 0.01 });
    await lead.send("w", "Next");
    expect((await w.read()).messages).toEqual(["lead: Next"]);
  });

  test("is told when its task is cancelled", async ({ sandbox, cli, startScript }) => {
    await startScript("host");
    const w = await start(sandbox);
    const asking = cli.start("ask", "w", "Ponder");
    const [ask] = (await w.read()).asks;
    asking.signal("SIGINT");
    await asking.exited;
    expect(await w.isTold(`${ask} from`)).toBe(true);
  });

  test("fails the task that it has read, and keeps the next, when it restarts", async ({
    sandbox,
    startScript,
  }) => {
    const lead = await startScript("lead");
    const w = await start(sandbox);
    const first = lead.ask("w", "First");
    await w.read();
    await until(() => !lead.roster().at(-1).waiting);
    const second = lead.ask("w", "Second");
    await until(() => lead.roster().at(-1).waiting);
    await w.quit();
    const again = await start(sandbox);
    expect(await first).toMatchObject([{ outcome: "failed" }]);
    await again.send("lead", "Done", (await until(async () => (await again.read()).asks[0])) as string);
    expect(await second).toMatchObject([{ outcome: "answered", text: "Done" }]);
  });

  test("gets the outcomes of its ask together, and no more than it can hold", async ({
    sandbox,
    startScript,
  }) => {
    const helpers = await Promise.all(["a", "b"].map(startScript));
    const w = await start(sandbox);
    await w.ask(["a", "b"], "Report");
    const report = (name: string) => name.repeat(200_000);
    for (const helper of helpers) {
      await helper.send("w", report(helper.name), { replyTo: (await helper.receive()).ask });
    }
    const { text } = await w.read();
    expect(text.length).toBeLessThanOrEqual(mostBytes);
    const path = /Read (\S+) before you answer/.exec(text)?.[1];
    expect(path?.startsWith(join(sandbox.linkDir, "overflow")) ?? false).toBe(mostBytes < 400_000);
    const whole = path ? readFileSync(path, "utf8") : text;
    expect(helpers.map(({ name }) => whole.includes(report(name)))).toEqual([true, true]);
  });
}

/** An agent's scripted model that stays in each run that mail starts, until it is told what to do there. */
export class HeldRuns {
  readonly #model: TerminalModel;
  readonly #replies = new Map<object, ReturnType<typeof hold>>();
  #from: number;
  #open: ReturnType<typeof hold> | undefined;

  constructor(model: TerminalModel) {
    this.#model = model;
    this.#from = model.requests.items.length;
    model.script = (request) => {
      if (!request.unanswered.includes("[Link:")) return undefined;
      this.#replies.set(request, hold());
      return this.#replies.get(request);
    };
  }

  /** The next request that has mail. */
  async next(): Promise<ModelRequest> {
    const { requests } = this.#model;
    const request = await requests.find("[Link:", { from: this.#from });
    this.#from = requests.items.indexOf(request) + 1;
    await until(() => this.#replies.has(request));
    this.#open = this.#replies.get(request);
    return request;
  }

  /** Gives the reply to the run that is held. False if there is none. */
  release(reply?: Reply): boolean {
    const open = this.#open;
    this.#open = undefined;
    open?.release(reply);
    return open !== undefined;
  }
}
