import { clip, widthOf } from "./clip.ts";
import { style } from "./style.ts";

const ENTER = "\x1b[?1049h\x1b[?25l";
const LEAVE = "\x1b[?25h\x1b[?1049l";
const HOME = "\x1b[H";
const CLEAR_LINE = "\x1b[2K";
const CLEAR_BELOW = "\x1b[J";

/** Takes over the terminal's window from the first `draw`, and gives it back as it was. */
export class FullScreen {
  private readonly content: () => string[];
  private ticker: NodeJS.Timeout | undefined;

  /** `content` is asked again each second, as it may show ages, and when the window is resized. */
  constructor(content: () => string[]) {
    this.content = content;
  }

  readonly draw = (): void => {
    if (!this.ticker) this.open();
    // Clearing after a line that fills the window's width would erase its last character.
    const lines = this.content().map((line) => CLEAR_LINE + line);
    const below = lines.length < process.stdout.rows ? `\n${CLEAR_BELOW}` : "";
    process.stdout.write(HOME + lines.join("\n") + below);
  };

  close(): void {
    if (!this.ticker) return;
    clearInterval(this.ticker);
    this.ticker = undefined;
    process.off("SIGTSTP", this.suspend).stdout.off("resize", this.draw).write(LEAVE);
  }

  private open(): void {
    this.ticker = setInterval(this.draw, 1000);
    process.on("SIGTSTP", this.suspend).stdout.on("resize", this.draw).write(ENTER);
  }

  private readonly suspend = (): void => {
    this.close();
    process.once("SIGCONT", this.draw).kill(process.pid, "SIGTSTP");
  };
}

/** The lines that fit the window. The last says which command prints the rest. */
export function fitHeight(all: string[], command: string): string[] {
  const height = process.stdout.rows || all.length;
  if (all.length <= height) return all;
  const rest = `… ${all.length - height + 1} more lines; \`pi-link ${command}\` prints all`;
  return [...all.slice(0, height - 1), style.dim(clip(rest, widthOf(process.stdout)))];
}
