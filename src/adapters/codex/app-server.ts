import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { stripVTControlCharacters } from "node:util";
import split from "split2";
import type { Message, Params, Reply } from "./protocol.ts";

/** How long it may take to save its threads and end its commands, once its input has closed. */
const EXIT_MS = 5000;
const STDERR_CHARS = 2000;

export interface Command {
  program: string;
  args: string[];
  env: NodeJS.ProcessEnv;
  cwd: string;
}

/** A `codex app-server` process, which speaks JSON-RPC on stdio, one message a line. */
export class AppServer {
  /** Resolves to its last line on stderr. */
  readonly exited: Promise<string>;
  private readonly child: ChildProcessWithoutNullStreams;
  private readonly calls = new Map<unknown, (reply: Reply) => void>();
  private callCount = 0;

  /** `listener` gets all but the replies to `call`. */
  constructor({ program, args, env, cwd }: Command, listener: (message: Message, line: string) => void) {
    this.child = spawn(program, ["app-server", ...args], { env, cwd });
    const { stdin, stdout, stderr } = this.child;
    let complaints = "";
    // Its exit says more than a broken pipe does.
    stdin.on("error", () => {});
    stdout.pipe(split()).on("data", (line: string) => this.receive(line, listener));
    stderr.setEncoding("utf8").on("data", (chunk: string) => {
      complaints = (complaints + chunk).slice(-STDERR_CHARS);
    });
    this.exited = new Promise((resolve) => {
      this.child.on("error", (error) => resolve(error.message));
      this.child.on("close", () =>
        resolve(stripVTControlCharacters(complaints).trim().split("\n").at(-1) ?? ""),
      );
    });
  }

  send(line: string): void {
    this.child.stdin.write(`${line}\n`);
  }

  /** Takes a callback, as a promise would settle only after the notifications that follow the reply. */
  call(method: string, params: Params, replied: (reply: Reply) => void): void {
    const id = `pi-link-${this.callCount++}`;
    this.calls.set(id, replied);
    this.send(JSON.stringify({ id, method, params }));
  }

  async close(): Promise<void> {
    const timer = setTimeout(() => {
      this.child.kill("SIGKILL");
      // A process that it started may have inherited these.
      this.child.stdout.destroy();
      this.child.stderr.destroy();
    }, EXIT_MS);
    this.child.stdin.end();
    await this.exited;
    clearTimeout(timer);
  }

  private receive(line: string, listener: (message: Message, line: string) => void): void {
    const message = parseMessage(line);
    const replied = message.method === undefined ? this.calls.get(message.id) : undefined;
    if (replied) {
      this.calls.delete(message.id);
      replied({ result: message.result, error: message.error });
    } else listener(message, line);
  }
}

/** What is no JSON is left for its recipient to judge. */
export function parseMessage(text: string): Message {
  try {
    return JSON.parse(text) ?? {};
  } catch {
    return {};
  }
}
