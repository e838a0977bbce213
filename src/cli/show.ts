import { homedir } from "node:os";
import { printableLine, shortPath } from "../link/base/text.ts";

export function showPath(path: string): string {
  return printableLine(shortPath(path, homedir()));
}

/** One word for a POSIX shell, whatever it holds. */
export function quote(word: string): string {
  return `'${word.replaceAll("'", "'\\''")}'`;
}

/** For a command that a message suggests. Double quotes work in every shell, but leave some characters active. */
export function shellWord(word: string): string {
  if (/^[\p{L}\p{N}_@./-]+$/u.test(word)) return word;
  return /[$`"!]/.test(word) ? quote(word) : `"${word}"`;
}
