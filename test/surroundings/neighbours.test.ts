import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { PEER_WARNING } from "../../src/link/agent/instructions.ts";
import { test } from "../support/fixtures.ts";
import { call } from "../support/model.ts";
import { EXTENSION } from "../support/pi.ts";
import { PROJECT_ROOT } from "../support/sandbox.ts";
import { mailIn } from "../support/team.ts";

const example = (path: string) =>
  join(PROJECT_ROOT, "node_modules/@earendil-works/pi-coding-agent/examples/extensions", path);
const POET = join(PROJECT_ROOT, "test/support/neighbour.ts");

/** How often a request gives the warning, in its system prompt and in its messages. */
const warningsIn = ({ system, messages }) =>
  [system, messages.map(({ text }) => text).join()].map((text) => text.split(PEER_WARNING).length - 1);

describe.for(["before", "after"])("loaded %s ours", (order) => {
  const beside = (paths: string[], ...args: string[]) => ({
    extension: false,
    link: true,
    args: [
      ...(order === "before" ? [...paths, EXTENSION] : [EXTENSION, ...paths]).flatMap((path) => ["-e", path]),
      ...args,
    ],
  });

  test("extensions that add to the prompt and filter the context leave mail, tasks and the warning", async ({
    startTeam,
    startScript,
  }) => {
    const { w } = await startTeam({ w: beside(["pirate.ts", "plan-mode/index.ts"].map(example), "--plan") });
    await w.slash("/pirate");
    const lead = await startScript("lead");
    w.model.on("Which port?", "8080");
    expect(await lead.ask("w", "Which port?")).toEqual([{ from: "w", outcome: "finished", text: "8080" }]);
    w.model.on("Hello", call("link_send", { to: "lead", message: "Ahoy" }));
    await lead.send("w", "Hello");
    expect((await lead.receive()).text).toBe("Ahoy");
    expect(mailIn(await w.entries())).toEqual(["lead: Which port?", "lead: Hello"]);
    for (const request of w.model.requests.items) {
      expect([request.system.includes("PIRATE"), warningsIn(request)]).toEqual([true, [1, 0]]);
    }
    expect(w.notices.filter("cannot use")).toEqual([]);
  });

  test("one that replaces the prompt leaves the warning in each request", async ({
    startTeam,
    startScript,
  }) => {
    const { w } = await startTeam({ w: beside([POET]) });
    w.model.on("Which port?", call("link_list"));
    const lead = await startScript("lead");
    expect(await lead.ask("w", "Which port?")).toEqual([{ from: "w", outcome: "finished", text: "ok" }]);
    const expected = order === "before" ? [1, 0] : [0, 1];
    expect(w.model.requests.items.map(warningsIn)).toEqual([expected, expected]);
    await w.settled();
    await w.slash("/link-disconnect");
    await w.run("Hello");
    expect(warningsIn(w.model.requests.last)).toEqual([0, 0]);
  });

  test("one that sets a list of tools gets one warning, and tasks still end", async ({
    sandbox,
    startTeam,
    startScript,
  }) => {
    const agentDir = sandbox.agentDirWith({});
    writeFileSync(join(agentDir, "presets.json"), JSON.stringify({ safe: { tools: ["read", "link_list"] } }));
    const { w } = await startTeam({
      w: { ...beside([example("preset.ts")]), env: { PI_CODING_AGENT_DIR: agentDir } },
    });
    await w.slash("/preset safe");
    const lead = await startScript("lead");
    for (const task of ["First", "Second"]) {
      expect(await lead.ask("w", task)).toEqual([{ from: "w", outcome: "finished", text: "ok" }]);
    }
    expect(w.model.requests.last.tools).toEqual(["read", "link_list"]);
    expect(w.notices.filter("cannot use")).toEqual([
      {
        level: "warning",
        text: expect.stringContaining("cannot use link_send, link_ask, link_cancel, link_compact:"),
      },
    ]);
  });
});

test("--tools without ours gets the warning too", async ({ printPi }) => {
  const { code, stderr } = await printPi("w", "Hello", { args: ["--tools", "read"] });
  expect([code, stderr]).toEqual([
    0,
    expect.stringContaining("cannot use link_send, link_ask, link_cancel, link_list"),
  ]);
});

test("a run that was under way when the link came on is warned about peers", async ({ sandbox, startPi }) => {
  const w = await startPi("w", { link: false });
  const gate = sandbox.gate();
  await w.prompt("Work", call("bash", { command: gate.command }));
  await w.events.find(({ type }) => type === "tool_execution_start");
  await w.slash("/link-connect");
  const next = w.model.requests.next();
  gate.release();
  expect(warningsIn(await next).sort()).toEqual([0, 1]);
});
