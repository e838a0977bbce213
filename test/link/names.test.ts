import { once } from "node:events";
import { expect } from "vitest";
import { formatBatch } from "../../src/link/agent/batch.ts";
import { resolveName } from "../../src/link/client/resolve.ts";
import { read, type TestLink, test } from "../support/link.ts";

const inProject = (link: TestLink, name: string, project: string, cwd = project) =>
  link.member(name, { cwd }, { place: { project } });

test.for([
  ["lead", "@reviewer", "reviewer"],
  ["lead@blog", "reviewer", "reviewer@blog"],
  ["lead@blog", "@reviewer", "reviewer@blog"],
  ["lead@blog", "@reviewer@blog", "reviewer@blog"],
  ["lead@blog", "@blog", "@blog"],
  ["lead@blog", "reviewer@shop", undefined],
  ["lead@shop", "blog", undefined],
  ["lead", "reviewer@blog", undefined],
])("from %s, %s means %s", async ([from, address, meant], { link }) => {
  for (const name of ["reviewer", "reviewer@blog", "reviewer@shop", "@blog", "blog@blog", "blog"])
    await link.member(name);
  const { client } = await link.member(from);
  expect(await resolveName(client, address)).toBe(meant);
});

test("an exact name that takes mail comes before one that is online", async ({ link }) => {
  const lead = await link.member("lead@blog");
  await link.member("blog@blog");
  await (await link.member("@blog")).close("leave");
  expect(await lead.send("@blog", "Hi").routes).toMatchObject([{ to: "@blog", cause: "offline" }]);
});

test("a reply may name its asker as briefly as any message", async ({ link }) => {
  const [lead, dev] = [await link.member("lead@blog"), await link.member("dev@blog")];
  const answers = lead.answers(lead.ask(["dev"], "Ready?"));
  const [{ ask }] = await read(dev);
  await dev.send("@lead", "Yes", { replyTo: ask }).routes;
  expect(await answers).toMatchObject([{ from: "dev@blog", text: "Yes" }]);
});

test("a name that another project took first is ambiguous, through a change of hub", async ({ link }) => {
  const hub = await link.hub();
  const theirs = await inProject(link, "reviewer", "/blog");
  const ours = link.open("reviewer", { cwd: "/shop/tree" }, { place: { project: "/shop" } });
  expect(await once(ours.client, "warning")).toEqual([
    '"reviewer" is taken by a terminal in /blog, so this one is "reviewer-2".',
  ]);
  const lead = await inProject(link, "lead", "/shop");
  const refusal = {
    code: "ambiguous",
    message: /"reviewer" is in another project, at \/blog.*"reviewer-2", at \/shop\/tree/,
  };
  const expectRefusal = ({ routes }) =>
    expect(routes).rejects.toMatchObject({ ...refusal, message: expect.stringMatching(refusal.message) });
  await expectRefusal(lead.send("reviewer", "Hi"));
  hub.stop();
  await expectRefusal(lead.ask(["@reviewer"], "Hi"));

  // It cannot mean itself, and a third project has only the one.
  expect(await ours.send("reviewer", "Hi").routes).toMatchObject([{ to: "reviewer" }]);
  expect(await (await inProject(link, "x", "/api")).send("reviewer", "Hi").routes).toHaveLength(1);
  await theirs.send("lead", "I wrote first").routes;
  expect(await lead.send("reviewer", "So I reply").routes).toMatchObject([{ to: "reviewer" }]);
});

test("a name that only looks like a variant makes nothing ambiguous", async ({ link }) => {
  await inProject(link, "dev", "/blog");
  await inProject(link, "dev-2", "/shop");
  const lead = await inProject(link, "lead", "/shop");
  expect(await lead.send("dev", "Hi").routes).toMatchObject([{ to: "dev" }]);
});

test("mail for a name that two projects have left waits for the sender's own", async ({ link }) => {
  const lead = await inProject(link, "lead", "/shop");
  for (const project of ["/shop", "/blog"]) await (await inProject(link, "dev", project)).close("leave");
  await lead.send("dev", "For the shop").routes;
  expect(await read(await inProject(link, "dev", "/shop"))).toMatchObject([{ text: "For the shop" }]);
});

test("a header shows the sender's directory once, and only if it is not the reader's", async ({ link }) => {
  const lead = await inProject(link, "lead", "/shop");
  const [near, far] = [
    await inProject(link, "near", "/shop"),
    await inProject(link, "far", "/shop", "/a\nb"),
  ];
  for (const sender of [near, far, far]) await sender.send("lead", "Hi").routes;
  const text = formatBatch({ messages: await read(lead, 3) }, Date.now(), 10_000, String);
  expect(text.match(/^From.*/gm)).toEqual(['From "near":', 'From "far" (in "/a\\nb"):', 'From "far":']);
});
