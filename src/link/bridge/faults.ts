import { JetStreamApiCodes, JetStreamApiError } from "@nats-io/jetstream";
import { errors } from "@nats-io/transport-node";
import { LinkError, messageOf } from "../base/errors.ts";

/** JetStream's error codes, as in `server/errors.json` of nats-server. */
export const CODES = {
  ...JetStreamApiCodes,
  AccountFull: 10002,
  NoPeers: 10005,
  NoLeader: 10008,
  InsufficientResources: 10023,
  TooManyConsumers: 10026,
  TooManyStreams: 10027,
  NoStorage: 10047,
  MessageTooLarge: 10054,
  SubjectsOverlap: 10065,
  NotClustered: 10074,
  StoreFailed: 10077,
  ConsumersOverlap: 10100,
  NoTier: 10120,
  StreamTooLarge: 10122,
} as const;

type Matcher = (error: Error) => boolean;
/** The problem completes "The NATS server ...", and ends with the cure. */
type Explanation = [matches: Matcher, problem: (message: string) => string];

const coded =
  (...codes: number[]): Matcher =>
  (error) =>
    hasApiCode(error, ...codes);
const saying =
  (pattern: RegExp): Matcher =>
  ({ message }) =>
    pattern.test(message);
const exceedsSubscriptions = saying(/maximum subscriptions exceeded/i);

/** The failures that waiting will not cure. The first match counts. */
const REFUSALS: Explanation[] = [
  [rejectsLogin, () => "rejected the credentials. Check those in PI_LINK_NATS or PI_LINK_NATS_CREDS."],
  [
    (error) => error instanceof errors.UserAuthenticationExpiredError,
    () => "says that the credentials have expired. Renew the file that PI_LINK_NATS_CREDS names.",
  ],
  [
    exceedsSubscriptions,
    () =>
      "allows too few subscriptions. Raise its max_subscriptions, or the account's, to 5 for each machine.",
  ],
  [
    isDenied,
    (message) => `denies this user a subject (${message}). Allow pi-link.>, $JS.>, $KV.> and _INBOX.>.`,
  ],
  [
    saying(/does not support 'tls'/),
    () =>
      "offers no TLS, and plain text is only for nats:// on loopback. Add a `tls` block to its configuration.",
  ],
  [
    saying(/alert (certificate required|bad certificate)/),
    () => "demands a client certificate, and pi-link has none. Remove `verify` from its `tls` block.",
  ],
  [
    saying(/certificate/),
    (message) =>
      `failed the certificate check (${message.split(";")[0]}). Use a host name that its certificate lists, ` +
      "and set PI_LINK_NATS_CA to the certificate of a private CA.",
  ],
  [
    coded(CODES.JetStreamNotEnabledForAccount, CODES.NoTier),
    () => "has no JetStream for this account. Add `jetstream: enabled` to the account.",
  ],
  [coded(CODES.TooManyStreams), () => "allows this account no more streams. Raise its max_streams by 2."],
  [
    coded(CODES.TooManyConsumers),
    () =>
      "allows no more consumers. Raise the account's max_consumers to 2 for each machine, and 2 for doctor.",
  ],
  [
    coded(CODES.NoStorage, CODES.StreamTooLarge),
    () =>
      "has too little storage for two streams of 1 MiB. Raise the account's max_file and " +
      "disk_max_stream_bytes, or the server's max_file_store.",
  ],
  [
    coded(CODES.SubjectsOverlap),
    () => "has another stream on pi-link.mail.> or $KV.pi-link-machines.>. Narrow that stream's subjects.",
  ],
  [
    coded(CODES.ConsumersOverlap),
    () => "has another consumer for this machine's mail. Delete that consumer from the stream pi-link-mail.",
  ],
];

/** The failures that may pass by themselves. */
const OUTAGES: Explanation[] = [
  [
    saying(/maximum (account active )?connections exceeded/i),
    () => "takes no more connections. Raise its max_connections, or the account's.",
  ],
  [
    coded(CODES.AccountFull),
    () => "has no storage left for this account. Raise the account's max_file, or purge one of its streams.",
  ],
  [
    coded(CODES.StoreFailed, CODES.MessageTooLarge),
    (message) => `stores no more (${message}). Raise that limit of the stream, or free the server's disk.`,
  ],
  [
    coded(CODES.NoPeers, CODES.InsufficientResources),
    (message) =>
      `lacks storage or nodes (${message}). Raise its max_file_store; a cluster also needs three nodes up.`,
  ],
  [coded(CODES.NoLeader), () => "has no JetStream leader. Start more than half of the cluster's nodes."],
  [
    (error) => error instanceof JetStreamApiError,
    (message) => `declines a request (${message}). If that lasts, see the server's log.`,
  ],
];

/**
 * Any failure of NATS, as the user should hear of it: `nats_refused` if someone has to change a setting, and
 * `nats_down` if waiting may help. `server` is given while connecting to it.
 */
export function explain(error: unknown, server?: string): LinkError {
  if (error instanceof LinkError) return error;
  const message = messageOf(error);
  const problemIn = (table: Explanation[]): string | undefined =>
    table.find(([matches]) => causesOf(error).some(matches))?.[1](message);
  const refused = problemIn(REFUSALS);
  if (refused) return refusal(refused, server);
  const outage = problemIn(OUTAGES);
  if (outage) return new LinkError("nats_down", describe(outage, server));
  // The reset of a connection that the server turns away often overtakes its reason.
  if (server && /EPIPE|ECONNRESET/.test(message)) {
    const problem = `hangs up (${message}). See its log: the usual causes are max_connections and TLS \`verify\`.`;
    return new LinkError("nats_down", describe(problem, server));
  }
  const cause = nobodyListens(error) ? "JetStream does not answer" : message || "no server answers";
  const cure = server ? `Check that it runs at ${server}.` : "If that lasts, see the server's log.";
  return new LinkError("nats_down", `NATS is out of reach: ${cause}. ${cure}`);
}

export function refusal(problem: string, server?: string): LinkError {
  return new LinkError("nats_refused", describe(problem, server));
}

export function hasApiCode(error: unknown, ...codes: number[]): boolean {
  return error instanceof JetStreamApiError && codes.includes(error.code);
}

export function nobodyListens(error: unknown): boolean {
  return causesOf(error).some((cause) => cause instanceof errors.NoRespondersError);
}

/** The server has turned down one publish or subscription, and keeps the connection. */
export function isDenied(error: unknown): boolean {
  return causesOf(error).some(
    (cause) => cause instanceof errors.PermissionViolationError || exceedsSubscriptions(cause),
  );
}

/** The client gives the same class to a login that came too late, which the server has not judged. */
export function rejectsLogin(error: unknown): boolean {
  return error instanceof errors.AuthorizationError && !/timeout/i.test(error.message);
}

function describe(problem: string, server?: string): string {
  return `The NATS server ${server ? `at ${server} ` : ""}${problem}`;
}

function causesOf(error: unknown): Error[] {
  return error instanceof Error ? [error, ...causesOf(error.cause)] : [];
}
