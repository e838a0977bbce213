import { closest, distance } from "fastest-levenshtein";
import { LinkError } from "../link/base/errors.ts";
import { skipLeadingFlags } from "./route.ts";
import { shellWord } from "./show.ts";

const MAX_TYPO_DISTANCE = 2;

/** Nearly any short name, such as `ui`, is one slip from `up`. */
const isTelling = (command: string): boolean => command.length > 2;

/** The word that was likely meant, if `typed` is near one and is not that one. */
export function suggest(typed: string, words: string[]): string | undefined {
  const telling = words.filter(isTelling);
  const word = oneSlipFrom(typed, telling) ?? closest(typed, telling);
  return word !== typed && distance(typed, word) <= MAX_TYPO_DISTANCE ? word : undefined;
}

/** Refuses a name that is more likely a mistyped command, unless `argv` spells out `launch`. */
export function refuseTypo(name: string, argv: string[], commands: string[]): void {
  if (argv[skipLeadingFlags(argv)] === "launch") return;
  const command = oneSlipFrom(name.toLowerCase(), [...commands, "help"].filter(isTelling));
  if (!command) return;
  throw new LinkError(
    "usage",
    `No command or session is named "${name}". Did you mean: pi-link ${command}\n` +
      `To start a session with that name: pi-link launch ${shellWord(name)}`,
  );
}

/** A first letter is seldom the one that slips: `task` is `tasks`, not `ask`. */
function oneSlipFrom(typed: string, words: string[]): string | undefined {
  const near = words.filter((word) => isOneSlip(typed, word));
  return near.find((word) => word[0] === typed[0]) ?? near[0];
}

/** One character added, dropped or changed, or two neighbours swapped. */
function isOneSlip(typed: string, word: string): boolean {
  const swapped = (at: number): string =>
    word.slice(0, at) + word.charAt(at + 1) + word.charAt(at) + word.slice(at + 2);
  return distance(typed, word) <= 1 || [...word].some((_, at) => swapped(at) === typed);
}
