import { styleText } from "node:util";
import { plural } from "../src/link/base/text.ts";
import { textOf } from "../test/support/dialects/dialect.ts";
import { call, hold, type ModelRequest, type Reply } from "../test/support/model.ts";
import type { Pi } from "../test/support/pi.ts";
import { Sandbox } from "../test/support/sandbox.ts";
import { askIds, footerShows, startTeam } from "../test/support/team.ts";

const COLOURS = {
  host: "gray",
  lead: "cyan",
  backend: "green",
  frontend: "magenta",
  docs: "yellow",
} as const;
const WORKERS = ["backend", "frontend", "docs"];

const narrate = (text: string) => console.log(`\n${styleText("bold", `» ${text}`)}`);

function show(name: string, text: string): void {
  const label = styleText(COLOURS[name as keyof typeof COLOURS], `${name.padStart(9)} │`);
  for (const line of text.split("\n").filter(Boolean)) console.log(`${label} ${line}`);
}

/** Prints what a terminal reads, says and does, as Pi reports it. */
function follow({ name, events }: Pi): void {
  events.subscribe(({ type, message, toolName, args, result }) => {
    if (type === "tool_execution_start") show(name, `→ ${toolName} ${JSON.stringify(args)}`);
    if (type === "tool_execution_end") show(name, styleText("dim", `  ${textOf(result.content)}`));
    if (type !== "message_end") return;
    if (message.role === "user") show(name, `> ${textOf(message.content)}`);
    if (message.role === "custom") show(name, `⚡ ${textOf(message.content)}`);
    if (message.role === "assistant")
      show(name, message.errorMessage ? `✗ ${message.errorMessage}` : textOf(message.content).trim());
  });
}

function lead({ role, text }: ModelRequest): Reply {
  if (role === "tool") return "I have asked the team, and will hear when all are done.";
  if (!text.startsWith("[Link:"))
    return call("link_ask", { to: WORKERS, message: "Do your part of the sign-in page." });
  const failed = [...text.matchAll(/From "(\w+)" \(ask \w+: failed/g)].map(([, name]) => name);
  return `${WORKERS.length - failed.length} of ${WORKERS.length} parts are done. Needs your attention: ${failed.join(", ")}.`;
}

narrate(
  "These are real Pi terminals on a scripted local model: no API key, no network, and no real thinking.",
);
const sandbox = await Sandbox.create();
try {
  const hubKilled = hold();
  const team = await startTeam(sandbox, {
    host: {},
    lead: { script: lead },
    backend: {
      script: async ({ role, text }) => {
        if (role === "tool") return "My part is done.";
        await hubKilled;
        return call("link_send", { to: "lead", reply_to: askIds(text)[0], message: "POST /login is ready." });
      },
    },
    // This one forgets to reply, so the link passes on its final text.
    frontend: { script: () => hubKilled.then(() => "The form is built, with validation.") },
    docs: { script: () => hubKilled.then(() => ({ status: 402, text: "Out of credit" })) },
  });
  for (const pi of Object.values(team)) follow(pi);
  show("lead", await team.lead.slash("/link"));

  narrate("The lead asks three workers.");
  await team.lead.run("Build the sign-in page with your team.");
  await Promise.all([team.backend, team.frontend, team.docs].map(({ model }) => model.requests.find()));

  narrate("While they work, the terminal that hosts the hub is killed with SIGKILL.");
  await team.host.child.kill();
  show("lead", await footerShows(team.lead, "4 online"));

  narrate("Another terminal has taken over. One worker replies, one forgets to, and one fails.");
  hubKilled.release();
  await team.lead.model.requests.find("[Link: 3 message(s) received]");
  await team.lead.settled();
  const wakeUps = team.lead.model.requests.filter("[Link:").length;
  narrate(
    `Done. The lead learned all three outcomes in ${plural(wakeUps, "model call")}, across a change of hub.`,
  );
} finally {
  sandbox.dispose();
}
