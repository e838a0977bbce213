import type { LinkError } from "../base/errors.ts";
import type { Request } from "../protocol/frames.ts";
import type { Route } from "../protocol/values.ts";
import type { Wire } from "../protocol/wire.ts";

/** How much one client has in flight. It bounds the length of a hub's round, and so its host's stutter. */
const WINDOW_REQUESTS = 512;
const WINDOW_CHARS = 1 << 20;

interface Entry {
  readonly request: Request;
  readonly resolve: (routes: Route[]) => void;
  readonly reject: (error: LinkError) => void;
  /** It went out on a connection that was lost, so a hub may have stored it. */
  inDoubt: boolean;
}

/** Requests that no hub has ruled on yet. They go out in order, and again in order after each reconnect. */
export class Outbox {
  private wire: Wire | undefined;
  private unsent: Entry[] = [];
  private next = 0;
  private readonly inFlight = new Map<string, Entry>();
  private inFlightChars = 0;
  /** Stored, and now waiting to hear of their delivery. */
  private readonly awaitingReceipt = new Map<string, Entry>();

  get size(): number {
    return this.inFlight.size + this.unsent.length - this.next;
  }

  requests(): Request[] {
    return [...this.inFlight.values(), ...this.unsent.slice(this.next)].map(({ request }) => request);
  }

  add(request: Request, inDoubt = false): Promise<Route[]> {
    return new Promise((resolve, reject) => {
      this.unsent.push({ request, resolve, reject, inDoubt });
      this.pump();
    });
  }

  connected(wire: Wire): void {
    this.wire = wire;
    this.pump();
  }

  disconnected(): void {
    const sent = this.requeueSent();
    for (const entry of sent) entry.inDoubt = true;
  }

  accept(id: string, routes: Route[]): void {
    const entry = this.take(id);
    if (!entry) return;
    const { request } = entry;
    const underway = routes.some(({ state }) => state === "sent" || state === "queued");
    if (request.type === "chat" && request.receipt && underway) {
      this.awaitingReceipt.set(id, { ...entry, inDoubt: true });
    } else entry.resolve(routes);
  }

  refuse(id: string, error: LinkError): void {
    this.take(id)?.reject(error);
  }

  /** No hub can take mail. Requests in doubt stay, since calling them failed might be untrue. */
  failCertain(error: LinkError): void {
    this.requeueSent();
    for (const entry of this.unsent) if (!entry.inDoubt) entry.reject(error);
    this.unsent = this.unsent.filter(({ inDoubt }) => inDoubt);
  }

  failAll(error: LinkError): void {
    this.requeueSent();
    for (const entry of this.unsent.splice(0)) entry.reject(error);
  }

  /** Puts all that was sent back at the front, and returns it. */
  private requeueSent(): Entry[] {
    const sent = [...this.awaitingReceipt.values(), ...this.inFlight.values()];
    this.unsent = sent.concat(this.unsent.slice(this.next));
    this.next = 0;
    this.awaitingReceipt.clear();
    this.inFlight.clear();
    this.inFlightChars = 0;
    this.wire = undefined;
    return sent;
  }

  private take(id: string): Entry | undefined {
    const entry = this.inFlight.get(id) ?? this.awaitingReceipt.get(id);
    this.awaitingReceipt.delete(id);
    if (entry && this.inFlight.delete(id)) {
      this.inFlightChars -= weight(entry.request);
      this.pump();
    }
    return entry;
  }

  private pump(): void {
    while (this.wire && this.inFlight.size < WINDOW_REQUESTS && this.inFlightChars < WINDOW_CHARS) {
      const entry = this.unsent[this.next];
      if (!entry) break;
      this.next++;
      this.inFlight.set(entry.request.id, entry);
      this.inFlightChars += weight(entry.request);
      this.wire.send(JSON.stringify(entry.request));
    }
    if (this.next > this.unsent.length / 2) {
      this.unsent = this.unsent.slice(this.next);
      this.next = 0;
    }
  }
}

function weight(request: Request): number {
  if (request.type === "relay") return request.mail.text.length;
  return "text" in request ? request.text.length : 0;
}
