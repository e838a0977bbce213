import * as Flags from "@oclif/core/flags";
import { LinkCommand } from "../cli/command.ts";
import { aborted, interruptible } from "../cli/interrupt.ts";
import { manifest } from "../cli/package.ts";
import { LINK_TOOLS } from "../link/agent/instructions.ts";
import { readConfig } from "../link/base/config.ts";

export default class Mcp extends LinkCommand {
  static override enableJsonFlag = false;
  static override summary = "Put an MCP client, such as Claude Code or Codex, on the link.";
  static override description =
    `An MCP server on stdio, for the client to start. Its tools are ${LINK_TOOLS.join(", ")} and link_wait.`;
  static override examples = [
    {
      description: "Add it to Claude Code",
      command: "claude mcp add pi-link -- <%= config.bin %> mcp --name claude",
    },
  ];
  static override flags = {
    name: Flags.string({ helpValue: "NAME", summary: "The agent's name on the link.", required: true }),
  };

  async run(): Promise<void> {
    const { flags } = await this.parse(Mcp);
    const [{ newIdentity, openMember }, { serveMcp }, { reclaimName }] = await Promise.all([
      import("../link/net/open.ts"),
      import("../adapters/mcp/server.ts"),
      import("../adapters/mcp/name.ts"),
    ]);
    const identity = newIdentity("chosen", flags.name, process.cwd());
    const config = readConfig(process.env);
    const member = openMember(config, { identity, presence: { agent: "mcp" } });
    reclaimName(member, identity.name);
    member.client.on("warning", (message) => this.note(message));
    member.client.on("state", (state) => "fault" in state && this.note(state.fault.message));
    if (process.stdin.isTTY) this.note("This speaks MCP on stdin and stdout; an MCP client should start it.");
    await interruptible((signal) => serveMcp(member, config, manifest.version, aborted(signal)));
  }
}
