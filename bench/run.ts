// Usage: npm run bench -- [SUITE...] [--data DIR] [--url URL] [--seed N] [--tasks N] [--rounds N] [--no-peers] [--against DIR]

import { availableParallelism, cpus, loadavg } from "node:os";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { badDay } from "./bad-day.ts";
import { bfcl } from "./bfcl.ts";
import { bundleSize } from "./bundle.ts";
import { cache } from "./cache.ts";
import { chat } from "./chat/index.ts";
import { code } from "./code.ts";
import type { Row, Suite, SuiteOptions } from "./common/suite.ts";
import { consoleSuite } from "./console.ts";
import { cost } from "./cost.ts";
import { deliveries } from "./deliveries.ts";
import { evalKill, passK } from "./evals.ts";
import { heap } from "./heap.ts";
import { inProcess } from "./in-process.ts";
import { checklist } from "./jobs/checklist.ts";
import { sleepers } from "./jobs/sleepers.ts";
import { lists } from "./lists/index.ts";
import { llama } from "./llama.ts";
import { longTask } from "./long-task.ts";
import { documents } from "./memory/documents.ts";
import { memory } from "./memory/index.ts";
import { memoryScale } from "./memory/scale.ts";
import { openapi } from "./openapi.ts";
import { backlogs, taskFootprint } from "./operating/million.ts";
import { searchReads } from "./operating/reads.ts";
import { roundTrips } from "./operating/round-trips.ts";
import { taskWrites } from "./operating/writes.ts";
import { prefixes } from "./prefixes.ts";
import { repeats } from "./repeats.ts";
import { backtest } from "./rules/backtest.ts";
import { grounded } from "./rules/grounded.ts";
import { rules } from "./rules/index.ts";
import { provenance } from "./rules/provenance.ts";
import { simulation } from "./simulation.ts";
import { soak } from "./soak.ts";
import { speed } from "./speed.ts";
import { forEach } from "./teams/for-each.ts";
import { reports } from "./teams/reports.ts";
import { teamResets } from "./teams/team-resets.ts";
import { yaml } from "./yaml.ts";

const SUITES: Record<string, Suite> = {
  speed,
  "in-process": inProcess,
  bundle: bundleSize,
  cost,
  lists,
  "search-reads": searchReads,
  "task-writes": taskWrites,
  "round-trips": roundTrips,
  "task-footprint": taskFootprint,
  backlogs,
  memory,
  "memory-scale": memoryScale,
  documents,
  bfcl,
  repeats,
  rules,
  cache,
  "long-task": longTask,
  prefixes,
  provenance,
  grounded,
  "for-each": forEach,
  "team-resets": teamResets,
  reports,
  sleepers,
  checklist,
  deliveries,
  soak,
  "bad-day": badDay,
  heap,
  openapi,
  simulation,
  "pass-k": passK,
  "eval-kill": evalKill,
  backtest,
  llama,
  code,
  yaml,
  console: consoleSuite,
  chat,
};

function markdownTable(rows: Row[]): string {
  const columns = [...new Set(rows.flatMap(Object.keys))];
  const widths = columns.map((column) => Math.max(column.length, ...rows.map((row) => row[column]?.length ?? 0)));
  const body = rows.map((row) => columns.map((column) => row[column] ?? ""));
  return [columns, widths.map((width) => "-".repeat(width)), ...body]
    .map((cells) => `| ${cells.map((cell, index) => cell.padEnd(widths[index] ?? 0)).join(" | ")} |`)
    .join("\n");
}

function refuse(message: string): never {
  console.error(message);
  process.exit(1);
}

const { values, positionals } = parseArgs({
  options: {
    data: { type: "string" },
    url: { type: "string" },
    seed: { type: "string" },
    tasks: { type: "string" },
    rounds: { type: "string" },
    "no-peers": { type: "boolean" },
    against: { type: "string" },
  },
  allowPositionals: true,
});
const unknown = positionals.find((name) => !Object.hasOwn(SUITES, name));
if (unknown !== undefined) refuse(`There is no suite '${unknown}'. Choose from: ${Object.keys(SUITES).join(", ")}.`);
if (values.rounds !== undefined && !/^[1-9]\d*$/.test(values.rounds)) {
  refuse(`--rounds is '${values.rounds}'. Give a whole number, 1 or more.`);
}
const options: SuiteOptions = {
  // npm runs scripts in the project's root, and keeps the folder that the command was typed in as INIT_CWD.
  data: values.data && resolve(process.env.INIT_CWD ?? "", values.data),
  against: values.against && resolve(process.env.INIT_CWD ?? "", values.against),
  url: values.url,
  seed: values.seed,
  tasks: values.tasks,
  rounds: values.rounds === undefined ? undefined : Number(values.rounds),
  peers: !values["no-peers"],
};

console.log(`${availableParallelism()} cores of ${cpus()[0]?.model}, Node ${process.versions.node}`);
for (const [name, suite] of Object.entries(SUITES)) {
  const isNamed = positionals.includes(name);
  if (positionals.length > 0 && !isNamed) continue;
  console.log(`\n${name} (load average at the start: ${loadavg()[0]?.toFixed(2)})\n`);
  const rows = await suite(options);
  const skipped = rows.length === 1 ? rows[0]?.Skipped : undefined;
  console.log(skipped === undefined ? markdownTable(rows) : `Skipped. ${skipped}.`);
  // A suite that was asked for by name and did not run has not passed.
  if (skipped !== undefined && isNamed) process.exitCode = 1;
}
