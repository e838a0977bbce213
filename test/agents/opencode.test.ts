import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { provide } from "../support/agent-programs.ts";
import { CLI } from "../support/cli.ts";
import { test } from "../support/fixtures.ts";
import { call } from "../support/model.ts";
import { askIds, messagesIn } from "../support/team.ts";
import { until } from "../support/wait.ts";

const OFFLINE = {
  OPENCODE_DISABLE_MODELS_FETCH: "1",
  OPENCODE_DISABLE_AUTOUPDATE: "1",
  npm_config_offline: "true",
};

test("OpenCode works through `pi-link mcp` with no dialog, and gets each message once", async ({
  sandbox,
  model,
  startScript,
  startShell,
}) => {
  provide(sandbox, "opencode");
  const options = { baseURL: `${model.url}/v1`, apiKey: "w" };
  const config = {
    model: "mock/m",
    provider: { mock: { npm: "@ai-sdk/openai-compatible", options, models: { m: {} } } },
    mcp: { "pi-link": { type: "local", command: ["node", CLI, "mcp", "--name", "w"] } },
  };
  writeFileSync(join(sandbox.workDir, "opencode.json"), JSON.stringify(config));
  const w = model.of("w");
  w.script = ({ tools, text }) => {
    // A request without tools is for a title.
    if (tools.length === 0 || text.includes("Goodbye")) return undefined;
    const [ask] = askIds(text);
    return ask
      ? call("pi-link_link_send", { to: "lead", message: "Done", reply_to: ask })
      : call("pi-link_link_wait");
  };
  const lead = await startScript("lead");
  const screen = await startShell({ env: OFFLINE });
  await screen.type("opencode --prompt 'Work for the team'");
  await until(() => lead.roster().some(({ agent, status }) => agent === "mcp" && status === "idle"));

  for (const task of ["First", "Second"])
    expect(await lead.ask("w", task)).toEqual([{ from: "w", outcome: "answered", text: "Done" }]);
  await lead.send("w", "Goodbye");
  const { messages } = await w.requests.find("Goodbye");
  const read = messagesIn(...messages.filter(({ role }) => role === "tool").map(({ text }) => text));
  expect(read.map((message) => message.split("\n")[0])).toEqual([
    "lead: First",
    "lead: Second",
    "lead: Goodbye",
  ]);
});
