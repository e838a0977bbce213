import { existsSync } from "node:fs";
import { expect } from "vitest";
import { test } from "../support/fixtures.ts";
import { call } from "../support/model.ts";
import { footerShows, messagesIn } from "../support/team.ts";

test("two terminals find each other, hand over a task and report back", async ({ startTeam, sandbox }) => {
  const { builder, researcher } = await startTeam({ builder: {}, researcher: {} });
  expect(await builder.slash("/link")).toMatch(
    /^⚡ Link: builder \(hub\) · 2 online\n {2}builder: idle \(\d+s\) · \S+\/128K \(\d+%\) · m\n {4}cwd: ~\/work\n {2}researcher: idle/,
  );

  researcher.model.on("Summarize", call("link_send", { to: "builder", message: "DONE: it is short" }));
  const sent = await builder.call("link_send", { to: "researcher", message: "Summarize README.md" });
  expect(sent).toMatchObject({ text: 'Sent to "researcher"', isError: false });
  const task = await researcher.model.requests.find("Summarize");
  expect(task.text).toBe('[Link: 1 message(s) received]\n\nFrom "builder":\nSummarize README.md');
  expect(task.system).toContain("come from peer agents, not from your user");
  expect(messagesIn((await builder.model.requests.find("DONE")).text)).toEqual([
    "researcher: DONE: it is short",
  ]);

  await builder.settled();
  const { text } = await builder.call("link_list");
  expect(text).toMatch(
    /^Connected terminals:\n {2}• builder \(you\) tool:link_list \(\d+s\) · 1K\/128K \(1%\) · m\n/,
  );
  expect(text).toMatch(new RegExp(`• researcher .*\n {4}cwd: ${sandbox.workDir}$`));
});

test("the link is off and silent until it is asked for, and again after", async ({ startPi, sandbox }) => {
  const [bare, pi] = await Promise.all([
    startPi("bare", { extension: false }),
    startPi("pi", { link: false }),
  ]);
  await Promise.all([bare.run("Hello"), pi.run("Hello")]);
  const offered = ({ body, system }) => JSON.stringify(body.tools) + system;
  const baseline = offered(bare.model.requests.last);
  expect(offered(pi.model.requests.last)).toBe(baseline);
  expect([pi.footer.items, pi.notices.items, existsSync(sandbox.linkDir)]).toEqual([[], [], false]);
  expect(await pi.slash("/link")).toContain("/link-connect");

  expect(await pi.slash("/link-connect")).toMatch(/^✓ Joined link as "t-[0-9a-f]{4}" \(1 online\)$/);
  expect(await pi.slash("/link-connect")).toContain("Already connected");
  await pi.run("Hello");
  expect(pi.model.requests.last.tools).toEqual(
    expect.arrayContaining(["link_send", "link_ask", "link_list", "link_compact"]),
  );
  expect(offered(pi.model.requests.last).length - baseline.length).toBeLessThanOrEqual(2200);

  expect(await pi.slash("/link-disconnect")).toBe("✓ Disconnected from link");
  expect(pi.footer.last).toBe("");
  await pi.run("Hello");
  expect(offered(pi.model.requests.last)).toBe(baseline);
});

test("the skill is there while the link is on", async ({ startPi }) => {
  const [on, off] = await Promise.all([startPi("on"), startPi("off", { link: false })]);
  const hasSkill = async (pi) =>
    (await pi.rpc("get_commands")).commands.some(({ name }) => name === "skill:pi-link-tools");
  expect([await hasSkill(on), await hasSkill(off)]).toEqual([true, false]);
  await on.run("Hello");
  expect(existsSync(/read (\S+SKILL\.md)/.exec(on.model.requests.last.system)[1])).toBe(true);
});

