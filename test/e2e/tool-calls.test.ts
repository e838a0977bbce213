import { describe, expect } from "vitest";
import { test } from "../cli/fixtures.ts";
import { textOf } from "../support/dialects/dialect.ts";
import { connectMcp } from "../support/mcp.ts";
import { startTeam } from "../support/team.ts";

/** Each starts a member `w`, and returns the way in which its model calls a tool. */
const CALLERS = [
  {
    name: "Pi",
    async start(sandbox) {
      const { w } = await startTeam(sandbox, { w: {} });
      return (tool: string, args: object) => w.call(tool, args);
    },
  },
  {
    name: "MCP",
    async start(sandbox) {
      const { client } = await connectMcp(sandbox, "w");
      return async (name: string, args: object) => {
        const { content, isError = false } = await client.callTool({ name, arguments: args });
        return { text: textOf(content), isError };
      };
    },
  },
];

describe.for(CALLERS)("$name", ({ start }) => {
  test("repairs what has one meaning, and refuses the rest with its cure", async ({
    sandbox,
    startScript,
  }) => {
    const use = await start(sandbox);
    const [a, b] = [await startScript("a"), await startScript("b")];
    expect(await use("link_ask", { to: "a", message: "Refused", timeout: 5 })).toMatchObject({
      isError: true,
      text: expect.stringContaining('"timeout" is no parameter (use timeout_seconds)'),
    });
    await use("link_send", { to: ["a"], message: { done: true }, reply_to: null });
    expect(await a.receive()).toMatchObject({ kind: "message", text: '{"done":true}' });
    await use("link_ask", { to: '["a","b"]', message: "Review", timeout_seconds: "5m" });
    for (const script of [a, b])
      expect(await script.receive()).toMatchObject({ kind: "ask", text: "Review" });
  });
});

test("link_wait takes a timeout as text, or past its limit", async ({ sandbox, startScript }) => {
  const lead = await startScript("lead");
  const { use } = await connectMcp(sandbox, "w");
  expect(await use("link_wait", { timeout_seconds: "0" })).toBe("No mail yet.");
  expect(await use("link_wait", { timeout: 0 })).toContain("use timeout_seconds");
  // Unless it is cut, a timer of this length fires at once.
  const waiting = use("link_wait", { timeout_seconds: 1e12 });
  await use("link_list");
  await lead.send("w", "Hello");
  expect(await waiting).toContain("Hello");
});

test("only link_list is read-only, only cancelling and compacting destroy, and none leaves the link", async ({
  sandbox,
}) => {
  const { tools } = await (await connectMcp(sandbox, "w")).client.listTools();
  // A hint that is left out counts as the unsafe one.
  const unless = (hint: string, safe: boolean) =>
    tools.filter(({ annotations }) => annotations[hint] !== safe).map(({ name }) => name);
  expect(unless("readOnlyHint", false)).toEqual(["link_list"]);
  expect(unless("destructiveHint", false)).toEqual(["link_cancel", "link_compact"]);
  expect(unless("openWorldHint", false)).toEqual([]);
});
