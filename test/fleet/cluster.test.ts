import { expect } from "vitest";
import type { Link } from "../../src/link/index.ts";
import { until } from "../support/wait.ts";
import { test } from "./fixtures.ts";
import { pair } from "./machines.ts";

const TOTAL = 10_000;
const PATIENCE = { timeout: 90_000 };

test("10,000 messages cross a cluster once and in order while nodes and hubs are killed", async ({
  world,
  machine,
}) => {
  const nodes = await world.cluster();
  const url = nodes.map((node) => node.url).join();
  const { laptop, devbox, lead, builder } = await pair(machine, url);

  /** What NATS says of itself, once `isReady` holds. The node that is asked may itself just have died. */
  const inspect = <T>(look: (manager) => Promise<T>) =>
    until(async () => {
      const { connection, manager } = await world.client(url);
      return look(manager).finally(() => connection.close());
    }, PATIENCE);
  const groupsOf = async ({ streams, consumers }) =>
    (
      await Promise.all([
        streams.info("pi-link-mail"),
        streams.info("KV_pi-link-machines"),
        consumers.info("pi-link-mail", "devbox"),
      ])
    ).map(({ cluster }) => cluster);
  const isWhole = ({ leader, replicas }) => leader && replicas.filter(({ current }) => current).length === 2;
  const wholeGroups = () =>
    inspect(async (manager) => {
      const groups = await groupsOf(manager);
      return groups.every(isWhole) && groups;
    });

  const received: string[] = [];
  const receiving = collect(builder, received);
  let sent = 0;
  /** Sends a share of the messages, and strikes while they are on their way. */
  const strikeAmid = async (count: number, strike: () => Promise<unknown>) => {
    const sends = [];
    let struck: Promise<unknown> | undefined;
    for (const end = sent + count; sent < end; ) {
      sends.push(lead.send("devbox/builder", `#${sent++}`));
      if (sent % 10 === 0) await sends.at(-1);
      if (end - sent === count / 2) struck = strike();
    }
    await Promise.all([...sends, struck]);
    await until(() => received.length >= sent, PATIENCE);
  };

  // The leaders of the stream, the bucket and the receiver's consumer, in turn.
  for (const group of [0, 1, 2]) {
    const { leader } = (await wholeGroups())[group];
    const node = nodes[Number(leader.slice(1))];
    await strikeAmid(TOTAL / 5, () => node.kill());
    await node.start();
  }
  for (const host of [laptop, devbox, laptop, devbox]) {
    await strikeAmid(TOTAL / 10, async () => {
      await host.hub.kill();
      host.startHub();
    });
  }

  await lead.send("devbox/builder", "end");
  await receiving;
  expect(received).toEqual(Array.from({ length: TOTAL }, (_, index) => `#${index}`));
});

async function collect(link: Link, texts: string[]): Promise<void> {
  for (let { text } = await link.receive(); text !== "end"; { text } = await link.receive()) texts.push(text);
}
