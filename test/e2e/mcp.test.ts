import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { test } from "../cli/fixtures.ts";
import type { Child } from "../support/child.ts";
import { textOf } from "../support/dialects/dialect.ts";
import { connectMcp, mcpCommand } from "../support/mcp.ts";
import { call } from "../support/model.ts";
import { askIds, messagesIn } from "../support/team.ts";
import { until } from "../support/wait.ts";

/** Speaks the protocol by hand, to do what no well-behaved client does. */
async function handshake(server: Child, { answersPings = true } = {}) {
  const write = (message: object) =>
    server.process.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  const params = {
    protocolVersion: "2025-06-18",
    capabilities: {},
    clientInfo: { name: "test", version: "1" },
  };
  write({ id: 0, method: "initialize", params });
  await server.stdout.find('"id":0');
  write({ method: "notifications/initialized" });
  let pings = 0;
  /** Answers the server's next ping. */
  const pong = async () => {
    const lines = await server.stdout.take(++pings, '"ping"');
    write({ id: JSON.parse(lines.at(-1)).id, result: {} });
  };
  if (answersPings) await pong();
  return {
    pong,
    result: (id: number) => server.stdout.find(`"id":${id}`),
    wait: (id: number, args = {}) =>
      write({ id, method: "tools/call", params: { name: "link_wait", arguments: args } }),
    cancel: (requestId: number) => write({ method: "notifications/cancelled", params: { requestId } }),
  };
}

test("the SDK's client asks a real Pi, and answers it", async ({ sandbox, startTeam }) => {
  const { lead } = await startTeam({ lead: {} });
  const { client, use } = await connectMcp(sandbox, "guest");
  expect((await client.listTools()).tools.map(({ name }) => name).sort()).toEqual([
    "link_ask",
    "link_cancel",
    "link_compact",
    "link_list",
    "link_send",
    "link_wait",
  ]);
  expect(client.getInstructions()).toContain("peer agents, not from your user");
  expect(await use("link_list")).toMatch(/guest \(you\)[\s\S]*lead idle/);
  expect(await use("link_wait", { timeout_seconds: 0 })).toBe("No mail yet.");
  for (const args of [{ to: "nobody", message: "Hi" }, { to: "lead" }]) {
    expect(await client.callTool({ name: "link_send", arguments: args })).toMatchObject({ isError: true });
  }

  lead.model.on("Which port?", "8080");
  expect(await use("link_ask", { to: ["lead"], message: "Which port?" })).toContain("Call link_wait");
  expect(messagesIn(await use("link_wait"))).toEqual(["lead: 8080"]);

  await lead.call("link_ask", { to: ["guest"], message: "Is it safe?" });
  expect(await use("link_list")).toContain("[Link: 1 message waiting; call link_wait]");
  const [reply_to] = askIds(await use("link_wait"));
  await use("link_send", { to: "lead", message: "It is.", reply_to });
  await lead.model.requests.find(/From "guest" \(ask \w+: answered.*\):\nIt is\./);
  await lead.settled();

  expect((await lead.call("link_compact", { to: "guest" })).details).toEqual({ error: "unsupported" });
});

test("Pi's own MCP client works with a linked Pi", async ({ sandbox, startTeam, startPi }) => {
  const { lead } = await startTeam({ lead: {} });
  const agentDir = sandbox.agentDirWith({});
  const env = { PI_LINK_PORT: String(sandbox.port), PI_LINK_DIR: sandbox.linkDir };
  const mcpServers = { link: { ...mcpCommand("guest"), env, exposure: "direct" } };
  writeFileSync(join(agentDir, "mcp.json"), JSON.stringify({ mcpServers }));
  const bare = await startPi("bare", { extension: false, env: { PI_CODING_AGENT_DIR: agentDir } });

  lead.model.on("Which port?", "8080");
  await bare.run("Ask.", call("mcp__link__link_ask", { to: ["lead"], message: "Which port?" }));
  expect(messagesIn((await bare.call("mcp__link__link_wait")).text)).toEqual(["lead: 8080"]);
  await bare.quit();
  await lead.notices.find(/guest.*left/);
});

test("a cancelled wait consumes nothing, even if its result was already on the way", async ({
  cli,
  startMember,
}) => {
  const lead = await startMember("lead");
  const guest = () => lead.client.roster.get("guest");
  const server = cli.start("mcp", "--name", "guest");
  const { wait, cancel, pong, result } = await handshake(server);
  wait(1);
  await until(() => guest()?.status === "idle");
  cancel(1);
  await until(() => guest()?.status === undefined);
  const { routes } = lead.send("guest", "Precious", { receipt: true });
  await until(() => guest()?.waiting === 1);

  // A client that cancels before it reads the result does so before it answers the ping behind that.
  wait(2);
  await result(2);
  cancel(2);
  await pong();
  wait(3);
  expect(await result(3)).toContain("Precious");
  await pong();
  expect(await routes).toEqual([{ to: "guest", state: "delivered" }]);
  expect(server.stdout.filter('"id":1')).toEqual([]);
});

