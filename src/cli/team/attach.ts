import type { Config } from "../../link/base/config.ts";
import { ownCommand } from "../package.ts";
import type { Pane, TmuxSession } from "./tmux.ts";

/** No member can have this name. */
const TASKS_WINDOW = "(tasks)";

/** Shows the team. Its task tree gets a window only now, as nobody needed it before. */
export async function attachTo(config: Config, session: TmuxSession, pane?: Pane): Promise<void> {
  const tasks = session.panes().get(TASKS_WINDOW);
  if (!tasks || tasks.isDead)
    session.open(TASKS_WINDOW, { cwd: config.dir, argv: ownCommand("tasks", "--watch") });
  if (tasks?.isDead) session.close([tasks]);
  await session.attach(pane);
}
