import { randomId } from "../base/ids.ts";
import type { Client } from "./client.ts";

/** The full name that the hub takes an address for, if any. A watcher has to say which `project` it is in. */
export async function resolveName(client: Client, to: string, project?: string): Promise<string | undefined> {
  const [route] = await client.request({ type: "resolve", id: randomId(16), to, project });
  return route?.to;
}
