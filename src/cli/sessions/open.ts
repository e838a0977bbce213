import type { Config } from "../../link/base/config.ts";
import { LinkError } from "../../link/base/errors.ts";

/** No agent locks its session, and two that write to one tangle its history. */
export async function refuseIfOpen(config: Config, id: string | undefined): Promise<void> {
  if (!id) return;
  const { whoIsOnline } = await import("../online.ts");
  const holder = (await whoIsOnline(config)).find(({ session }) => session === id);
  if (!holder) return;
  throw new LinkError(
    "session_open",
    `This session is already open in the terminal "${holder.name}". Use that one, or choose another name.`,
  );
}
