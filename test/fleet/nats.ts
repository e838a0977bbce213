import { writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import which from "which";
import { openNats } from "../../src/link/bridge/connection.ts";
import { readNatsSettings } from "../../src/link/bridge/settings.ts";
import type { Child } from "../support/child.ts";
import { Sandbox } from "../support/sandbox.ts";

/** Debian keeps it in /usr/sbin, which an ordinary user's PATH leaves out. */
export const NATS_SERVER = which.sync("nats-server", {
  path: [process.env.PATH, "/usr/sbin"].join(delimiter),
  nothrow: true,
});

const PASSWORD = "s3cret/pass";
export const LOGIN = `team:${encodeURIComponent(PASSWORD)}`;
export const USERS = `authorization { user: team, password: "${PASSWORD}" }`;
export const JETSTREAM = "jetstream { store_dir: store }";

/** An account with one user, for the `accounts` block. */
export const account = (name: string, user: string, settings = "jetstream: enabled") =>
  `${name}: { users: [{ user: ${user}, password: "${PASSWORD}" }], ${settings} }`;

/** A real server on loopback, which keeps its port and its store across restarts. */
export class NatsServer {
  readonly sandbox: Sandbox;
  process: Child | undefined;

  constructor(sandbox: Sandbox, config: string[]) {
    this.sandbox = sandbox;
    writeFileSync(join(sandbox.workDir, "nats.conf"), [`listen: ${this.address}`, ...config].join("\n"));
  }

  get address(): string {
    return `127.0.0.1:${this.sandbox.port}`;
  }

  get url(): string {
    return `nats://${LOGIN}@${this.address}`;
  }

  async start(): Promise<this> {
    if (!NATS_SERVER) throw new Error("These tests need nats-server. On Debian: apt install nats-server");
    this.process = this.sandbox.spawn(NATS_SERVER, ["-c", "nats.conf"]);
    await this.process.stderr.find("Server is ready");
    return this;
  }

  async kill(): Promise<void> {
    await this.process?.kill();
  }
}

/** Servers and machines that share nothing but loopback, and that all go together. */
export class World {
  readonly sandboxes: Sandbox[] = [];

  async sandbox(): Promise<Sandbox> {
    const sandbox = await Sandbox.create();
    this.sandboxes.push(sandbox);
    return sandbox;
  }

  async nats(config = [USERS, JETSTREAM]): Promise<NatsServer> {
    return new NatsServer(await this.sandbox(), config).start();
  }

  async cluster(configOf = (_node: number) => [USERS]): Promise<NatsServer[]> {
    // Each sandbox brings one port that is ours alone.
    const routes = await Promise.all([1, 2, 3].map(async () => `127.0.0.1:${(await this.sandbox()).port}`));
    const urls = routes.map((route) => `nats://${route}`).join();
    return Promise.all(
      routes.map((route, index) =>
        this.nats([
          ...configOf(index),
          JETSTREAM,
          `server_name: n${index}`,
          `cluster { name: c, listen: ${route}, routes: [${urls}] }`,
        ]),
      ),
    );
  }

  /** A client of the test's own, to look at NATS or to play a faulty machine. */
  async client(url: string) {
    const nats = await openNats(readNatsSettings({ PI_LINK_NATS: url }));
    this.sandboxes[0].onDispose(() => void nats.connection.close());
    return nats;
  }

  dispose(): void {
    for (const sandbox of this.sandboxes) sandbox.dispose();
  }
}
