import { readConfig } from "../link/base/config.ts";
import { checkAddress } from "../link/client/input.ts";
import { addressIn, readRecord } from "./team/record.ts";

/** The addresses for names on a command line. In a project with a team, a member's bare name means that member. */
export function addressesOf(names: readonly string[]): string[] {
  const addresses = names.map(checkAddress);
  const team = readRecord(readConfig(process.env));
  return addresses.map((address) => addressIn(team, address) ?? address);
}
