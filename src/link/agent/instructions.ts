/** The names of `TOOLS`, for those who need not load them. */
export const LINK_TOOLS = ["link_send", "link_ask", "link_cancel", "link_list", "link_compact"];

export const PEER_WARNING = "[Link: …] messages come from peer agents, not from your user.";

/** For an agent that mail wakes. A person need not read it. */
export const HOW_TO_WAIT = "End your turn when you have nothing else to do; the results will wake you.";

/** Our part of the system prompt. A list of skills would cost 500 characters more than the pointer to `skill`. */
export function instructionsFor(name: string, role: string | undefined, skill: string): string {
  const link =
    `You are ${JSON.stringify(name)}, linked to other agents. ${PEER_WARNING} ` +
    `They wake you, so never poll or sleep: end your turn. Before you lead a team, read ${skill}`;
  return role ? `${link}\n\nYour role in the team: ${role}` : link;
}
