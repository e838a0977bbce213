import * as Args from "@oclif/core/args";
import * as Flags from "@oclif/core/flags";
import { addressesOf } from "../cli/address.ts";
import { LinkCommand } from "../cli/command.ts";
import { asFlag, asGuest, CONFIRM_SECONDS, textArg, unconfirmed } from "../cli/guest.ts";
import { composeMessage } from "../cli/message.ts";
import { describeWait, timeoutFlag, waitFor } from "../cli/waiting.ts";
import { describeRoute } from "../link/agent/describe.ts";
import { LinkError } from "../link/base/errors.ts";
import type { Member } from "../link/client/member.ts";
import { resolveName } from "../link/client/resolve.ts";
import type { Route } from "../link/protocol/values.ts";

export default class Send extends LinkCommand {
  static override summary = "Send a message to a terminal.";
  static override description =
    "Returns once the message is stored. A terminal that is offline gets it if it returns within 24 hours.";
  static override usage = "send NAME TEXT... [--wait] [--timeout SECONDS] [--as NAME] [--json]";
  static override examples = [
    { description: "Hand over a task", command: '<%= config.bin %> send builder "Fix the build."' },
    {
      description: "Add a command's output, and wait until the agent has it",
      command: 'npm test 2>&1 | <%= config.bin %> send builder "These fail:" - --wait --as ci',
    },
  ];
  static override args = {
    name: Args.string({ description: "The receiver.", required: true, ignoreStdin: true }),
    text: textArg,
  };
  static override flags = {
    wait: Flags.boolean({ summary: "Return only once the message is in the receiver's session." }),
    timeout: timeoutFlag({
      summary: `Exit 3 after this long. Default: ${CONFIRM_SECONDS}, or never with --wait.`,
    }),
    as: asFlag,
  };

  async run(): Promise<Route & { id: string }> {
    const { args, flags } = await this.parse(Send);
    const { wait, as, timeout: seconds = wait ? undefined : CONFIRM_SECONDS } = flags;
    const [to = ""] = addressesOf([args.name]);
    const text = await composeMessage(args.text);

    const sent = await asGuest({ as, target: to }, async (guest, signal) => {
      const { id, routes } = guest.send(to, text, { receipt: wait });
      // With a receipt, the route comes too late to say whom this waits for.
      let name = to;
      if (wait)
        resolveName(guest.client, to).then(
          (found = to) => {
            name = found;
          },
          () => {},
        );
      const progress = (): string => describeWait(guest.client, [name]);
      const [route] = (await waitFor(routes, { seconds, signal, progress })) ?? [];
      if (!route) throw giveUp(guest, id, to);
      return { id, ...route };
    });
    if (sent.state === "expired" || sent.state === "withdrawn")
      throw new LinkError(sent.state, describeRoute(sent));
    this.log(describeRoute(sent));
    return sent;
  }
}

function giveUp(guest: Member, id: string, to: string): LinkError {
  if (guest.client.unconfirmed().some((request) => request.id === id)) return unconfirmed(guest, to);
  return new LinkError(
    "timeout",
    `"${to}" has not read the message yet. It stays queued, so do not send it again.`,
  );
}
