// What the brake stops, and what it lets pass, in real Pi.

import { expect } from "vitest";
import { test } from "../support/fixtures.ts";
import { call, type Script } from "../support/model.ts";
import { footerShows } from "../support/team.ts";

const ask = (to: string, message: string) => call("link_ask", { to: [to], message });

const thanks =
  (to: string): Script =>
  ({ role }) =>
    role === "user" ? call("link_send", { to, message: "Thank you!" }) : undefined;

test("a ring of thanks meets the brake, and the human can release it", async ({ startTeam }) => {
  const { a, b, c } = await startTeam({
    a: { script: thanks("b") },
    b: { script: thanks("c") },
    c: { script: thanks("a") },
  });
  const delivered = () => [a, b, c].flatMap((pi) => pi.model.requests.filter(/^\[Link:/)).length;
  await a.prompt("Be polite");
  // Message 21 is the first past the limit, and the ring brings it to a.
  expect(await a.notices.find("Link paused")).toMatchObject({
    level: "warning",
    text: expect.stringContaining("without doing any work"),
  });
  await footerShows(a, "paused: idle talk (/link-resume) · 1 waiting");
  expect(delivered()).toBe(20);

  const again = a.notices.next("Link paused");
  await a.slash("/link-resume");
  await again;
  expect(delivered()).toBe(41);
});

test("PI_LINK_MAX_HOPS sets the brake, which real work never meets", async ({ startTeam }) => {
  const env = { PI_LINK_MAX_HOPS: "3" };
  let tasks = 0;
  const { lead, worker } = await startTeam({
    lead: {
      env,
      script: ({ role }) => (role !== "user" ? undefined : tasks++ < 25 ? ask("worker", "Next") : "All done"),
    },
    worker: { env, script: ({ role }) => (role === "user" ? call("read", { path: "missing" }) : "Done") },
  });
  await lead.prompt("Lead");
  await lead.model.requests.take(25, "[Link:");
  expect([...lead.footer.filter("paused"), ...worker.footer.filter("paused")]).toEqual([]);

  await lead.settled();
  lead.model.script = thanks("worker");
  worker.model.script = thanks("lead");
  await lead.prompt("Be polite");
  await lead.notices.find("Link paused");
  expect(lead.model.requests.filter("Thank you!")).toHaveLength(1);
});

test("twelve text-only tasks in turn do not meet the brake", async ({ startTeam }) => {
  let asked = 0;
  const { lead } = await startTeam({
    lead: { script: ({ role }) => (role === "user" && asked < 12 ? ask("w", `Task ${++asked}`) : undefined) },
    w: { script: ({ text }) => `Result of ${/Task \d+/.exec(text)}` },
  });
  await lead.prompt("Lead");
  await lead.model.requests.find("Result of Task 12");
  expect(lead.footer.filter("paused")).toEqual([]);
});

test("a ring of thanks under codemode meets the brake", async ({ startTeam }) => {
  const thanking = (to: string) => ({
    env: { PI_LINK_MAX_HOPS: "4" },
    args: ["--tools", "codemode,link_send"],
    script: ({ role }) =>
      role === "user"
        ? call("codemode", { code: `await tools.link_send({ to: "${to}", message: "Thanks" })` })
        : undefined,
  });
  const { a, b } = await startTeam({ a: thanking("b"), b: thanking("a") });
  await a.prompt("Be polite");
  await b.notices.find("Link paused");
  expect(b.model.requests.filter("[Link:")).toHaveLength(2);
});

test("an ask that is nested too deep is refused", async ({ startTeam, startScript }) => {
  const passing = (to: string) => ({
    env: { PI_LINK_MAX_HOPS: "3" },
    script: ({ text }) => (text.includes("asks you") ? ask(to, "Pass it on") : "Done"),
  });
  const { a } = await startTeam({ a: passing("b"), b: passing("a") });
  expect(await (await startScript("lead")).ask("a", "Go")).toMatchObject([{ text: "Done" }]);
  expect(a.toolResults.items.map(({ details }) => details.error)).toEqual([undefined, "too_deep"]);
});
