import { test as base } from "vitest";
import { Machine, type NewMachine } from "./machines.ts";
import { World } from "./nats.ts";

export const test = base.extend<{ world: World; machine: NewMachine }>({
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern.
  world: async ({}, use) => {
    const world = new World();
    await use(world);
    world.dispose();
    const faults = world.sandboxes.flatMap((sandbox) => sandbox.faults);
    if (faults.length > 0) throw new Error(faults.join("\n\n"));
  },
  machine: ({ world }, use) =>
    use(async (name, url, env) => new Machine(name, await world.sandbox(), { PI_LINK_NATS: url, ...env })),
});
