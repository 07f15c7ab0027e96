import type { UsageGroup, UsageRow } from "../../client/types.ts";
import { defineCommand, EXIT, misuse } from "../common/command.ts";
import { note, table } from "../common/terminal.ts";

const COUNTS = ["runs", "input_tokens", "cached_tokens", "output_tokens"] as const;

export const command = defineCommand({
  summary: "Report tokens and cost, by default by day over the last 30 UTC days",
  usage: [
    "usage [--by day|user|agent|model|purpose] [--since DAY] [--until DAY] [--user ID | --agent NAME | --workflow NAME] [--csv]",
  ],
  arity: [0, 0],
  options: {
    by: { type: "string" },
    since: { type: "string" },
    until: { type: "string" },
    user: { type: "string" },
    agent: { type: "string" },
    workflow: { type: "string" },
    csv: { type: "boolean" },
  },
  async run({ flags: { by = "day", csv, since, until, user, agent, workflow }, json, connect, report }) {
    if (csv && json) throw misuse("Give either --csv or --json.");
    const filter = { group_by: by as UsageGroup, since, until, user, agent, workflow };
    if (csv) {
      const bytes = await connect().reports.usageCsv(filter);
      if (process.stdout.isTTY) report(null, new TextDecoder().decode(bytes));
      else process.stdout.write(bytes);
      return EXIT.ok;
    }
    const rows: UsageRow[] = [];
    for await (const row of connect().reports.usage(filter)) rows.push(row);
    if (by !== "day") rows.sort((a, b) => b.cost_usd - a.cost_usd);
    const sum = (some: UsageRow[], field: (typeof COUNTS)[number] | "cost_usd" | "unpriced_tokens"): number =>
      some.reduce((total, row) => total + row[field], 0);
    const line = (name: string, some: UsageRow[]): string[] => [
      name,
      ...COUNTS.map((field) => String(sum(some, field))),
      `$${sum(some, "cost_usd").toFixed(4)}`,
    ];
    const lines = rows.map((row) => line(row[filter.group_by] ?? row.workflow ?? "(none)", [row]));
    // A run that used two models is in the row of each.
    const total = by === "model" ? line("TOTAL", rows).with(1, "") : line("TOTAL", rows);
    report(
      rows,
      rows.length > 0
        ? table([[by.toUpperCase(), "RUNS", "IN", "CACHED", "OUT", "COST"], ...lines, total])
        : "No usage.",
    );
    const unpriced = sum(rows, "unpriced_tokens");
    if (unpriced > 0) note(`The cost leaves out ${unpriced} tokens of models with no known price.`, "yellow");
    return EXIT.ok;
  },
});
