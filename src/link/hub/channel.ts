import { LIMITS } from "../base/limits.ts";
import type { HubFrame } from "../protocol/frames.ts";
import type { Wire } from "../protocol/wire.ts";
import type { GroupCommit } from "./group-commit.ts";

/** A wire as the hub's logic sees it: what is sent on it leaves when the round is committed. */
export class Channel {
  private readonly wire: Wire;
  private readonly commits: GroupCommit;
  private held: string[] = [];
  private heldSize = 0;
  private hungUp = false;

  constructor(wire: Wire, commits: GroupCommit) {
    this.wire = wire;
    this.commits = commits;
  }

  get closing(): boolean {
    return this.hungUp;
  }

  /** Enough is on its way for now; further mail waits in the store. */
  get congested(): boolean {
    return this.heldSize + this.wire.buffered() > LIMITS.congestionBytes;
  }

  /** The reader is so far behind that the wire will report when it has drained. */
  get draining(): boolean {
    return this.wire.buffered() > LIMITS.congestionBytes;
  }

  send(frame: HubFrame): void {
    this.sendEncoded(JSON.stringify(frame));
  }

  sendEncoded(text: string): void {
    this.held.push(text);
    this.heldSize += text.length;
    this.commits.hold(this);
  }

  close(): void {
    this.hungUp = true;
    this.commits.hold(this);
  }

  release(): void {
    const isOverrun = this.wire.buffered() > LIMITS.socketBytes;
    if (!isOverrun) for (const text of this.held) this.wire.send(text);
    if (isOverrun || this.hungUp) this.wire.close();
    this.held = [];
    this.heldSize = 0;
  }
}
