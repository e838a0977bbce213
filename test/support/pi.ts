// biome-ignore-all lint/suspicious/noExplicitAny: Pi's JSON differs by version, and tests assert on its shape.
import { randomUUID } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { type Child, describeExit, type Exit } from "./child.ts";
import { textOf } from "./dialects/dialect.ts";
import { call, type Reply, type Script, type TerminalModel } from "./model.ts";
import { PROJECT_ROOT, type Sandbox, type SpawnOptions } from "./sandbox.ts";
import { Log } from "./wait.ts";

export const EXTENSION = join(PROJECT_ROOT, "src/extension/index.ts");

type Json = Record<string, any>;

export interface PiOptions extends SpawnOptions {
  script?: Script;
  args?: string[];
  /** Replaces top-level keys of the sandbox's settings.json, for this terminal alone. */
  settings?: object;
  /** `false` leaves out `--link-name=NAME`. */
  link?: boolean;
  /** `false` starts bare Pi. */
  extension?: boolean;
  /** What starts Pi, if not `pi`. */
  command?: string[];
}

interface ToolResult {
  tool: string;
  text: string;
  details: any;
  isError: boolean;
}

/** How to start the terminal `name`, in any of Pi's modes. */
export function invocation(sandbox: Sandbox, name: string, options: PiOptions) {
  const { extension = true, link = extension, args = [], script, settings, cwd } = options;
  const model = sandbox.model.of(name);
  if (script) model.script = script;
  return {
    args: [...(extension ? ["-e", EXTENSION] : []), ...(link ? [`--link-name=${name}`] : []), ...args],
    cwd,
    env: {
      ...model.env,
      ...(settings && { PI_CODING_AGENT_DIR: sandbox.agentDirWith(settings) }),
      ...options.env,
    },
  };
}

/** Runs `pi -p PROMPT` to its end. */
export function printPi(
  sandbox: Sandbox,
  name: string,
  prompt: string,
  options: PiOptions = {},
): Promise<Exit> {
  const { args, ...where } = invocation(sandbox, name, options);
  return sandbox.run("pi", ["-p", prompt, ...args], where);
}

/** Starts Pi in RPC mode, and waits until it takes commands. */
export async function startPi(sandbox: Sandbox, name: string, options: PiOptions = {}): Promise<Pi> {
  const pi = new Pi(sandbox, name, options);
  await pi.state();
  return pi;
}

/** A session file's entries, header first; none if Pi has not made the file yet. */
export function readSession(path: string): Json[] {
  if (!existsSync(path)) return [];
  const wholeLines = readFileSync(path, "utf8").split("\n").slice(0, -1);
  return wholeLines.map((line) => JSON.parse(line));
}

export class Pi {
  readonly name: string;
  readonly model: TerminalModel;
  readonly child: Child;
  /** All that Pi writes to stdout: events, responses and UI requests. */
  readonly events: Log<Json>;
  /** Each `ui.notify`, without colours. */
  readonly notices: Log<{ text: string; level: string }>;
  /** Each `ui.setStatus`, without colours; "" when it is cleared. */
  readonly footer: Log<string>;
  readonly toolResults: Log<ToolResult>;
  readonly #cwd: string;
  readonly #faults: string[];

