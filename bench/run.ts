// Runs the benchmarks named on the command line, or all of them, and prints one table.
import { readdirSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { basename } from "node:path";
import { renderTable } from "../src/cli/table.ts";
import type { Row } from "./measure.ts";

const topics = readdirSync(import.meta.dirname)
  .filter((file) => file.endsWith(".ts") && file !== "run.ts" && file !== "measure.ts")
  .map((file) => basename(file, ".ts"));
const wanted = process.argv.length > 2 ? process.argv.slice(2) : topics;

const unknown = wanted.find((topic) => !topics.includes(topic));
if (unknown) {
  console.error(`There is no benchmark "${unknown}". Choose from: ${topics.join(", ")}.`);
  process.exit(1);
}

const rows: Row[] = [];
for (const topic of wanted) {
  console.error(`Measuring ${topic}...`);
  const { default: measure } = await import(`./${topic}.ts`);
  rows.push(...(await measure()));
}

const columns = ["work", "measured", "baseline", "ratio", "target"] as const;
console.log(
  `Node ${process.version} on ${process.platform}, ${availableParallelism()} x ${cpus()[0]?.model}\n`,
);
console.log(
  renderTable(
    columns.map((column) => column.toUpperCase()),
    rows.map((row) => columns.map((column) => row[column])),
  ),
);
