import type { Feature } from "../../runtime/ports/feature.ts";
import { OtlpExporter } from "./exporter.ts";
import { eraseSpans, pruneSpans, spanPacksMigration, spansMigration, writeSpans } from "./store.ts";

export const traces: Feature = {
  traces: { migrations: [spansMigration, spanPacksMigration], recordSpans: writeSpans, eraseTask: eraseSpans },
  backup: { leaves: { traces: ["spans", "span_packs"] } },
  exporter: (host) => new OtlpExporter(host),
  cron: [{ name: "spans", calls: 2, rounds: 20, isSpread: true, run: pruneSpans }],
};
