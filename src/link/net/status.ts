import type { IncomingMessage } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { type Static, Type } from "typebox";
import { Check } from "typebox/value";
import type { Config } from "../base/config.ts";
import { frozenHub, LinkError } from "../base/errors.ts";
import { TIMES } from "../base/limits.ts";
import type { LinkStatus } from "../protocol/status.ts";
import { connectTo, type Endpoint, LOOPBACK, portOf } from "./endpoint.ts";
import { Challenge, noHub, PROOF } from "./handshake.ts";
import { http } from "./http.ts";
import { readLease } from "./lease.ts";

const MAX_BODY_BYTES = 32 << 20;

const optionalText = Type.Optional(Type.String());
const optionalNames = Type.Optional(Type.Array(Type.String()));

/** Only what a table prints is checked, as the body may gain fields and statuses. */
const Terminal = Type.Object({
  name: Type.String(),
  status: Type.Optional(Type.String({ minLength: 1 })),
  sinceSeconds: Type.Optional(Type.Number()),
  cwd: optionalText,
  context: Type.Union([
    Type.Null(),
    Type.Object({ tokens: Type.Union([Type.Number(), Type.Null()]), window: Type.Number() }),
  ]),
  agent: optionalText,
  model: optionalText,
  paused: optionalText,
  waiting: Type.Optional(Type.Number()),
  owes: optionalNames,
  awaits: optionalNames,
  error: optionalText,
  needs: optionalText,
  task: Type.Optional(Type.Object({ ask: Type.String(), from: Type.String(), text: Type.String() })),
  question: Type.Optional(Type.Object({ ask: Type.String(), text: Type.String() })),
});
const isPaired = (terminal: Static<typeof Terminal>): boolean =>
  (terminal.status === undefined) === (terminal.sinceSeconds === undefined);
const Printable = Type.Object({ terminals: Type.Array(Type.Refine(Terminal, isPaired)) });

interface FetchedStatus {
  /** As it came. */
  body: string;
  status: LinkStatus;
  /** Set if whoever answered did not prove the secret, and so is not this user's hub. */
  stranger?: LinkError;
}

/** Asks the hub who is connected, without joining and without creating a file. Throws `no_hub` or `unsupported`. */
export async function fetchStatus(config: Config): Promise<FetchedStatus> {
  const lease = config.tunnel ? undefined : readLease(config);
  const port = config.tunnel ?? portOf(config);
  try {
    return await fetchFrom(config, lease ?? port);
  } catch (error) {
    if (!lease || !(error instanceof LinkError)) throw error;
    // The members are about to replace a frozen hub, or have just done so.
    if (error.code === "hub_silent") await sleep(2 * TIMES.look);
    if (readLease(config)?.socket !== lease.socket) return fetchStatus(config);
    if (error.code === "hub_silent") throw new LinkError("no_hub", frozenHub(lease).message);
    if (error.code === "no_hub") return fetchFrom(config, port);
    throw error;
  }
}

async function fetchFrom(config: Config, endpoint: Endpoint): Promise<FetchedStatus> {
  const challenge = new Challenge(config);
  const signal = AbortSignal.timeout(TIMES.confirm);
  // An agent of our own keeps both requests on one connection, and away from any proxy.
  const agent = new http.Agent({ keepAlive: true, maxSockets: 1 });
  const request = (headers: Record<string, string>): Promise<[IncomingMessage, string]> =>
    new Promise((resolve, reject) => {
      const options = { host: LOOPBACK, port: config.port, path: "/status", headers, agent, signal };
      http.get(options, (response) => resolve(read(response))).on("error", reject);
    });
  try {
    const socket = await connectTo(config, endpoint, signal);
    agent.createConnection = () => socket;
    const [response, body] = await request(challenge.headers());
    const proof = challenge.answer(response.headers);
    if (proof instanceof LinkError) return { ...parse(response, body), stranger: proof };
    return parse(...(await request({ [PROOF]: proof })));
  } catch (error) {
    if (error instanceof LinkError) throw error;
    if (signal.aborted && "socket" in endpoint) throw new LinkError("hub_silent", "The hub is silent.");
    const isNotHttp = (error as NodeJS.ErrnoException).code?.startsWith("HPE_");
    throw isNotHttp ? unsupported() : noHub(config);
  } finally {
    agent.destroy();
  }
}

async function read(response: IncomingMessage): Promise<[IncomingMessage, string]> {
  let body = "";
  for await (const chunk of response.setEncoding("utf8")) {
    body += chunk;
    if (body.length > MAX_BODY_BYTES) throw unsupported();
  }
  return [response, body];
}

function parse({ statusCode }: IncomingMessage, body: string): FetchedStatus {
  let status: unknown;
  try {
    status = JSON.parse(body);
  } catch {
    throw unsupported();
  }
  if (statusCode !== 200 || !Check(Printable, status)) throw unsupported();
  return { body, status: status as LinkStatus };
}

function unsupported(): LinkError {
  return new LinkError(
    "unsupported",
    "Link hub does not support /status — update pi-link and restart terminals.",
  );
}
