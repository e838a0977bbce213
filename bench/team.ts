// Bringing a team of five up and down, beside five bare Pis in tmux.

import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { install } from "../test/support/copy.ts";
import { Project } from "../test/support/project.ts";
import type { Sandbox } from "../test/support/sandbox.ts";
import { startShell } from "../test/support/tmux.ts";
import { compare, inSandbox, medians, type Row, runNode, timed } from "./measure.ts";

const POLL_MS = 20;

export default async function team(): Promise<Row[]> {
  return [
    ...(await inSandbox((sandbox) => upAndDown(sandbox, 5, 9))),
    ...(await inSandbox((sandbox) => upAndDown(sandbox, 20, 3))),
  ];
}

async function upAndDown(sandbox: Sandbox, count: number, rounds: number): Promise<Row[]> {
  const project = new Project(sandbox, "shop", {
    members: { dev: { count, worktree: true, role: "Build." } },
  }).commit();
  const options = { env: sandbox.env, cwd: project.dir };
  const bin = join(install(sandbox), "bin/pi-link.js");
  const cli = (command: string) => () => timed(() => runNode([bin, command], options));
  // The first round, which is left out, makes the worktrees.
  const [bare, up, again, attach, down, node] = await medians(
    rounds,
    () => barePis(project, count),
    cli("up"),
    cli("up"),
    () => timeAttach(sandbox, project, bin),
    cli("down"),
    () => timed(() => runNode(["-e", "0"], options)),
  );
  return [
    compare(`up, ${count} members`, up, bare, `${count} bare Pis at once`, count === 5 ? "at most 1.3x" : ""),
    compare(`up, with all ${count} running`, again, node, "node -e 0"),
    compare(`attach, ${count} members`, attach, node, "node -e 0"),
    compare(`down, ${count} members`, down, node, "node -e 0"),
  ];
}

/** From the command's Enter in a shell to the member's screen. */
async function timeAttach(sandbox: Sandbox, project: Project, bin: string): Promise<number> {
  const screen = await startShell(sandbox, { cwd: project.dir });
  await screen.write(`node ${bin} attach dev-1`);
  return timed(async () => {
    await screen.press("Enter");
    await screen.waitFor("link: dev-1");
  });
}

/** Until each takes input, of which Pi's title is the sign. */
async function barePis(project: Project, count: number): Promise<number> {
  const windows = Array.from({ length: count - 1 }, () => [";", "new-window", "-d", "env", "pi"]).flat();
  const ready = () => project.tmux("list-panes", "-a", "-F", "#{pane_title}").match(/π/g)?.length;
  const ms = await timed(async () => {
    project.tmux("new-session", "-d", "-c", project.dir, "-x", "120", "-y", "40", "env", "pi", ...windows);
    while (ready() !== count) await sleep(POLL_MS);
  });
  const pids = project.tmux("list-panes", "-a", "-F", "#{pane_pid}").match(/\d+/g) ?? [];
  for (const pid of pids) process.kill(Number(pid), "SIGKILL");
  while (project.tmux("list-sessions")) await sleep(POLL_MS);
  return ms;
}
