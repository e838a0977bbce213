import { homedir } from "node:os";
import { resolve } from "node:path";
import { LinkError } from "./errors.ts";
import { printableLine } from "./text.ts";

export interface Config {
  readonly port: number;
  /** Holds the secret and the stores. */
  readonly dir: string;
  /** Hops without real work past which the brake pauses a receiver, or refuses an ask; 0 for no brake. */
  readonly maxHops: number;
  readonly debug: boolean;
  /** Set if the hub is at the other end of a tunnel. */
  readonly tunnel?: { host: string; port: number };
}

export const DEFAULT_PORT = 9900;

export type Env = Readonly<Record<string, string | undefined>>;

export function readConfig(env: Env): Config {
  const dir = (env.PI_LINK_DIR || "~/.pi/link").replace(/^~(?=$|[\\/])/, home);
  return {
    port: wholeNumber(env, "PI_LINK_PORT", { min: 1, max: 65_535, fallback: DEFAULT_PORT }),
    dir: resolve(dir),
    maxHops: wholeNumber(env, "PI_LINK_MAX_HOPS", { min: 0, max: 1_000_000, fallback: 20 }),
    debug: wholeNumber(env, "PI_LINK_DEBUG", { min: 0, max: 1, fallback: 0 }) === 1,
    tunnel: tunnelOf(env.PI_LINK_URL?.trim()),
  };
}

function home(): string {
  try {
    return homedir();
  } catch {
    throw new LinkError("bad_config", "This user has no home folder. Set HOME, or PI_LINK_DIR.");
  }
}

/** Only on loopback, as nothing but the tunnel encrypts what is sent. */
function tunnelOf(text: string | undefined): Config["tunnel"] {
  if (!text) return undefined;
  const [, host, port] =
    /^(?:(?:ws|http):\/\/)?(127(?:\.\d{1,3}){3}|localhost|\[::1\]):(\d{1,5})\/?$/i.exec(text) ?? [];
  if (host && Number(port) > 0 && Number(port) < 65_536)
    return { host: host.replace(/[[\]]/g, ""), port: Number(port) };
  throw new LinkError(
    "bad_config",
    "PI_LINK_URL must be this machine's end of a tunnel to the hub's port, such as ws://127.0.0.1:19900.",
  );
}

function wholeNumber(env: Env, key: string, range: { min: number; max: number; fallback: number }): number {
  const text = env[key]?.trim();
  if (!text) return range.fallback;
  const value = Number(text);
  if (/^\d+$/.test(text) && value >= range.min && value <= range.max) return value;
  throw new LinkError(
    "bad_config",
    `${key} is "${printableLine(text)}". Set it to a whole number from ${range.min} to ${range.max}, ` +
      `or unset it to use ${range.fallback}.`,
  );
}