test("a cancel that follows a result does not repeat its mail", async ({ cli, startMember }) => {
  const lead = await startMember("lead");
  const { wait, cancel, pong, result } = await handshake(cli.start("mcp", "--name", "guest"));
  await until(() => lead.client.roster.has("guest"));
  for (const id of [1, 2, 3]) {
    await lead.send("guest", `Task ${id}`).routes;
    wait(id);
    const { content } = JSON.parse(await result(id)).result;
    expect(messagesIn(textOf(content))).toEqual([`lead: Task ${id}`]);
    await pong();
    cancel(id);
  }
});

test.for([
  { client: "answers no ping", answersPings: false, copies: 1 },
  { client: "always cancels before it answers the ping", answersPings: true, copies: 2 },
])(
  "a client that $client is pointed to mail that it may have missed",
  async ({ answersPings, copies }, { cli, startMember }) => {
    const lead = await startMember("lead");
    const { wait, cancel, result } = await handshake(cli.start("mcp", "--name", "guest"), { answersPings });
    await until(() => lead.client.roster.has("guest"));
    const { routes } = lead.send("guest", "Precious", { receipt: true });
    for (let id = 1; id <= copies; id++) {
      wait(id);
      expect(await result(id)).toContain("Precious");
      cancel(id);
    }
    wait(9, { timeout_seconds: 0 });
    const next = await result(9);
    expect(next).not.toContain("Precious");
    expect(messagesIn(readFileSync(/Read (\S+) before/.exec(next)[1], "utf8"))).toEqual(["lead: Precious"]);
    expect(await routes).toEqual([{ to: "guest", state: "delivered" }]);
  },
);

test("a cancel that comes after the mail counted as delivered still points to it", async ({
  cli,
  startMember,
}) => {
  const lead = await startMember("lead");
  const { wait, cancel, result } = await handshake(cli.start("mcp", "--name", "guest"), {
    answersPings: false,
  });
  await until(() => lead.client.roster.has("guest"));
  wait(1);
  await lead.send("guest", "Precious", { receipt: true }).routes;
  cancel(1);
  wait(2, { timeout_seconds: 0 });
  expect(await result(2)).toContain("If you did not get that mail: Read ");
});

test("a client that hangs up on reading a result does not get it again", async ({ cli, startMember }) => {
  const lead = await startMember("lead");
  const server = cli.start("mcp", "--name", "guest");
  const { wait, result } = await handshake(server);
  await until(() => lead.client.roster.has("guest"));
  const { routes } = lead.send("guest", "Precious", { receipt: true });
  wait(1);
  await result(1);
  server.process.stdin.end();
  expect(await routes).toEqual([{ to: "guest", state: "delivered" }]);
});

test.for(["stdin", "stdout"] as const)(
  "a client that closes %s leaves the roster, and its mail waits",
  async (stream, { sandbox, cli, startMember }) => {
    const lead = await startMember("lead");
    const server = cli.start("mcp", "--name", "guest");
    const { wait } = await handshake(server);
    await until(() => lead.client.roster.has("guest"));
    await lead.send("guest", "Precious").routes;
    server.process[stream].destroy();
    if (stream === "stdout") wait(1);
    expect(await server.exited).toMatchObject({ code: 0, stderr: "" });
    await until(() => !lead.client.roster.has("guest"));

    expect(messagesIn(await (await connectMcp(sandbox, "guest")).use("link_wait"))).toEqual([
      "lead: Precious",
    ]);
  },
);

test("a ring of thanks through an MCP client meets the brake", async ({ sandbox, startTeam }) => {
  const thanks = { to: "guest", message: "Thanks" };
  const { lead } = await startTeam({
    lead: {
      env: { PI_LINK_MAX_HOPS: "3" },
      script: ({ role }) => (role === "user" ? call("link_send", thanks) : undefined),
    },
  });
  const { use } = await connectMcp(sandbox, "guest");
  await use("link_list");
  await lead.prompt("Be polite");
  for (let round = 0; round < 2; round++) {
    await use("link_wait");
    await use("link_send", { ...thanks, to: "lead" });
  }
  expect((await lead.notices.find("Link paused")).level).toBe("warning");
});
