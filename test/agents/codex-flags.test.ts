import { expect, test } from "vitest";
import { flagsOf } from "../../src/adapters/codex/flags.ts";
import type { Launch } from "../../src/adapters/program.ts";

const flags = (launch: Partial<Launch>) => flagsOf({ args: [], ...launch } as Launch);

test("the app-server gets the configuration, with the user's last", () => {
  const args = ["-c", 'model="own"', "-mgpt", "--enable", "x", "-s", "read-only", "--", "-c"];
  const settings = ['--config=model="team"', '--config=model_reasoning_effort="none"'];
  expect(flags({ model: "team", thinking: "off", args })).toMatchObject({
    tui: [...settings, ...args],
    server: [...settings, '--config=model="own"', "--enable=x"],
    profile: undefined,
    choosesThread: false,
  });
});

test("only a subcommand chooses the thread", () => {
  expect(flags({ args: ["-p", "resume"] })).toMatchObject({ profile: "resume", choosesThread: false });
  expect(flags({ args: ["-m", "m", "resume", "--last"] }).choosesThread).toBe(true);
});

test("a list of tools is refused", () => {
  expect(() => flags({ tools: ["read"] })).toThrow("cannot be limited to a list of tools");
});
