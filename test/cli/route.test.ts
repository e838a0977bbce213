import { describe, expect, test } from "vitest";
import { splitAtName, splitPiArgs } from "../../src/cli/pi/args.ts";
import { route } from "../../src/cli/route.ts";
import { refuseTypo } from "../../src/cli/typos.ts";

const COMMANDS = ["launch", "list", "resolve", "send", "status"];
const words = (line: string) => line.split(" ").filter(Boolean);

test.for([
  ["list -g", "list", "-g"],
  ["--list -g", "list", "-g"],
  ["-g --list", "list", "-g"],
  ["--json --status", "status", "--json"],
  ["--resolve a -g", "resolve", "a -g"],
  ["--resolve=a", "resolve", "a"],
  ["--session-dir list resolve a", "resolve", "--session-dir list a"],
  ["builder", "launch", "builder"],
  ["-g builder", "launch", "-g builder"],
  ["builder --status --json --help", "launch", "builder --status --json --help"],
  ["launch list", "launch", "list"],
  ["send a -- --help", "send", "a -- --help"],
])("`pi-link %s` runs %s", ([line, name, argv]) => {
  expect(route(words(line), COMMANDS)).toEqual({ kind: "command", name, argv: words(argv) });
});

test.for([
  ["", "--help"],
  ["-h", "--help"],
  ["help list", "list --help"],
  ["--list -h", "list --help"],
  ["launch --help", "launch --help"],
  ["-v", "--version"],
])("`pi-link %s` prints %s", ([line, argv]) => {
  expect(route(words(line), COMMANDS)).toEqual({ kind: "about", argv: words(argv) });
});

describe("the launcher's command line", () => {
  const split = (line: string) => {
    const { head, tail } = splitAtName(words(line), COMMANDS);
    return splitPiArgs(head, tail, COMMANDS);
  };

  test.for([
    "-e a -e b --model m",
    "--status --json",
    "--system-prompt -g --append-system-prompt --session",
    "--custom value --other=1 @notes.md -p prompt",
    "-- -g --session stray words",
  ])("passes `%s` to Pi as it is", (tail) => {
    expect(split(`builder ${tail}`)).toMatchObject({ ours: ["builder"], forwarded: words(tail) });
  });

  test("keeps -g for itself, and shares the directories with Pi", () => {
    expect(split("--agent-dir a builder --verbose -g --session-dir s")).toMatchObject({
      ours: ["--agent-dir", "a", "builder", "-g", "--session-dir=s"],
      forwarded: words("--agent-dir a --verbose --session-dir s"),
    });
  });

  test.for([
    "--session x",
    "--session=x",
    "--session-id x",
    "--continue",
    "-c",
    "--resume",
    "-r",
    "--fork x",
    "--no-session",
  ])("refuses %s", (flag) => expect(() => split(`builder ${flag}`)).toThrow("chooses a session"));

  test.for([
    ["resolv foo", "Did you mean: pi-link resolve foo"],
    ["builder fix it", "put a prompt for Pi after --"],
    ["builder --model m extra", 'Unexpected "extra"'],
    ["builder -g extra", 'Unexpected "extra"'],
    ["builder --link-name=other", "Drop --link-name"],
    ["builder --session-dir", "--session-dir DIR"],
    ["--lsit", "Did you mean: pi-link list"],
    ["--model m builder", "Pi's flags go after the name"],
    ["-g", "Which session?"],
  ])("refuses `%s`, and names the cure", ([line, cure]) => expect(() => split(line)).toThrow(cure));
});

describe("a new name", () => {
  const start = (name: string) => refuseTypo(name, [name], ["ask", ...COMMANDS, "tasks"]);

  test.for([
    ["stauts", "status"],
    ["statu", "status"],
    ["lists", "list"],
    ["semd", "send"],
    ["STATUS", "status"],
    ["task", "tasks"],
    ["hlep", "help"],
  ])("`%s` is taken for %s", ([name, command]) =>
    expect(() => start(name)).toThrow(`Did you mean: pi-link ${command}\n`),
  );

  test.for(["lead", "test", "sender", "helper", "states-2"])("`%s` is a name", (name) =>
    expect(() => start(name)).not.toThrow(),
  );
});
