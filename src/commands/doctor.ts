import * as Flags from "@oclif/core/flags";
import type { Check } from "../cli/checks.ts";
import { widthOf, wrap } from "../cli/clip.ts";
import { LinkCommand } from "../cli/command.ts";
import { printableLine } from "../link/base/text.ts";

const INDENT = 13;

export default class Doctor extends LinkCommand {
  static override summary = "Check that the link can work here, and say how to repair it if not.";
  static override description =
    "Looks at Node, Pi, the extension, the settings, the secret, the hub, the port, the store and, where they are in use, Claude Code, Codex and NATS. Exits 1 if one fails.";
  static override examples = [
    { description: "When terminals do not find each other", command: "<%= config.bin %> doctor" },
  ];
  static override flags = {
    agent: Flags.option({
      options: ["claude", "codex"] as const,
      multiple: true,
      summary: "Also a program that has yet to be a member.",
    })(),
  };

  async run(): Promise<{ ok: boolean; checks: Check[] }> {
    const { flags } = await this.parse(Doctor);
    const [{ runChecks }, { style }] = await Promise.all([
      import("../cli/checks.ts"),
      import("../cli/style.ts"),
    ]);
    const marks = { ok: style.green("✓"), failed: style.red("✗"), skipped: style.dim("-") };
    const checks: Check[] = [];
    for await (const check of runChecks(flags.agent ?? [])) {
      checks.push(check);
      const lines = wrap(printableLine(check.message), widthOf(process.stdout) - INDENT);
      this.log(
        `${marks[check.state]} ${check.name.padEnd(INDENT - 2)}${lines.join("\n".padEnd(INDENT + 1))}`,
      );
    }
    const ok = checks.every(({ state }) => state === "ok");
    if (!ok) process.exitCode = 1;
    return { ok, checks };
  }
}
