import { closeSync, openSync, readSync } from "node:fs";

const LINE_FEED = 0x0a;

/** Enough for a session's header, which is all that is read of another directory's session. */
const FIRST_READ_BYTES = 4096;
const BUFFER_BYTES = 256 * 1024;
const KEPT_HEAD_BYTES = 64 * 1024;
const KEPT_TAIL_BYTES = 64;

const buffer = Buffer.allocUnsafeSlow(BUFFER_BYTES);

/** The line is `bytes[start..end)`, valid only during the call. Return false to stop reading. */
type LineVisitor = (bytes: Buffer, start: number, end: number) => boolean;

/**
 * Visits a file's lines without decoding or copying them. Memory is constant: a line that outgrows
 * the buffer keeps its head and its tail, and loses its middle.
 */
export function visitLines(path: string, visit: LineVisitor): void {
  const file = openSync(path, "r");
  try {
    let carried = 0;
    let read = readSync(file, buffer, 0, FIRST_READ_BYTES, null);
    while (read > 0) {
      const bytes = buffer.subarray(0, carried + read);
      let start = 0;
      for (let end = bytes.indexOf(LINE_FEED, carried); end !== -1; end = bytes.indexOf(LINE_FEED, start)) {
        if (!visit(bytes, start, end)) return;
        start = end + 1;
      }
      carried = carryOver(start, bytes.length);
      read = readSync(file, buffer, carried, BUFFER_BYTES - carried, null);
    }
    if (carried > 0) visit(buffer, 0, carried);
  } finally {
    closeSync(file);
  }
}

/** Moves an unfinished line to the front of the buffer, and returns its length there. */
function carryOver(start: number, end: number): number {
  if (end - start < BUFFER_BYTES) return buffer.copy(buffer, 0, start, end);
  return KEPT_HEAD_BYTES + buffer.copy(buffer, KEPT_HEAD_BYTES, end - KEPT_TAIL_BYTES, end);
}
