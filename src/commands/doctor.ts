import type { Check } from "../cli/checks.ts";
import { LinkCommand } from "../cli/command.ts";
import { printableLine } from "../link/text.ts";

export default class Doctor extends LinkCommand {
  static override summary = "Check that the link can work here, and say how to repair it if not.";
  static override description =
    "Looks at Node, Pi, the extension, the settings, the secret, the port and the store. Exits 1 if one fails.";

  async run(): Promise<{ ok: boolean; checks: Check[] }> {
    await this.parse(Doctor);
    const [{ runChecks }, { style }] = await Promise.all([
      import("../cli/checks.ts"),
      import("../cli/table.ts"),
    ]);
    const marks = { ok: style.green("✓"), failed: style.red("✗"), skipped: style.dim("-") };
    const checks: Check[] = [];
    for await (const check of runChecks()) {
      checks.push(check);
      this.log(`${marks[check.state]} ${check.name.padEnd(10)} ${hang(printableLine(check.message), 13)}`);
    }
    const ok = checks.every(({ state }) => state === "ok");
    if (!ok) process.exitCode = 1;
    return { ok, checks };
  }
}

/** Breaks lines between words to fit a terminal, and indents all but the first. */
function hang(text: string, indent: number): string {
  const room = process.stdout.columns - indent;
  if (!(room > 0)) return text;
  const lines = text.match(new RegExp(`\\S.{0,${room - 1}}(?= |$)|\\S+`, "g")) ?? [];
  return lines.join(`\n${" ".repeat(indent)}`);
}