  constructor(sandbox: Sandbox, name: string, options: PiOptions) {
    const { args, ...where } = invocation(sandbox, name, options);
    this.name = name;
    this.model = sandbox.model.of(name);
    this.events = new Log(`the events of ${name}`);
    this.notices = new Log(`the notices of ${name}`, (notice) => notice.text);
    this.footer = new Log(`the footer of ${name}`);
    this.toolResults = new Log(`the tool results of ${name}`, (result) => result.text);
    this.#cwd = sandbox.dir(where.cwd);
    this.#faults = sandbox.faults;
    const [command = "pi", ...before] = options.command ?? [];
    this.child = sandbox.spawn(command, [...before, "--mode", "rpc", ...args], where);
    this.child.stdout.subscribe((line) => this.#receive(line));
    this.child.exited.then((exit) => {
      const reason = describeExit(name, exit);
      if (!this.child.dismissed) this.#faults.push(reason);
      for (const log of [this.events, this.notices, this.footer, this.toolResults]) log.end(reason);
    });
  }

  /** Sends an RPC command and returns its data. A refusal throws. */
  async rpc(type: string, fields: Json = {}): Promise<any> {
    const id = randomUUID();
    const isResponse = (event: Json) => event.type === "response" && event.id === id;
    const pending = this.events.next(
      Object.assign(isResponse, { toString: () => `the response to ${type}` }),
    );
    this.write({ id, type, ...fields });
    const response = await pending;
    if (!response.success) throw new Error(`${this.name} refused ${type}: ${response.error}`);
    return response.data;
  }

  /** Sends a line that gets no response, such as the answer to a dialog. */
  write(line: Json): void {
    this.child.process.stdin.write(`${JSON.stringify(line)}\n`);
  }

  /** Submits a prompt, which the model answers with `reply` if given. Returns once Pi has accepted it. */
  async prompt(message: string, reply?: Reply | Promise<Reply | undefined>): Promise<void> {
    if (reply) this.model.on(message, reply);
    await this.rpc("prompt", { message });
  }

  /** Like `prompt`, but returns when the run has settled. */
  async run(message: string, reply?: Reply): Promise<void> {
    await this.prompt(message, reply);
    await this.#settledSince(this.events.items.findLastIndex((event) => event.command === "prompt"));
  }

  /** Has the model call one tool, and returns the result when the run has settled. */
  async call(tool: string, args: object = {}): Promise<ToolResult> {
    const from = this.toolResults.items.length;
    await this.run(`Call ${tool}.`, call(tool, args));
    return this.toolResults.find((result) => result.tool === tool, { from });
  }

  /** Runs a slash command, and returns the text of the first notice that follows. */
  async slash(command: string): Promise<string> {
    const [notice] = await Promise.all([this.notices.next(), this.prompt(command)]);
    return notice.text;
  }

  /** Returns once the current run has settled; at once if there is none. */
  async settled(): Promise<void> {
    const from = this.events.items.length;
    if ((await this.state()).isStreaming) await this.#settledSince(from);
  }

  /** What the Esc key does in the TUI. */
  async escape(): Promise<void> {
    await this.rpc("clear_queue");
    await this.rpc("abort");
  }

  state(): Promise<Json> {
    return this.rpc("get_state");
  }

  /** The session's entries, as Pi holds them. */
  async entries(): Promise<Json[]> {
    return (await this.rpc("get_entries")).entries;
  }

  /** Where the session is saved: for `readSession`, or for `--session` after a restart. */
  async sessionFile(): Promise<string> {
    return resolve(this.#cwd, (await this.state()).sessionFile);
  }

  /** Asks Pi to shut down in good order. */
  quit(): Promise<Exit> {
    this.child.dismissed = true;
    this.child.process.stdin.end();
    return this.child.exited;
  }

  #settledSince(from: number): Promise<Json> {
    return this.events.find((event) => event.type === "agent_settled", { from });
  }

  #receive(line: string): void {
    let event: Json;
    try {
      event = JSON.parse(line);
    } catch {
      // Only a killed Pi may leave half a line.
      if (!this.child.dismissed) this.#faults.push(`${this.name} wrote to its RPC stream: ${line}`);
      return;
    }
    if (event.type === "extension_error") {
      this.#faults.push(`An extension of ${this.name} failed in ${event.event}: ${event.error}`);
    } else if (event.type === "tool_execution_end") {
      const { content, details } = event.result;
      this.toolResults.push({ tool: event.toolName, text: textOf(content), details, isError: event.isError });
    } else if (event.method === "notify") {
      this.notices.push({ text: stripVTControlCharacters(event.message), level: event.notifyType ?? "info" });
    } else if (event.method === "setStatus") {
      this.footer.push(stripVTControlCharacters(event.statusText ?? ""));
    }
    this.events.push(event);
  }
}
