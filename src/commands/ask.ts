import * as Args from "@oclif/core/args";
import * as Flags from "@oclif/core/flags";
import { addressesOf } from "../cli/address.ts";
import { LinkCommand } from "../cli/command.ts";
import { gather } from "../cli/gather.ts";
import { asFlag, asGuest, textArg } from "../cli/guest.ts";
import { checkStdinOnce, composeMessage, readFileOf } from "../cli/message.ts";
import { timeoutFlag } from "../cli/waiting.ts";
import { describeKeptContext } from "../link/agent/describe.ts";
import type { Answer } from "../link/api.ts";
import { LinkError, messageOf } from "../link/base/errors.ts";
import { LIMITS } from "../link/base/limits.ts";
import { printable } from "../link/base/text.ts";
import { resultsOf } from "../link/client/results.ts";
import { checkSchema } from "../link/client/schema.ts";
import { isResult } from "../link/protocol/messages.ts";
import type { JsonSchema, Outcome } from "../link/protocol/values.ts";

/** Any other end without an answer exits 1. Of several codes, the lowest counts. */
const EXIT_CODES: Partial<Record<Outcome, number>> = { gone: 2, timeout: 3 };

export default class Ask extends LinkCommand {
  static override summary = "Ask one or more terminals, and print their answers.";
  static override description =
    "Exits 0 if all have answered; else 1 if one failed, 2 if one is unknown or gone, 3 if one timed out. " +
    "Ctrl+C cancels the ask.";
  static override usage =
    "ask NAME[,NAME...] TEXT... [--each FILE] [--fresh] [--schema FILE] [--timeout SECONDS] [--as NAME] [--json]";
  static override examples = [
    {
      description: "Have a change reviewed",
      command: 'git diff | <%= config.bin %> ask reviewer "Review this" -',
    },
    {
      description: "Ask two at once",
      command: '<%= config.bin %> ask api,web "Ready to ship?" --timeout 120 --json',
    },
    {
      description: "Share files out among three",
      command: 'git ls-files src | <%= config.bin %> ask w1,w2,w3 "Add tests for this file" --each - --fresh',
    },
  ];
  static override args = {
    names: Args.string({
      description: "Whom to ask, with commas between.",
      required: true,
      ignoreStdin: true,
    }),
    text: textArg,
  };
  static override flags = {
    each: Flags.string({
      helpValue: "FILE",
      summary: "Make a task of each line, and share them out. - is stdin.",
    }),
    fresh: Flags.boolean({ summary: "Show each model nothing but its task." }),
    schema: Flags.string({ helpValue: "FILE", summary: "Demand JSON that fits this JSON Schema." }),
    timeout: timeoutFlag({ summary: "Stop waiting for those who have not answered by then." }),
    as: asFlag,
  };

  async run(): Promise<void> {
    const { args, flags } = await this.parse(Ask);
    const to = addressesOf(args.names.split(","));
    checkStdinOnce([flags.each, flags.schema, ...(args.text ?? [])]);
    const terms = {
      timeoutSeconds: flags.timeout,
      fresh: flags.fresh,
      each: flags.each === undefined ? undefined : await readItems(flags.each),
      schema: flags.schema === undefined ? undefined : await readSchema(flags.schema),
    };
    const text = await composeMessage(args.text);

    // After Ctrl+C the process ends with the guest, so what was in is printed before that.
    await asGuest({ as: flags.as, target: to[0] ?? "" }, async (guest, signal) => {
      const gathered = await gather(guest, to, text, terms, signal);
      const answers = resultsOf(gathered.answers, gathered.routes, terms);
      const failures = answers.flatMap(({ outcome }) =>
        isResult(outcome) ? [] : (EXIT_CODES[outcome] ?? 1),
      );
      if (failures.length > 0) process.exitCode = Math.min(...failures);
      for (const route of gathered.routes) if (route.keepsContext) this.note(describeKeptContext(route.to));
      if (this.jsonEnabled()) this.logJson({ answers });
      else this.print(answers, signal.aborted);
    });
  }

  /** Only real answers go to stdout, so that no script takes a failure's reason for one. */
  private print(answers: Answer[], isInterrupted: boolean): void {
    const source = ({ from, item }: Answer): string => `"${from}"${item === undefined ? "" : ` for ${item}`}`;
    const blocks = answers
      .filter(({ outcome }) => isResult(outcome))
      .map((answer) => {
        const text = "value" in answer ? JSON.stringify(answer.value) : answer.text;
        return answers.length > 1 || answer.item !== undefined ? `From ${source(answer)}:\n${text}` : text;
      })
      .map((block) => (block.endsWith("\n") ? block : `${block}\n`))
      .join("\n");
    process.stdout.write(process.stdout.isTTY ? printable(blocks) : blocks);
    for (const answer of answers.filter(({ outcome }) => !isResult(outcome))) {
      if (isInterrupted && answer.outcome === "cancelled") continue;
      this.note(`No answer from ${source(answer)} (${answer.outcome}): ${answer.text}`);
    }
  }
}

async function readItems(path: string): Promise<string[]> {
  const lines = (await readFileOf("--each", path, LIMITS.poolBytes)).split(/\r?\n/);
  return lines.filter((line) => line.trim() !== "");
}

async function readSchema(path: string): Promise<JsonSchema> {
  const text = await readFileOf("--schema", path, LIMITS.textBytes);
  try {
    return checkSchema(JSON.parse(text));
  } catch (error) {
    if (error instanceof LinkError) throw error;
    throw new LinkError("bad_schema", `Nothing was asked, as ${path} is not JSON: ${messageOf(error)}`);
  }
}
