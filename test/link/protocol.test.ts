import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { Database } from "../../src/link/store/database.ts";
import { read, test } from "../support/link.ts";
import { PROJECT_ROOT } from "../support/sandbox.ts";
import { until } from "../support/wait.ts";

const page = readFileSync(join(PROJECT_ROOT, "docs/protocol.md"), "utf8");

test("the client on the protocol's page works as it stands", async ({ link, sandbox }) => {
  const lead = await link.member("lead");
  writeFileSync(join(sandbox.workDir, "echo.mjs"), /```js\n(.*?)```/s.exec(page)?.[1] ?? "");
  symlinkSync(join(PROJECT_ROOT, "node_modules"), join(sandbox.workDir, "node_modules"));
  const echo = sandbox.spawn("node", ["echo.mjs"]);
  await echo.stdout.find("Joined as echo");

  lead.send("echo", "hello");
  expect(await read(lead)).toMatchObject([{ from: "echo", text: "HELLO", hops: 2 }]);
  expect(await lead.answers(lead.ask(["echo"], "well?"))).toMatchObject([
    { outcome: "answered", text: "WELL?" },
  ]);
  await expect(lead.compactions.request("echo")).rejects.toMatchObject({ code: "unsupported" });
  await until(() => !lead.client.roster.get("echo")?.waiting);
  expect(echo.stderr.items).toEqual([]);
});

test("the page gives the store's format, and every column", () => {
  const db = new Database(":memory:", "write");
  expect(page).toContain(`Its format is **${db.format()}**`);
  const columns = db.all<{ owner: string; name: string }>(
    `SELECT t.name AS owner, c.name FROM sqlite_schema t, pragma_table_info(t.name) c
     WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%'`,
  );
  db.close();
  expect(columns).not.toEqual([]);
  for (const { owner, name } of columns)
    expect(page).toMatch(new RegExp(`^\\| \`${owner}\` .*\`${name}\``, "m"));
});
