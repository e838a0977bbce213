import { readConfig } from "../link/base/config.ts";
import { readingsOf } from "../link/base/names.ts";
import { checkAddress } from "../link/client/input.ts";
import { currentTeam } from "./team/record.ts";

/** The addresses for names on a command line. In a project with a team, one that its file lists is that member. */
export async function addressesOf(names: readonly string[]): Promise<string[]> {
  const addresses = names.map(checkAddress);
  const hasBareName = addresses.some((address) => address.lastIndexOf("@") <= 0);
  const team = hasBareName ? await currentTeam(readConfig(process.env)) : undefined;
  const listed = new Set(team?.members.map(({ address }) => address));
  return addresses.map(
    (address) => readingsOf(address, team?.name).find((name) => listed.has(name)) ?? address,
  );
}
