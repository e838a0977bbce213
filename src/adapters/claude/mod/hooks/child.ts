import type { ChildLine, Command, Event, EventOf, Replies } from "../../protocol.ts";
import type { Engine } from "./engine.ts";

/** The open pipes of a process, as Claude Code offers them. */
export interface Pipes {
  read(): ReturnType<Engine["process"]["read"]>;
  send(text: string): Promise<void>;
}

/** The Node process that is the member. While there is none, events go nowhere and replies are undefined. */
export class Child {
  private pipes: Pipes | undefined;
  private readonly waiting = new Map<string, (value: unknown) => void>();
  private lastId = 0;

  tell(event: Event & { id?: string }): void {
    // If it has exited, `serve` says why.
    this.pipes?.send(`${JSON.stringify(event)}\n`).catch(() => {});
  }

  async ask<Name extends keyof Replies>(
    event: EventOf<Name> & { type: Name },
  ): Promise<Replies[Name] | undefined> {
    if (!this.pipes) return;
    const id = String(++this.lastId);
    const reply = new Promise((resolve) => this.waiting.set(id, resolve));
    this.tell({ ...event, id });
    return reply as Promise<Replies[Name]>;
  }

  /** Passes on its commands until it exits. Rejects with what it wrote to stderr, unless it left in order. */
  async serve(pipes: Pipes, perform: (command: Command) => void): Promise<void> {
    this.pipes = pipes;
    const output = { stdout: "", stderr: "" };
    try {
      for (;;) {
        const piece = await pipes.read();
        if ("exit" in piece) {
          if (piece.exit.code === 0) return;
          throw new Error(output.stderr.trim() || "Its process was killed. Launch it again.");
        }
        output[piece.stream] += piece.text;
        const lines = output.stdout.split("\n");
        output.stdout = lines.pop() ?? "";
        for (const line of lines) this.received(JSON.parse(line), perform);
      }
    } finally {
      this.pipes = undefined;
      for (const resolve of this.waiting.values()) resolve(undefined);
    }
  }

  private received(line: ChildLine, perform: (command: Command) => void): void {
    if (line.type === "reply") {
      this.waiting.get(line.id)?.(line.value);
      this.waiting.delete(line.id);
    } else perform(line);
  }
}
