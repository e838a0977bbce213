import { appendFileSync, mkdirSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as fc from "fast-check";
import { beforeEach, describe, expect, test } from "vitest";
import { readSession } from "../../src/cli/sessions/file.ts";
import { folderNameOf } from "../../src/cli/sessions/location.ts";
import { readHistory } from "../../src/cli/sessions/lookup.ts";
import { header, jsonLines, linkName, message, piName, writeFile } from "../support/session-files.ts";

let dir: string;
beforeEach(() => {
  dir = mkdtempSync(join(tmpdir(), "pi-link-sessions-"));
  return () => rmSync(dir, { recursive: true });
});

const read = (content: string) => readSession(writeFile(join(dir, "one.jsonl"), content), () => true);
const nameAfter = (...entries: unknown[]) => read(jsonLines([header("s", "/w"), ...entries]))?.name;

describe("a session's name", () => {
  test("is its latest link name, even if Pi named it later", () => {
    expect(nameAfter(linkName({ name: "a" }), linkName({ name: "b", sessionId: "s" }), piName("c"))).toBe(
      "b",
    );
  });

  test("is otherwise Pi's latest name for it, which can be cleared", () => {
    expect(nameAfter(piName("a"), piName("  fix   login "))).toBe("fix login");
    expect(nameAfter(piName("a"), piName(""))).toBeUndefined();
  });

  test("is not inherited by a fork", () => {
    expect(nameAfter(linkName({ name: "a", sessionId: "parent" }))).toBeUndefined();
  });

  test("survives entries of the wrong shape", () => {
    const odd = [linkName(null), linkName({ name: 42 }), linkName({ name: { toString: 1 } }), null, [], 7];
    expect(nameAfter(linkName({ name: "a" }), ...odd)).toBe("a");
  });

  test("cannot be set by what a message quotes", () => {
    const quoted = jsonLines([linkName({ name: "forged" })]);
    expect(nameAfter(linkName({ name: "a" }), message("user", `\u2028${quoted}`))).toBe("a");
  });
});

describe("a file as it really is", () => {
  const entries = [header("s", "/w"), message("system"), message("user"), linkName({ name: "café" })];
  const clean = jsonLines(entries);
  const cutShort = JSON.stringify(message("assistant")).slice(0, -20);
  const sortedKeys = (_: string, value: unknown) =>
    value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort()) : value;

  test.for(
    Object.entries({
      "a byte-order mark": `\ufeff${clean}`,
      CRLF: clean.replaceAll("\n", "\r\n"),
      "blank lines": `\n${clean.replaceAll("\n", "\n \n\n")}`,
      "no final line end": clean.trimEnd(),
      "a half-written last line": clean + cutShort,
      "a half-written line that Pi has closed": clean.replace("\n", `\n${cutShort}\n`),
      "spaces after colons": clean.replaceAll('":', '": '),
      "sorted keys": entries.map((entry) => JSON.stringify(entry, sortedKeys)).join("\n"),
    }),
  )("reads the same with %s", ([, content]) => {
    expect(read(content)).toMatchObject({ name: "café", id: "s", cwd: "/w", messages: 1 });
  });

  test.for(["", "\n", "\0\0\0", "not json\n".repeat(500), jsonLines([piName("a"), header("s", "/w")])])(
    "is no session without a header (%#)",
    (content) => expect(read(content)).toBeUndefined(),
  );

  test.for([clean.replaceAll("\n", "\r"), JSON.stringify(entries, null, 2)])(
    "is reported if it was saved in a form that Pi cannot open (%#)",
    (content) => expect(() => read(content)).toThrow("one JSON object a line"),
  );

  test("counts exactly, wherever its lines meet the ends of a read", async () => {
    const nearBufferSize = fc.integer({ min: 256 * 1024 - 300, max: 256 * 1024 });
    const size = fc.oneof(fc.nat(5000), nearBufferSize, fc.nat(1_000_000));
    const line = fc.tuple(
      fc.constantFrom("user", "toolResult", "system"),
      size,
      fc.string({ maxLength: 12 }),
    );
    await fc.assert(
      fc.property(fc.array(line, { maxLength: 8 }), fc.constantFrom("\n", "\r\n"), (lines, lineEnd) => {
        const body = lines.flatMap(([role, length, id], n) => [
          { ...message(role, "x".repeat(length)), id },
          linkName({ name: `name-${n}` }),
        ]);
        const content = jsonLines([header("s", "/w"), linkName({ name: "name--1" }), ...body]);
        expect(read(content.replaceAll("\n", lineEnd))).toMatchObject({
          name: `name-${lines.length - 1}`,
          messages: lines.filter(([role]) => role !== "system").length,
        });
      }),
      { seed: 1, numRuns: 150 },
    );
  });
});

