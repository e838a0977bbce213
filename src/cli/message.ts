import { createReadStream } from "node:fs";
import type { Readable } from "node:stream";
import { LinkError, messageOf } from "../link/base/errors.ts";
import { LIMITS } from "../link/base/limits.ts";
import { checkText, tooLarge } from "../link/client/input.ts";

const STDIN = "-";
const BOM_BYTES = 3;

/** The words, joined by spaces. A `-` among them stands for stdin, which blank lines set apart. */
export async function composeMessage(words: readonly string[] = []): Promise<string> {
  const at = words.indexOf(STDIN);
  if (words.length === 0)
    throw new LinkError("usage", "Give the text after the name, or - to read it from stdin.");
  checkStdinOnce(words);
  if (at < 0) return checkText(words.join(" "));
  const parts = [words.slice(0, at).join(" "), await readStdin(), words.slice(at + 1).join(" ")];
  return checkText(parts.filter(Boolean).join("\n\n"));
}

export function checkStdinOnce(words: readonly (string | undefined)[]): void {
  if (words.indexOf(STDIN) !== words.lastIndexOf(STDIN))
    throw new LinkError("usage", "Give - only once: stdin can be read only once.");
}

async function readStdin(): Promise<string> {
  if (process.stdin.isTTY) process.stderr.write("Type the message, and end it with Ctrl+D.\n");
  const text = await readText(process.stdin, "Stdin", LIMITS.textBytes, tooLarge());
  // "Review this", followed by nothing, would cost a model's turn for no gain.
  if (text.trim() === "")
    throw new LinkError("empty_message", "There is nothing on stdin, so nothing was sent.");
  return text;
}

/** The text of the file that a flag names. `-` is stdin. */
export async function readFileOf(flag: string, path: string, maxBytes: number): Promise<string> {
  const large = new LinkError("too_large", `${flag} ${path} is larger than ${maxBytes / 1024} KiB.`);
  try {
    return await readText(path === STDIN ? process.stdin : createReadStream(path), path, maxBytes, large);
  } catch (error) {
    if (error instanceof LinkError) throw error;
    throw new LinkError("usage", `${flag} takes a file that can be read: ${messageOf(error)}`);
  }
}

async function readText(
  stream: Readable,
  name: string,
  maxBytes: number,
  tooMany: LinkError,
): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of stream) {
    bytes += chunk.length;
    if (bytes > maxBytes + BOM_BYTES) throw tooMany;
    chunks.push(chunk);
  }
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(Buffer.concat(chunks));
  } catch {
    throw new LinkError(
      "usage",
      `${name} is not UTF-8, so nothing was sent. Convert it first, as in: iconv -f latin1 -t utf-8`,
    );
  }
}
