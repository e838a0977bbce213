import type { ChildLine, Command, Event, EventOf, Replies } from "../../protocol.ts";
import type { Engine } from "./engine.ts";

/** All that the child needs of Claude Code. */
export interface Host {
  read(): ReturnType<Engine["process"]["read"]>;
  send(text: string): Promise<void>;
  /** The next line waits for the promise, if there is one. */
  perform(command: Command): Promise<void> | undefined;
  /** Describes the session as it is now. */
  measure(): Promise<Event>;
}

/**
 * The Node process that is the member. While there is none, events go nowhere and replies are undefined.
 *
 * Claude Code cancels the calls of a hook whose turn is aborted. So hooks only queue their events, and every
 * call is made from the two loops of `serve`, which belong to no turn.
 */
export class Child {
  private isRunning = false;
  private readonly outbox: ((Event & { id?: string }) | "measure")[] = [];
  private wakeWriter: (() => void) | undefined;
  private readonly waiting = new Map<string, (value: unknown) => void>();
  private lastId = 0;

  tell(event: (Event & { id?: string }) | "measure"): void {
    if (this.isRunning) this.outbox.push(event);
    this.wakeWriter?.();
  }

  async ask<Name extends keyof Replies>(
    event: EventOf<Name> & { type: Name },
  ): Promise<Replies[Name] | undefined> {
    if (!this.isRunning) return undefined;
    const id = String(++this.lastId);
    const reply = new Promise((resolve) => this.waiting.set(id, resolve));
    this.tell({ ...event, id });
    return reply as Promise<Replies[Name]>;
  }

  /** Runs until it exits. Rejects with what it wrote to stderr, unless it left in good order. */
  async serve(host: Host): Promise<void> {
    this.isRunning = true;
    try {
      await Promise.race([this.read(host), this.write(host)]);
    } finally {
      this.isRunning = false;
      for (const resolve of this.waiting.values()) resolve(undefined);
    }
  }

  private async write(host: Host): Promise<void> {
    for (;;) {
      const next = this.outbox.shift();
      if (!next) {
        await new Promise<void>((resolve) => {
          this.wakeWriter = resolve;
        });
        continue;
      }
      const event = next === "measure" ? await host.measure() : next;
      // If it has exited, the reader says why.
      await host.send(`${JSON.stringify(event)}\n`).catch(() => {});
    }
  }

  private async read(host: Host): Promise<void> {
    const output = { stdout: "", stderr: "" };
    for (;;) {
      const piece = await host.read();
      if ("exit" in piece) {
        if (piece.exit.code === 0) return;
        throw new Error(output.stderr.trim() || "Its link process was killed. Launch it again.");
      }
      output[piece.stream] += piece.text;
      const lines = output.stdout.split("\n");
      output.stdout = lines.pop() ?? "";
      for (const line of lines.map((each): ChildLine => JSON.parse(each))) {
        if (line.type === "reply") {
          this.waiting.get(line.id)?.(line.value);
          this.waiting.delete(line.id);
        } else await host.perform(line);
      }
    }
  }
}
