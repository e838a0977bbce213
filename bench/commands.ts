// The commands that scripts call, as whole processes against an empty Node.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { buildIfStale, root } from "../scripts/build.mjs";
import { readConfig } from "../src/link/config.ts";
import { join as joinLink } from "../src/link/index.ts";
import { Database, storePath } from "../src/link/store/database.ts";
import { Messages } from "../src/link/store/messages.ts";
import { formatMs, formatRatio, inScratchFolder, medianTimes, type Row, runNode } from "./measure.ts";

const CLI = join(root, "bin/pi-link.js");
const ROUNDS = 21;
const HISTORY = 100_000;

type Env = NodeJS.ProcessEnv;
type Case = [work: string, args: string[], target: string];

export default async function measure(): Promise<Row[]> {
  await buildIfStale();
  return inScratchFolder(async (folder) => {
    const env = { HOME: folder, PI_LINK_DIR: join(folder, "link"), PI_LINK_PORT: String(await freePort()) };
    await (await joinLink({ name: "builder", env })).leave();
    const alone = await compare(env, [["send, with no hub", ["send", "builder", "Hello"], "3x"]]);

    const hub = spawn(process.execPath, [CLI, "hub"], { env });
    await once(hub.stdout, "data");
    const served = await compare(env, [
      ["status", ["status"], "3x"],
      ["status --json", ["status", "--json"], "3x"],
      ["send", ["send", "builder", "Hello"], "3x"],
    ]).finally(() => hub.kill());
    await once(hub, "exit");

    fillStore(env);
    const logs = await compare(env, [
      [`log, of ${HISTORY} messages`, ["log"], ""],
      [`log NAME, who is in none of ${HISTORY}`, ["log", "nobody"], ""],
    ]);
    return [...served, ...alone, ...logs];
  });
}

async function compare(env: Env, cases: Case[]): Promise<Row[]> {
  const commands = [["-e", "0"], ...cases.map(([, args]) => [CLI, ...args])];
  const [empty, ...times] = await medianTimes(
    ROUNDS,
    ...commands.map((args) => () => runNode(args, { env })),
  );
  return cases.map(([work, , target], index) => ({
    work,
    measured: formatMs(times[index]),
    baseline: `node -e 0: ${formatMs(empty)}`,
    ratio: formatRatio(times[index], empty),
    target,
  }));
}

function fillStore(env: Env): void {
  const db = new Database(storePath(readConfig(env)), "write");
  const messages = new Messages(db);
  const text = "A report of some length. ".repeat(20);
  db.run("BEGIN");
  for (let n = 0; n < HISTORY; n++) {
    const mail = {
      type: "chat",
      id: `m${n}`,
      from: "lead",
      to: "builder",
      at: Date.now(),
      hops: 1,
      text,
    } as const;
    messages.add(mail, JSON.stringify(mail), null);
  }
  db.run("COMMIT");
  db.close();
}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as { port: number };
  await once(server.close(), "close");
  return port;
}