describe("a history", () => {
  const save = (id: string, cwd: string, data: object, minute = 0) => {
    const time = new Date(Date.UTC(2026, 0, 1, 0, minute));
    const content = jsonLines([header(id, cwd), linkName(data, time.toISOString())]);
    return writeFile(join(dir, folderNameOf(cwd), `${id}.jsonl`), content, time);
  };
  const history = (cwd?: string) => readHistory({ dir, flat: false, warnings: [] }, cwd);
  const ids = (cwd?: string) => history(cwd).sessions.map((session) => session.id);

  test("tells apart directories that share a folder, and puts the latest first", () => {
    save("dash", "/a-b", { name: "x" }, 1);
    save("slash", "/a/b", { name: "x" }, 2);
    expect(ids("/a-b")).toEqual(["dash"]);
    expect(ids()).toEqual(["slash", "dash"]);
  });

  test("keeps a name for the last session that a terminal carried it to", () => {
    save("first", "/w", { name: "x" }, 1);
    save("second", "/w", { name: "x", sessionId: "second", lineage: "first" }, 2);
    save("renamed", "/w", { name: "y", sessionId: "renamed", lineage: "first" }, 3);
    save("unrelated", "/w", { name: "x", sessionId: "unrelated" }, 4);
    expect(ids("/w")).toEqual(["unrelated", "renamed", "second"]);

    save("first", "/w", { name: "x", sessionId: "first", lineage: "first" }, 5);
    expect(ids("/w")).toEqual(["first", "unrelated", "renamed"]);
  });

  test("does not bring a superseded session back when its successor is renamed", () => {
    save("first", "/w", { name: "x" }, 1);
    const second = save("second", "/w", { name: "x", sessionId: "second", lineage: "first" }, 2);
    appendFileSync(second, jsonLines([linkName({ name: "y", sessionId: "second", lineage: "first" })]));
    expect(history("/w").sessions).toMatchObject([{ id: "second", name: "y" }]);
  });

  test.for([
    ["a link name with no id", linkName({ name: "x" })],
    ["Pi's name", piName("x")],
  ])("leaves %s with the parent of a fork, for as long as that has it", ([, naming]) => {
    const pathOf = (id: string, cwd: string) => join(dir, folderNameOf(cwd), `${id}.jsonl`);
    const parent = writeFile(pathOf("parent", "/w"), jsonLines([header("parent", "/w"), naming]));
    const forked = { ...header("fork", "/v"), timestamp: "2026-02-01T00:00:00.000Z", parentSession: parent };
    writeFile(pathOf("fork", "/v"), jsonLines([forked, naming]));
    expect([ids(), ids("/v")]).toEqual([["parent"], []]);
    rmSync(parent);
    expect(ids("/v")).toEqual(["fork"]);
  });

  test("supersedes a session whose terminal carried Pi's name for it into the next", () => {
    writeFile(join(dir, folderNameOf("/w"), "first.jsonl"), jsonLines([header("first", "/w"), piName("x")]));
    save("second", "/w", { name: "x", sessionId: "second", lineage: "first" });
    expect(ids("/w")).toEqual(["second"]);
  });

  test("passes over what is no session, and reports what it cannot read", () => {
    const folder = join(save("good", "/w", { name: "x" }), "..");
    writeFile(join(dir, ".DS_Store"), "");
    mkdirSync(join(folder, "folder.jsonl"));
    symlinkSync("nowhere", join(folder, "dangling.jsonl"));
    symlinkSync("loop.jsonl", join(folder, "loop.jsonl"));
    expect(history()).toMatchObject({
      sessions: [{ id: "good" }],
      unreadable: [{ path: join(folder, "loop.jsonl") }],
    });
    expect(history("/elsewhere")).toEqual({ sessions: [], unreadable: [] });
  });
});