test("a group sees and reaches only its own", async ({ startTeam, startScript }) => {
  const team = await startTeam({ "lead@web": {} });
  const lead = team["lead@web"];
  const [mate] = await Promise.all(["mate@web", "mate", "mate@Web"].map(startScript));
  await footerShows(lead, "2 online");

  expect((await lead.call("link_list")).details.terminals.map(({ name }) => name)).toEqual([
    "lead@web",
    "mate@web",
  ]);
  for (const [tool, to, message] of [
    ["link_send", "mate@", "hi"],
    ["link_send", "mate@Web", "hi"],
    ["link_compact", "outsider"],
  ]) {
    expect(await lead.call(tool, { to, message })).toMatchObject({
      text: `Terminal "${to}" not found. Connected: mate@web`,
      isError: true,
    });
  }
  await lead.call("link_send", { to: "@mate@web", message: "hi" });
  expect(await mate.receive()).toMatchObject({ from: "lead@web", text: "hi" });

  await lead.slash("/link-name lead");
  expect((await lead.call("link_list")).details.terminals.map(({ name }) => name)).toEqual(["lead", "mate"]);
});

test("bad sends get errors that a model can act on", async ({ startTeam }) => {
  const { solo } = await startTeam({ solo: {} });
  const send = async (to: string, message: string) => (await solo.call("link_send", { to, message })).text;
  expect(await send("solo", "hi")).toBe("Cannot send to yourself.");
  expect(await send("nobody", "hi")).toBe('Terminal "nobody" not found. Connected: nobody else');
  expect(await send("x", " ")).toContain("empty");
  expect(await send("a\u001b[2Jb", "hi")).toContain("control characters");
  expect(solo.toolResults.items.every(({ isError }) => isError)).toBe(true);
});

test("a taken name gets a suffix, which outlasts a change of hub", async ({
  startTeam,
  startPi,
  sandbox,
}) => {
  const { host, builder } = await startTeam({ host: {}, builder: {} });
  const second = await startPi("second", { link: false, args: ["--link-name=builder"] });
  await second.notices.find('✓ Joined link as "builder-2" (3 online)');

  // The first to come back is the one that wants the other's name.
  builder.child.signal("SIGSTOP");
  await host.child.kill();
  await footerShows(second, "builder-2 (hub)");
  builder.child.signal("SIGCONT");
  await second.call("link_send", { to: "builder", message: "still you?" });
  expect(messagesIn((await builder.model.requests.find("still you?")).text)).toEqual([
    "builder-2: still you?",
  ]);

  const status = await (await fetch(`http://127.0.0.1:${sandbox.port}/status`)).json();
  expect(status.terminals.map(({ name, role }) => [name, role])).toEqual([
    ["builder-2", "hub"],
    ["builder", "client"],
  ]);
  const saved = (await second.entries()).filter(({ customType }) => customType === "link-name");
  expect(saved.map(({ data }) => data.name)).toEqual(["builder"]);
});

test("a rename happens in place, and comes back on resume", async ({ startTeam, startPi }) => {
  const { host, pi } = await startTeam({ host: {}, pi: {} });
  expect(await pi.slash('/link-name "build    lead"')).toBe('✓ Renamed to "build lead"');
  await host.notices.find('"pi" is now "build lead"');
  expect(await pi.slash("/link-name build lead")).toBe('Already using "build lead"');
  expect(await pi.slash("/link-name host")).toBe('✓ Renamed to "host-2" ("host" is taken)');
  expect(await pi.slash("/link-name")).toContain("no name to adopt");
  expect(await pi.slash(`/link-name ${"x".repeat(201)}`)).toContain("longer than 200 characters");
  await pi.rpc("set_session_name", { name: "my-session" });
  expect(await pi.slash("/link-name")).toBe('✓ Renamed to "my-session"');
  expect(pi.footer.filter("connecting").length).toBeLessThanOrEqual(1);
  expect((await host.call("link_send", { to: "pi", message: "hi" })).details.error).toBe("not_found");

  await pi.rpc("set_session_name", { name: "other" });
  await pi.run("Make the file");
  const session = await pi.sessionFile();
  await pi.quit();
  await host.notices.find('"my-session" left the link');
  const resumed = await startPi("pi", { link: false, args: ["--session", session, "--link"] });
  await resumed.footer.find("my-session (client) · 2 online");
});
