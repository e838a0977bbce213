// Real Pi terminals on a scripted model: a pool, a question for the human, a change of hub, and a cancel.
import { styleText } from "node:util";
import { openingOf, plural } from "../src/link/base/text.ts";
import { CLI } from "../test/support/cli.ts";
import { textOf } from "../test/support/dialects/dialect.ts";
import { call, type Script } from "../test/support/model.ts";
import type { Pi } from "../test/support/pi.ts";
import { Sandbox } from "../test/support/sandbox.ts";
import { footerShows, startTeam } from "../test/support/team.ts";
import { until } from "../test/support/wait.ts";

const COLOURS = { lead: "cyan", "dev-1": "green", "dev-2": "magenta", you: "yellow" } as const;
const FILES = ["auth.ts", "cart.ts", "mail.ts", "search.ts"];

const narrate = (text: string) => console.log(`\n${styleText("bold", `» ${text}`)}`);

function show(name: string, text: string): void {
  const label = styleText(COLOURS[name as keyof typeof COLOURS] ?? "gray", `${name.padStart(6)} │`);
  for (const line of text.split("\n").filter(Boolean)) console.log(`${label} ${line}`);
}

/** Prints what a terminal says and does, as Pi reports it. */
function follow({ name, events }: Pi): void {
  events.subscribe(({ type, message, toolName, args }) => {
    if (type === "tool_execution_start") show(name, `→ ${toolName} ${describeCall(args)}`);
    if (type !== "message_end") return;
    if (message.role === "user") show("you", `> ${textOf(message.content)}`);
    if (message.role === "assistant") show(name, textOf(message.content).trim());
  });
}

function describeCall({ to, message, each, ask, command }: Record<string, string[] & string>): string {
  return (
    ask ?? (command ? openingOf(command) : `${[to].flat().join(", ")}: ${message} ${each?.join(", ") ?? ""}`)
  );
}

const lead: Script = ({ role, text, unanswered }) => {
  if (role === "tool" || unanswered.includes(": cancelled")) return " ";
  if (text.startsWith("[Link:")) return `All ${text.match(/Added tests/g)?.length} files have tests.`;
  if (text.includes("tests"))
    return call("link_ask", { to: ["dev-1", "dev-2"], message: "Add tests for", each: FILES });
  return call("link_ask", { to: ["dev-1"], message: "Rewrite it all in Rust." });
};

const dev: Script = ({ role, unanswered }) => {
  if (role === "tool") return " ";
  if (unanswered.includes("Rust")) return call("bash", { command: "sleep 600" });
  if (unanswered.includes("from the command line")) {
    const reply_to = /run is for ask (\w+)/.exec(unanswered)?.[1];
    return call("link_send", {
      to: "lead",
      reply_to,
      message: "Added tests for mail.ts, with a fake server.",
    });
  }
  const file = FILES.find((each) => unanswered.includes(each));
  if (file === "mail.ts") return call("link_ask", { to: ["user"], message: "May the tests send real mail?" });
  return `Added tests for ${file}.`;
};

narrate(
  "These are real Pi terminals on a scripted local model: no API key, no network, and no real thinking.",
);
const sandbox = await Sandbox.create();
const run = (...args: string[]) => sandbox.run("node", [CLI, ...args]);
const type = async (...args: string[]) => {
  show("you", `$ pi-link ${args.join(" ")}`);
  show("", (await run(...args)).stdout);
};
try {
  const team = await startTeam(sandbox, {
    host: {},
    lead: { script: lead },
    "dev-1": { script: dev },
    "dev-2": { script: dev },
  });
  const { requests } = team.lead.model;
  for (const pi of Object.values(team)) follow(pi);

  narrate("The lead pools four files over two workers. One of them needs a decision from you.");
  await team.lead.run("Have the team add tests.");
  const question = await until(async () => {
    const { terminals } = JSON.parse((await run("status", "--json")).stdout);
    const isAtRest = terminals.every(({ status, task }) => status === "idle" && !task);
    return isAtRest && terminals.find(({ question }) => question)?.question;
  });
  await type("tasks");

  narrate("Before you answer, the terminal that hosts the hub is killed. Another takes over.");
  await team.host.child.kill();
  show("lead", await footerShows(team.lead, "3 online"));
  await type("reply", question.ask, "No.");
  await requests.find("Added tests");
  await team.lead.settled();
  narrate(`The lead got all four results in ${plural(requests.filter("[Link:").length, "model call")}.`);

  narrate("Then a task that you regret. A cancel ends it, and the command that it runs.");
  await team.lead.run("Rewrite it.");
  await team["dev-1"].events.find(({ toolName }) => toolName === "bash");
  const { id } = team.lead.toolResults.last.details;
  await type("cancel", id);
  await team["dev-1"].settled();
  await type("tasks");
} finally {
  sandbox.dispose();
}
