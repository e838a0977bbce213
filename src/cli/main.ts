import { run } from "@oclif/core/run";
import { settings } from "@oclif/core/settings";
import { commandNames, manifest, packageRoot } from "./package.ts";
import { route, wasSessionName } from "./route.ts";

export async function main(argv: string[]): Promise<void> {
  settings.enableAutoTranspile = false;
  const options = { root: packageRoot, userPlugins: false, devPlugins: false, ignoreManifest: true };
  const target = route(argv, commandNames());

  if (target.kind === "about") {
    await run(target.argv, { ...options, pjson: manifest });
    return;
  }

  if (wasSessionName(target.name, target.argv))
    (await import("./sessions/namesake.ts")).noteNamesake(target.name);

  // Told where the commands are, oclif would load them all in order to run one.
  const pjson = { ...manifest, oclif: { ...manifest.oclif, commands: undefined } };
  const { default: command } = await import(new URL(`../commands/${target.name}.js`, import.meta.url).href);
  command.id = target.name;
  await command.run(target.argv, { ...options, pjson });
}
