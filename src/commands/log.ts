import { setTimeout as sleep } from "node:timers/promises";
import * as Args from "@oclif/core/args";
import * as Flags from "@oclif/core/flags";
import { addressesOf } from "../cli/address.ts";
import { LinkCommand, toJson } from "../cli/command.ts";
import { readConfig } from "../link/base/config.ts";
import { checkStoreIsHere } from "../link/net/kernel.ts";
import { History, type News } from "../link/store/history.ts";

/** SQLite does not tell a reader of changes. */
const POLL_MS = 200;
const WRITE_CHARS = 64 * 1024;

export default class Log extends LinkCommand {
  static override summary = "Show who said what to whom, and whether it arrived.";
  static override description = "Reads the store, so it needs no hub. With --json, each line is one message.";
  static override examples = [
    { description: "Follow the whole conversation", command: "<%= config.bin %> log -f" },
    {
      description: "One terminal's last 100 messages",
      command: "<%= config.bin %> log builder -n 100 --json",
    },
  ];
  static override args = {
    name: Args.string({ description: "Only the messages from or to this name.", ignoreStdin: true }),
  };
  static override flags = {
    follow: Flags.boolean({ char: "f", summary: "Stay, and show new messages and changes of state." }),
    number: Flags.integer({
      char: "n",
      helpValue: "N",
      summary: "How many of the latest messages to show.",
      default: 20,
      min: 0,
      max: Number.MAX_SAFE_INTEGER,
    }),
  };

  async run(): Promise<void> {
    const { args, flags } = await this.parse(Log);
    const [name] = args.name === undefined ? [] : addressesOf([args.name]);
    const config = readConfig(process.env);
    checkStoreIsHere(config);
    const history = new History(config, { name, count: flags.number });
    const format = this.jsonEnabled()
      ? ({ entry }: News) => `${toJson(entry)}\n`
      : (await import("../cli/transcript.ts")).formatNews;
    try {
      const count = await print(history.news(), format);
      if (count === 0 && flags.number > 0 && !this.jsonEnabled()) {
        this.note(name ? `No messages from or to "${name}" yet.` : "No messages yet.");
      }
      while (flags.follow) await print(await sleep(POLL_MS, history.news()), format);
    } catch (error) {
      // The reader has seen enough, as `head` soon has.
      if ((error as NodeJS.ErrnoException).code !== "EPIPE") throw error;
    } finally {
      history.close();
    }
  }
}

/** Goes no faster than stdout's reader, so a long history never piles up in memory. Returns the count. */
async function print(news: Iterable<News>, format: (item: News) => string): Promise<number> {
  let count = 0;
  let text = "";
  for (const item of news) {
    count++;
    text += format(item);
    if (text.length < WRITE_CHARS) continue;
    await write(text);
    text = "";
  }
  if (text) await write(text);
  return count;
}

function write(text: string): Promise<void> {
  return new Promise((resolve, reject) =>
    process.stdout.write(text, (error) => (error ? reject(error) : resolve())),
  );
}
