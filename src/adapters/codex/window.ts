import type { ToolResult } from "../../link/agent/tools.ts";
import { readSavedSession } from "../saved.ts";
import { type AdapterOptions, CodexAdapter } from "./adapter.ts";
import { withLayers } from "./profile.ts";
import { Opened, type Params, type Reply, type Request, read } from "./protocol.ts";
import type { Relay, RelayListener } from "./relay.ts";
import { show } from "./screen.ts";
import type { ToolHost } from "./tools.ts";

const OPENS_THREAD = new Set(["thread/start", "thread/resume", "thread/fork"]);
const PROMPTS = new Set(["turn/start", "turn/steer"]);
const STARTS_TURN = new Set(["thread/compact/start", "thread/shellCommand", "review/start"]);

interface WindowOptions extends AdapterOptions {
  version: string;
  /** Whether to go on with the member's last thread. If not, the user's flags choose one. */
  resumes: boolean;
  /** The configuration that the app-server cannot load by itself, lowest first. */
  layers: unknown[];
  /** The parameters that this launch has not set, and that a thread which resumes therefore keeps. */
  unset: string[];
}

/** One Codex TUI. It is a member from when it shows a thread until it ends, or its protocol proves to differ. */
export class Window implements RelayListener, ToolHost {
  /** Why the app-server would not start. */
  falseStart: string | undefined;
  private readonly options: WindowOptions;
  private adapter: CodexAdapter | undefined;
  private toResume: string | undefined;
  private leaving: Promise<void> | undefined;
  private isOver = false;

  constructor(options: WindowOptions) {
    this.options = options;
    this.toResume = options.resumes ? readSavedSession(options.config, options)?.id : undefined;
  }

  intercept(relay: Relay, request: Request): boolean {
    const { method, params } = request;
    // The TUI starts ephemeral threads for its own ends, such as a title.
    if (OPENS_THREAD.has(method) && !(method === "thread/start" && params.ephemeral)) {
      this.open(relay, { ...request, params: withLayers(params, this.options.layers) });
      return true;
    }
    const adapter = this.adapterFor(params.threadId, relay);
    if (adapter && PROMPTS.has(method)) adapter.prompted(request);
    else if (adapter && STARTS_TURN.has(method)) relay.forward(request, adapter.thread.expectTurn());
    else return false;
    return true;
  }

  notified(relay: Relay, method: string, params: Params): void {
    if (method === "skills/changed") this.adapter?.thread.skills.load();
    this.adapterFor(params.threadId, relay)?.thread.notified(method, params);
  }

  /** The TUI may yet connect again, and then joins anew. */
  closed(relay: Relay): void {
    if (relay === this.adapter?.thread.relay) this.leave("Its Codex ended before it answered.");
  }

  failedToStart(complaint: string): void {
    if (!this.adapter && !this.leaving) this.falseStart ??= complaint;
  }

  failed(reason: string): void {
    if (this.isOver) return;
    const message = describeFailure(this.options.version, reason);
    if (this.adapter) show(this.adapter.thread, message);
    // There is no transcript to add it to.
    else process.once("exit", () => console.error(message));
    void this.close(message);
  }

  async callTool(threadId: unknown, name: string, args: unknown, signal: AbortSignal): Promise<ToolResult> {
    const adapter = this.adapterFor(threadId);
    if (adapter) return adapter.terminal.callTool(name, args, { signal });
    const text = "This thread is not on the link. Only the main thread of a linked window is.";
    return { text, details: {}, isError: true };
  }

  /** `reason` is what the asker of a running task is told. */
  async close(reason = "Its user ended its session."): Promise<void> {
    this.isOver = true;
    this.leave(reason);
    await this.leaving;
  }

  private leave(reason: string): void {
    if (this.adapter) this.leaving = this.adapter.close({ is: "failed", reason });
    this.adapter = undefined;
  }

  private adapterFor(threadId: unknown, relay = this.adapter?.thread.relay): CodexAdapter | undefined {
    const thread = this.adapter?.thread;
    return thread?.id === threadId && thread?.relay === relay ? this.adapter : undefined;
  }

  private open(relay: Relay, request: Request): void {
    const { toResume } = this;
    this.toResume = undefined;
    if (toResume && request.method === "thread/start") this.resume(relay, request, toResume);
    else relay.forward(request, (reply) => this.opened(relay, request.method, reply));
  }

  /**
   * Turns the TUI's first `thread/start` into a `thread/resume`. `codex resume --remote` would refuse
   * the user's sandbox and approval flags, and exit if the thread is gone. The result holds the whole history,
   * which Codex deprecates, but a TUI that believes its thread to be new would not fetch any.
   */
  private resume(relay: Relay, request: Request, threadId: string): void {
    const opened = (reply: Reply): void => this.opened(relay, request.method, reply);
    // The defaults for a new thread may allow more than this one was given.
    const params = Object.entries(request.params).filter(([key]) => !this.options.unset.includes(key));
    relay.call("thread/resume", { ...Object.fromEntries(params), threadId }, ({ result, error }) => {
      if (!error) {
        relay.tell({ id: request.id, result });
        return opened({ result });
      }
      relay.forward(request, (reply) => {
        opened(reply);
        // Codex saves no thread before its first turn.
        if (this.adapter && !error.message.includes("no rollout found"))
          show(this.adapter.thread, `This is a new thread, as ${threadId} did not resume: ${error.message}`);
      });
    });
  }

  private opened(relay: Relay, method: string, { result, error }: Reply): void {
    if (error || this.isOver) return;
    const opened = read(Opened, result, `the result of ${method}`);
    if (opened.thread.ephemeral || opened.thread.parentThreadId) return;
    if (this.adapter) this.adapter.follow(relay, opened);
    else this.adapter = new CodexAdapter(this.options, relay, opened);
  }
}

export function describeFailure(version: string, reason: string): string {
  return (
    `pi-link cannot work with Codex ${version}: ${reason}. Codex goes on without the link. ` +
    "Update pi-link, or join through `pi-link mcp`."
  );
}
