import * as fc from "fast-check";
import { Check } from "typebox/value";
import { expect, test } from "vitest";
import { WAIT_TOOL } from "../../src/adapters/mcp/wait.ts";
import { repairArguments } from "../../src/link/agent/arguments.ts";
import { TOOLS } from "../../src/link/agent/tools.ts";

const ALL = [...TOOLS, WAIT_TOOL];
const ROSTER = new Set(["a", "b", "a, b and c", "[b]"]);
const GOOD = {
  link_send: { to: "a", message: "Hi" },
  link_ask: { to: ["a"], message: "Hi" },
  link_compact: { to: "a" },
  link_list: {},
  link_wait: {},
};
const repair = (name: string, args: unknown) =>
  repairArguments(
    ALL.find((tool) => tool.name === name),
    args,
    { name: "me", client: { roster: ROSTER } },
  );

test.for([
  ["link_send", "to", [["a"], '["a"]', "['a']", '"a"', " a ", ["a", "a"]], "a"],
  ["link_send", "to", [7], "7"],
  ["link_send", "to", ["a, b and c"], "a, b and c"],
  ["link_send", "to", ["[b]"], "[b]"],
  ["link_send", "to", ["away, for now"], "away, for now"],
  ["link_compact", "to", [["a"], '["a"]'], "a"],
  ["link_ask", "to", ["a", '"a"', [["a"]]], ["a"]],
  ["link_ask", "to", ['["a","b"]', "['a', 'b']", "[a, b]", "a,b", "a, b,", ["a, b"]], ["a", "b"]],
  ["link_ask", "to", ["@a, @b"], ["@a", "@b"]],
  ["link_ask", "to", ['["away"]'], ["away"]],
  ["link_send", "message", [42], "42"],
  ["link_send", "message", [false], "false"],
  ["link_send", "message", ["null"], "null"],
  ["link_ask", "message", [{ ok: [1] }, '{"ok":[1]}'], '{"ok":[1]}'],
  ["link_send", "reply_to", ["ask k3f9", "reply_to: k3f9", "#k3f9", "`k3f9`", ["k3f9"]], "k3f9"],
  ["link_send", "reply_to", ["askid123"], "askid123"],
  ["link_send", "reply_to", [12345678], "12345678"],
  ["link_send", "reply_to", [null, "", " ", "null", "None", false, []], undefined],
  ["link_ask", "timeout_seconds", ["120", "120s", "120 Seconds", "2m", "2 min", "120000ms"], 120],
  ["link_ask", "timeout_seconds", ["0.5h"], 1800],
  ["link_ask", "timeout_seconds", [null, "", "none", false], undefined],
  ["link_ask", "each", [["a", 1, { b: 2 }], '["a", 1, {"b": 2}]'], ["a", "1", '{"b":2}']],
  ["link_ask", "each", [null, "", "none"], undefined],
  ["link_ask", "fresh", [true, "true", "Yes", 1], true],
  ["link_ask", "fresh", [false, "false", "no", 0, null], undefined],
  ["link_wait", "timeout_seconds", [0, "0"], 0],
  ["link_compact", "instructions", [["x", "y"]], '["x","y"]'],
  ["link_compact", "instructions", [null], undefined],
] as const)("%s takes as %s each of %j", ([tool, key, values, meant]) => {
  for (const value of values) {
    expect(repair(tool, { ...GOOD[tool], [key]: value })).toEqual({ ...GOOD[tool], [key]: meant });
  }
});

test("the arguments may be JSON text, or absent", () => {
  expect(repair("link_send", JSON.stringify(GOOD.link_send))).toEqual(GOOD.link_send);
  for (const args of [undefined, null, ""]) expect(repair("link_list", args)).toEqual({});
  for (const args of ["Hi", ["a", "Hi"]]) expect(() => repair("link_send", args)).toThrow("a JSON object");
});

test.for([
  ["link_ask", { timeout: 5 }, '"timeout" is no parameter (use timeout_seconds)'],
  ["link_wait", { timeout_ms: 5 }, "(use timeout_seconds)"],
  ["link_send", { replyTo: "k3f9" }, "(use reply_to)"],
  ["link_send", { ask_id: "k3f9" }, "(use reply_to)"],
  ["link_compact", { message: "Keep it" }, "(use instructions)"],
  ["link_ask", { reply_to: "k3f9" }, "(to answer an ask, use link_send)"],
  ["link_send", { timeout_seconds: 5 }, "use link_ask)"],
  ["link_send", { triggerTurn: true }, '"triggerTurn" is no parameter (leave it out)'],
  ["link_list", { constructor: 1 }, "link_list takes no arguments."],
  ["link_send", { to: ["a", "b"] }, "to must be one name (make one call for each)"],
  ["link_compact", { to: "a, b" }, "to must be one name"],
  ["link_ask", { to: [{ name: "a" }] }, 'to must be a list of names, such as ["a", "b"]'],
  ["link_ask", { to: [] }, "to is missing"],
  ["link_send", { message: null }, "message is missing"],
  ["link_send", { reply_to: true }, "reply_to must be the id of an ask"],
  ["link_send", { reply_to: ["x", "y"] }, "reply_to must be one ask's id"],
  ["link_ask", { timeout_seconds: "soon" }, "timeout_seconds must be a number of seconds"],
  ["link_ask", { each: "a, b" }, "each must be a list of items"],
  ["link_ask", { items: ["a"] }, "(use each)"],
  ["link_ask", { fresh: "maybe" }, "fresh must be true or false"],
  ["link_cancel", { ask_id: "k3f9" }, "(use ask)"],
  ["link_wait", { timeout_seconds: -1 }, "timeout_seconds must be a number of seconds"],
] as const)("%s refuses %j", ([tool, args, cure]) => {
  expect(() => repair(tool, { ...GOOD[tool], ...args })).toThrow(cure);
});

test("one error names every fault, each once", () => {
  expect(() => repair("link_ask", { agents: ["a"], timeout_seconds: {} })).toThrow(
    'Nothing was done: "agents" is no parameter (use to); message is missing; timeout_seconds must be a number ' +
      "of seconds, such as 30, or left out. link_ask takes to, message, each (optional), fresh (optional), timeout_seconds (optional).",
  );
});

test.for(ALL)(
  "any value for $name ends as one that fits its schema, or in a refusal",
  async ({ name, parameters }) => {
    const key = fc.constantFrom("other", ...Object.keys(parameters.properties));
    const value = fc.oneof(fc.jsonValue(), fc.json(), fc.constant({ toString: 1 }));
    await fc.assert(
      fc.property(key, value, (key, value) => {
        let args: unknown;
        try {
          args = repair(name, { ...GOOD[name], [key]: value });
        } catch (error) {
          return error.code === "usage";
        }
        return key !== "other" && Check(parameters, args);
      }),
    );
  },
);
