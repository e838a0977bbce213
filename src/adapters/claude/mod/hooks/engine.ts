// The part of Claude Code's mod interface that we use. Its own declarations come only with the program.

type Piece = { stream: "stdout" | "stderr"; text: string } | { exit: { code: number | null } };

/** What a hook gets as `$`. Claude Code reads its uses off the source, so each call is spelled out. */
export interface Engine {
  command: { register(spec: { name: string; description: string; immediate: true }): Promise<unknown> };
  env: {
    get(name: string): Promise<string | undefined>;
    set(name: string, value: string): Promise<unknown>;
  };
  process: {
    open(request: { argv: string[] }): Promise<{ token: unknown }>;
    read(request: { token: unknown }): Promise<Piece>;
    send(request: { token: unknown; text: string }): Promise<void>;
  };
  prompt: {
    fill(draft: { text: string }): Promise<unknown>;
    submit(prompt: { text: string }): Promise<{ drop?: string }>;
  };
  session: {
    append(row: { message: { type: "user"; name: string; content: object[] } }): Promise<{ deny?: string }>;
    compact(request: { instructions?: string }): Promise<{ skip?: string }>;
    id(): Promise<string>;
    model(): Promise<string>;
    usage(): Promise<{ context: { tokens?: number; window: number }; cost?: { usd: number } }>;
  };
  tool: {
    call(call: { tool: "TaskStop"; task_id: string }): Promise<unknown>;
    register(spec: { name: string; isDeferred: false }): Promise<unknown>;
  };
  turn: { abort(turn: { turnId: string }): Promise<void> };
  ui: {
    invalidate(event: "ui.render"): void;
    log(line: string): void;
    resolve(site: unknown): { Text(props: { color: string; children: string }): unknown };
    status(line: string | undefined): void;
  };
}

export interface ToolResult {
  deny?: string;
  result?: string | { backgroundTaskId?: string; agentId?: string; isAsync?: boolean };
}

/** Set in the events of a subagent. */
interface InLoop {
  agentId?: string;
}

type Origin = { kind: string; name?: string };

/** Each event's input, and its result where we read or make one. */
interface Events {
  "classic.PostModelSwitch": [unknown];
  "classic.PostToolBatch": [{ agent_id?: string }];
  "classic.StopFailure": [{ agent_id?: string; error: string; last_assistant_message?: string }];
  "command.run": [{ command: string }, { text: string }];
  "prompt.change": [{ text: string }];
  "prompt.compose": [unknown, { sections: { id: string; text: string; scope: string }[] }];
  "prompt.submit": [
    { text: string; origin: Origin; command?: unknown; attachments?: unknown },
    { drop?: string },
  ];
  "session.append": [InLoop & { origin: Origin }];
  "session.compact": [InLoop & { trigger: string }];
  "session.end": [{ reason: string }];
  "session.load": [unknown];
  "session.start": [{ isInteractive: boolean }];
  "session.state": [{ status: string }];
  "session.stop": [unknown];
  "tool.run": [InLoop & { tool: string; tool_use_id: string }, ToolResult];
  "turn.complete": [InLoop & { reason: string; answer: string }];
  "turn.start": [InLoop & { turnId: string }];
  "ui.render": [unknown];
}

type ResultOf<Name extends keyof Events> = Events[Name] extends [unknown, infer Result] ? Result : unknown;

type Hook<Name extends keyof Events> = (
  $: Engine,
  e: Events[Name][0],
  next: (e: Events[Name][0]) => Promise<ResultOf<Name>>,
) => ResultOf<Name> | Promise<ResultOf<Name>>;

type Response = AsyncGenerator<unknown, { stopReason: string | null }>;

type NextStep = ((e: InLoop) => Response) & { signal: AbortSignal };

export interface On {
  (name: "turn.step", hook: ($: Engine, e: InLoop, next: NextStep) => Response): void;
  <Name extends keyof Events>(name: Name, hook: Hook<Name>): void;
  <Name extends keyof Events>(name: Name, matcher: object, hook: Hook<Name>): void;
}
