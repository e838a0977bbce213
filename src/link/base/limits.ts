const KiB = 1024;
const MiB = 1024 * KiB;
const SECOND = 1000;
const DAY = 24 * 3600 * SECOND;

/** Every bound on size that pi-link enforces. docs/guarantees.md explains them to users. */
export const LIMITS = {
  nameChars: 200,
  /** A status, a model, an error or a role, as the roster shows it. */
  labelChars: 300,
  textBytes: 256 * KiB,
  /** JSON may spend six bytes on one byte of text, and the envelope needs room too. */
  frameBytes: 2 * MiB,
  mailboxMessages: 10_000,
  mailboxBytes: 64 * MiB,
  historyBytes: 256 * MiB,
  /** What the store's journal is cut back to. */
  journalBytes: 8 * MiB,
  terminals: 2000,
  askRecipients: 100,
  poolItems: 1000,
  poolBytes: MiB,
  itemBytes: 16 * KiB,
  /** Leaves a task's text room for an item, and for the note of a second attempt. */
  briefBytes: 224 * KiB,
  schemaBytes: 16 * KiB,
  teamFileBytes: MiB,
  /** What the roster shows of a question for the human. */
  questionChars: 2000,
  batchMessages: 20,
  /** A batch takes no further message past this. One message, or one ask's answers, may be larger. */
  batchBytes: 16_000,
  /** The share of an agent's context window past which a batch goes into a file. */
  batchShare: 1 / 4,
  mcpBatchBytes: 8 * KiB,
  /** Unread output past which a receiver's mail waits in the store. */
  congestionBytes: MiB,
  /** Unread output past which the hub drops a connection. */
  socketBytes: 16 * MiB,
} as const;

/** Every bound on time, in milliseconds. */
export const TIMES = {
  confirm: 2 * SECOND,
  /** Silence past which a hub is reported. One that is merely frozen has been replaced by then. */
  stall: 4 * SECOND,
  handshake: 5 * SECOND,
  heartbeat: 5 * SECOND,
  /** Between two renewals of the hub's lease, and between two looks of a member at it. */
  renewal: 500,
  look: 250,
  /** How long an absent terminal may be reloading or electing a hub, rather than gone. */
  grace: 10 * SECOND,
  compact: 300 * SECOND,
  /** Between two checks that another machine still knows of the tasks that it was given. */
  probe: 60 * SECOND,
  sweep: 60 * SECOND,
  mail: DAY,
  outcome: 30 * DAY,
  history: 7 * DAY,
} as const;
