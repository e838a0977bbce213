import { listSessions } from "./find.ts";

/** Tells the owner of a session that has a command's name how to reach it. */
export function noteNamesake(command: string): void {
  const { sessions } = listSessions({ cwd: process.cwd(), env: process.env }, false, () => {});
  if (!sessions.some(({ name }) => name === command)) return;
  console.error(`\`${command}\` is a command. To open your session of that name: pi-link launch ${command}`);
}
