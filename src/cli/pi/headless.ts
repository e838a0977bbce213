import { once } from "node:events";
import { stripVTControlCharacters } from "node:util";
import spawn from "cross-spawn";
import split from "split2";
import { exitCodeOf, findProgram } from "../../adapters/process.ts";
import { isRecord, parseRecord } from "../sessions/json.ts";

const DIALOGS = ["select", "confirm", "input", "editor"];

/** Runs Pi in RPC mode until it ends or a signal comes, and logs what its screen would have told a person. */
export async function runHeadless(args: string[], log: (line: string) => void): Promise<void> {
  // Pi shuts down in good order at the end of its input.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => pi.stdin?.end());
  // In a process group of its own, as Ctrl+C would end it with no shutdown.
  const detached = process.platform !== "win32";
  const pi = spawn(findProgram("pi"), ["--mode", "rpc", ...args], {
    stdio: ["pipe", "pipe", "inherit"],
    detached,
  });
  const closed = once(pi, "close");
  pi.stdin?.on("error", () => {});

  // Node's readline would also split at U+2028, which JSON leaves as it is.
  for await (const line of pi.stdout?.pipe(split()) ?? []) {
    const { type, method, id, message, title, error } = parseRecord(Buffer.from(line)) ?? {};
    if (type === "extension_error") log(`An extension failed: ${error}`);
    else if (type === "message_end" && isRecord(message) && message.stopReason === "error")
      log(`The model failed: ${message.errorMessage}`);
    else if (method === "notify") log(stripVTControlCharacters(String(message)));
    else if (DIALOGS.includes(String(method))) {
      log(`Dismissed a dialog, which nobody can see here: ${title}`);
      pi.stdin?.write(`${JSON.stringify({ type: "extension_ui_response", id, cancelled: true })}\n`);
    }
  }
  await closed;
  process.exitCode = exitCodeOf(pi);
}
