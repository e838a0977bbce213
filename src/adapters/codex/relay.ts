import type { WebSocket } from "ws-npm";
import { messageOf } from "../../link/base/errors.ts";
import { AppServer, type Command, parseMessage } from "./app-server.ts";
import type { Message, Params, Reply, Request } from "./protocol.ts";

/** Whatever these throw goes to `failed`, and the message that caused it still reaches its recipient. */
export interface RelayListener {
  /** Returns true if it has taken over this request of the TUI. */
  intercept(relay: Relay, request: Request): boolean;
  notified(relay: Relay, method: string, params: Params): void;
  closed(relay: Relay): void;
  /** The app-server has ended without ever having spoken. */
  failedToStart(complaint: string): void;
  failed(reason: string): void;
}

/** Passes messages between one connection of the TUI and an app-server of its own. The two end together. */
export class Relay {
  private readonly tui: WebSocket;
  private readonly server: AppServer;
  private readonly listener: RelayListener;

  constructor(tui: WebSocket, command: Command, listener: RelayListener) {
    this.tui = tui;
    this.listener = listener;
    let hasSpoken = false;
    this.server = new AppServer(command, ({ id, method, params }, line) => {
      hasSpoken = true;
      tui.send(line);
      if (method && params && id === undefined) this.guard(() => listener.notified(this, method, params));
    });
    tui.on("message", (data) => {
      const line = data.toString();
      const { id, method, params } = parseMessage(line);
      const isRequest = method && params && id !== undefined;
      if (!(isRequest && this.guard(() => listener.intercept(this, { id, method, params }))))
        this.server.send(line);
    });
    // A close follows each error.
    tui.on("error", () => {});
    tui.on("close", () => {
      listener.closed(this);
      void this.close();
    });
    void this.server.exited.then((complaint) => {
      if (!hasSpoken && tui.readyState === tui.OPEN) listener.failedToStart(complaint);
      tui.terminate();
    });
  }

  /** Makes a request of which the TUI knows nothing. */
  call(method: string, params: Params, replied: (reply: Reply) => void): void {
    this.server.call(method, params, (reply) => this.guard(() => replied(reply)));
  }

  /** Passes on a request of the TUI, and shows its reply to `replied` once the TUI has it. */
  forward({ id, method, params }: Request, replied: (reply: Reply) => void): void {
    this.call(method, params, (reply) => {
      this.tell({ id, ...reply });
      replied(reply);
    });
  }

  /** Sends the TUI a message of which the app-server knows nothing. */
  tell(message: Message): void {
    this.tui.send(JSON.stringify(message));
  }

  close(): Promise<void> {
    return this.server.close();
  }

  private guard<T>(work: () => T): T | undefined {
    try {
      return work();
    } catch (error) {
      this.listener.failed(messageOf(error));
      return undefined;
    }
  }
}
