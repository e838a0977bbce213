import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import type { RequestBody } from "./dialects/completions.ts";
import {
  type Conversation,
  type Dialect,
  type FullReply,
  type ToolCall,
  textOf,
} from "./dialects/dialect.ts";
import { DIALECTS } from "./dialects/index.ts";
import { Log } from "./wait.ts";

/** An agent sends this variable's value as its API key, which tells the model whose script to follow. */
const TERMINAL_VARIABLE = "SCRIPTED_TERMINAL";

export interface ModelRequest extends Conversation {
  /** The role and the text of the last message. */
  role: string;
  text: string;
  /** The text of every message since the model last spoke. */
  unanswered: string;
  body: RequestBody;
  /** `performance.now()` when the request had arrived in full, and when its reply ended. */
  arrivedAt: number;
  endedAt?: number;
  /** Settles when the exchange is over; `aborted` if Pi hung up before the reply. */
  outcome: Promise<"replied" | "aborted">;
}

export type Reply = string | ToolCall | ToolCall[] | FullReply;

/** Where a script returns nothing, the model says "ok". */
export type Script = (request: ModelRequest) => Reply | undefined | Promise<Reply | undefined>;

export const call = (tool: string, args: object = {}): ToolCall => ({ tool, args });

/** A reply that keeps its request open until `release` is called. */
export function hold(): Promise<Reply | undefined> & { release(reply?: Reply): void } {
  const { promise, resolve } = Promise.withResolvers<Reply | undefined>();
  return Object.assign(promise, { release: resolve });
}

/** The model as one terminal sees it. It outlives a restart of that terminal. */
export class TerminalModel {
  script: Script = () => undefined;
  readonly requests: Log<ModelRequest>;
  /** The environment that makes a Pi use this model. */
  readonly env: Record<string, string>;
  readonly #cues: { cue: string; reply: Reply | Promise<Reply | undefined> }[] = [];

  constructor(name: string) {
    this.requests = new Log(`the model requests of ${name}`, (request) => request.unanswered);
    this.env = { [TERMINAL_VARIABLE]: encodeURIComponent(name) };
  }

  /** Gives `reply` once, ahead of the script, when the model is next told something that contains `cue`. */
  on(cue: string, reply: Reply | Promise<Reply | undefined>): void {
    this.#cues.push({ cue, reply });
  }

  async answer(request: ModelRequest): Promise<Reply> {
    this.requests.push(request);
    const index = this.#cues.findIndex(({ cue }) => !request.isSummary && request.unanswered.includes(cue));
    const reply = index < 0 ? this.script(request) : this.#cues.splice(index, 1)[0]?.reply;
    return (await reply) ?? "ok";
  }
}

/** A scripted stand-in for the model providers, on loopback. */
export class Model {
  readonly #terminals = new Map<string, TerminalModel>();
  readonly #server = createServer((request, response) => this.#serve(request, response));
  readonly #onFault: (fault: string) => void;

  constructor(onFault: (fault: string) => void) {
    this.#onFault = onFault;
  }

  get url(): string {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  /** Starts serving, and returns the provider's entry for Pi's models.json. */
  async listen(): Promise<object> {
    // Closing an idle connection could race with Pi's next request on it.
    this.#server.keepAliveTimeout = 0;
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    return {
      baseUrl: `${this.url}/v1`,
      api: "openai-completions",
      apiKey: `$${TERMINAL_VARIABLE}`,
      models: [
        ...["m", "other"].map((id) => ({ id, contextWindow: 128_000 })),
        {
          id: "scripted",
          contextWindow: 200_000,
          cost: { input: 3, output: 15, cacheRead: 0, cacheWrite: 0 },
        },
      ],
    };
  }

  of(name: string): TerminalModel {
    const terminal = this.#terminals.get(name) ?? new TerminalModel(name);
    this.#terminals.set(name, terminal);
    return terminal;
  }

  close(): void {
    this.#server.close().closeAllConnections();
  }

  async #serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const { authorization = "", "x-api-key": key = authorization.replace("Bearer ", "") } = incoming.headers;
    const name = decodeURIComponent(String(key));
    const dialect = DIALECTS[new URL(incoming.url ?? "", this.url).pathname];
    if (!dialect) return void response.writeHead(404).end();
    const outcome = new Promise<"replied" | "aborted">((resolve) => {
      response.on("close", () => resolve(response.writableEnded ? "replied" : "aborted"));
    });
    // Pi may be killed halfway through its request.
    const body = (await json(incoming).catch(() => undefined)) as never;
    if (!body) return void response.destroy();
    const request = {
      arrivedAt: performance.now(),
      outcome,
      body,
      ...digest(dialect.read(body)),
    } as ModelRequest;
    if (request.isAside) return respond(response, dialect, body, { text: "ok" });
    const reply = await this.of(name)
      .answer(request)
      .catch((error: Error) => {
        this.#onFault(`The script of ${name} threw: ${error.stack}`);
        return { status: 400, text: error.message };
      });
    if (response.destroyed) return;
    respond(response, dialect, body, expand(reply));
    request.endedAt = performance.now();
  }
}

function digest(conversation: Conversation) {
  const { messages } = conversation;
  const unanswered = textOf(messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1));
  return { ...conversation, ...messages.at(-1), unanswered };
}

function expand(reply: Reply): FullReply {
  if (typeof reply === "string") return { text: reply };
  if (Array.isArray(reply)) return { calls: reply };
  return "tool" in reply ? { calls: [reply] } : reply;
}

function respond(response: ServerResponse, dialect: Dialect, body: never, reply: FullReply): void {
  const { status, text: message = "scripted failure" } = reply;
  if (status) {
    response.writeHead(status, { "content-type": "application/json" });
    response.end(JSON.stringify(dialect.failure?.(message) ?? { error: { message } }));
    return;
  }
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.end(`${dialect.stream(reply, body).join("\n\n")}\n\n`);
}
