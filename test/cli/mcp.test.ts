import { expect } from "vitest";
import { connectMcp } from "../support/mcp.ts";
import { askIds } from "../support/team.ts";
import { until } from "../support/wait.ts";
import { test } from "./fixtures.ts";

test("a server that was started before the old one ended gets its name, mail and queued tasks", async ({
  sandbox,
  startScript,
}) => {
  const lead = await startScript("lead");
  const old = await connectMcp(sandbox, "guest");
  await old.use("link_list");
  const answers = lead.ask("guest", "Still there?");
  const { use } = await connectMcp(sandbox, "guest");
  expect(await use("link_list")).toContain("guest-2 (you)");
  await old.client.close();
  await until(async () => (await use("link_list")).includes("guest (you)"));
  await use("link_send", { to: "lead", message: "Yes", reply_to: askIds(await use("link_wait"))[0] });
  expect(await answers).toEqual([{ from: "guest", outcome: "answered", text: "Yes" }]);
});

test("its help names every tool that it offers", async ({ sandbox, cli }) => {
  const { tools } = await (await connectMcp(sandbox, "guest")).client.listTools();
  const { stdout } = await cli.run(["mcp", "--help"]);
  expect(stdout.match(/link_\w+/g)).toEqual(tools.map(({ name }) => name));
});
