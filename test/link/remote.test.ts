// The hub's rules for other machines, with the test as the bridge.
import { expect } from "vitest";
import { TIMES } from "../../src/link/base/limits.ts";
import { resolveName } from "../../src/link/client/resolve.ts";
import { test } from "../support/link.ts";
import { until } from "../support/wait.ts";

test("a task follows a remote worker that is renamed", async ({ link }) => {
  const clock = link.fakeTime();
  const lead = await link.member("lead");
  const bridge = await link.raw({ type: "bridge", machine: "near" });
  const showAs = (name: string) => {
    bridge.send({
      type: "remote_roster",
      machine: "far",
      online: true,
      terminals: [{ name, cwd: "/", mailbox: 7 }],
    });
    return until(() => lead.client.roster.has(name));
  };
  await showAs("far/worker");
  const ask = lead.ask(["worker"], "well?");
  const answers = lead.answers(ask);
  await ask.routes;
  await showAs("far/builder");
  await clock.advance(TIMES.grace);
  await until(() => lead.client.roster.get("lead")?.awaits?.join() === "far/builder");

  const envelope = { id: "reply", from: "far/builder", to: "lead", at: clock.now(), hops: 0, text: "done" };
  const mail = { type: "answer", ...envelope, ask: ask.id, part: `${ask.id}.0`, outcome: "answered" };
  await bridge.request({ type: "relay", mail });
  expect(await answers).toMatchObject([{ from: "far/builder", outcome: "answered" }]);
});

test("between machines, a bare name means the one that is online", async ({ link }) => {
  const { client } = await link.member("lead@shop");
  const bridge = await link.raw({ type: "bridge", machine: "near" });
  const show = (machine: string, online: boolean) => {
    bridge.send({
      type: "remote_roster",
      machine,
      online,
      terminals: [{ name: `${machine}/dev@shop`, cwd: "/" }],
    });
    return until(() => client.roster.has(`${machine}/dev@shop`) === online);
  };
  await show("a", true);
  await show("b", true);
  await expect(resolveName(client, "dev")).rejects.toThrow("Use one of: a/dev@shop, b/dev@shop");
  expect(await resolveName(client, "a/dev")).toBe("a/dev@shop");
  await show("a", false);
  expect(await resolveName(client, "dev")).toBe("b/dev@shop");
  await (await link.member("dev@shop")).close("leave");
  expect(await resolveName(client, "dev")).toBe("dev@shop");
});
