export const PROTOCOL_VERSION = 1;
/** Rises when members need new features of a hub. Unlike a new version, it shuts out no older client. */
export const HUB_REVISION = 2;

/** One end of an ordered connection on which both sides have proved the secret. Nothing here throws. */
export interface Wire {
  send(text: string): void;
  /** Bytes that were sent but have not yet left this process. */
  buffered(): number;
  /** What has already left this process still arrives. Both ends' listeners get `closed` later. */
  close(): void;
}

/** Callbacks must not throw. */
export interface WireListener {
  message(text: string): void;
  closed(): void;
  /** `buffered()` has fallen to zero. */
  drained?(): void;
}

/** What the lease file says of the hub that was last elected. */
export interface Lease {
  /** Its name, which no other hub has had. */
  socket: string;
  /** Of the terminal that hosts it. `pi-link hub` has none. */
  name?: string;
  pid: number;
  /** Changes with each renewal. */
  renewed: number;
}
