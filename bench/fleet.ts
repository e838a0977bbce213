// Messages from a terminal on one machine to one on another, beside a bare JetStream publish and consume.
import { AckPolicy, RetentionPolicy } from "@nats-io/jetstream";
import { Machine } from "../test/fleet/machines.ts";
import { NATS_SERVER, type NatsServer, World } from "../test/fleet/nats.ts";
import { until } from "../test/support/wait.ts";
import { compare, medianTimes, percentile, type Row, timed } from "./measure.ts";
import { drain, flood, joinAs } from "./programs/link.ts";

const TEXT = "x".repeat(200);
const BURST = { count: 10_000, inFlight: 1000 };
const SINGLES = { rounds: 10, count: 300 };

/** One way to get messages across. Each call resolves once the receiver has them all. */
interface Route {
  one(): Promise<unknown>;
  burst(): Promise<unknown>;
}

export default async function fleet(): Promise<Row[]> {
  if (!NATS_SERVER) {
    console.error("Skipping fleet: it needs nats-server. On Debian: apt install nats-server");
    return [];
  }
  return [
    ...(await measureOn("one NATS server", async (world) => [await world.nats()])),
    ...(await measureOn("three NATS nodes", (world) => world.cluster())),
  ];
}

async function measureOn(label: string, start: (world: World) => Promise<NatsServer[]>): Promise<Row[]> {
  const world = new World();
  try {
    const servers = await start(world);
    const routes = [await throughLink(world, servers), await throughJetStream(world, servers)];
    const bursts = await medianTimes(3, ...routes.map((route) => route.burst));
    const row = (work: string, [ours, bare]: number[], target?: string): Row =>
      compare(`${work} across machines, ${label}`, ours, bare, "bare JetStream", target);
    return [row("One message", await latencies(routes)), row("10,000 messages", bursts, "at most 3x")];
  } finally {
    world.dispose();
  }
}

/** The routes take turns by the round, so that what one does after a delivery is not charged to the other. */
async function latencies(routes: Route[]): Promise<number[]> {
  const samples = routes.map((): number[] => []);
  for (let round = 0; round < SINGLES.rounds; round++) {
    for (const [index, route] of routes.entries()) {
      for (let sent = 0; sent < SINGLES.count; sent++) samples[index].push(await timed(route.one));
    }
  }
  return samples.map((times) => percentile(times, 0.5));
}

/** Both routes enter at the first server and leave at the last. */
function ends(servers: NatsServer[]): string[] {
  return [servers[0].url, servers[servers.length - 1].url];
}

async function throughLink(world: World, servers: NatsServer[]): Promise<Route> {
  const [sender, receiver] = await Promise.all(
    ends(servers).map(async (url, index) => {
      const { sandbox } = await new Machine(`m${index}`, await world.sandbox(), { PI_LINK_NATS: url }).link();
      return joinAs(sandbox, `t${index}`);
    }),
  );
  await until(() => sender.client.roster.has("m1/t1"));
  return {
    one: () => Promise.all([sender.send("m1/t1", TEXT), drain(receiver, 1)]),
    burst: () => flood(sender, receiver, { text: TEXT, ...BURST }),
  };
}

async function throughJetStream(world: World, servers: NatsServer[]): Promise<Route> {
  const [from, to] = await Promise.all(ends(servers).map(async (url) => (await world.client(url)).manager));
  const stream = { name: "bare", retention: RetentionPolicy.Workqueue, num_replicas: servers.length };
  await from.streams.add(stream);
  await to.consumers.add("bare", { durable_name: "bare", ack_policy: AckPolicy.Explicit });
  const publisher = from.jetstream();
  const consumer = await to.jetstream().consumers.get("bare", "bare");
  let arrived = () => {};
  await consumer.consume({
    max_messages: BURST.inFlight,
    callback(message) {
      message.ack();
      arrived();
    },
  });
  const carry = ({ count, inFlight }: typeof BURST) =>
    new Promise<void>((resolve, reject) => {
      let [sent, received] = [0, 0];
      const send = () => {
        sent++;
        publisher.publish("bare", TEXT).catch(reject);
      };
      arrived = () => {
        if (sent < count) send();
        if (++received === count) resolve();
      };
      while (sent < inFlight) send();
    });
  return { one: () => carry({ count: 1, inFlight: 1 }), burst: () => carry(BURST) };
}
