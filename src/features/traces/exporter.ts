import type { Telemetry } from "../../adapters/deployment/settings.ts";
import { statusOf } from "../../core/journal/statechart.ts";
import type { Clock } from "../../lib/timers.ts";
import type { ExporterHost, JournalExporter } from "../../runtime/ports/feature.ts";
import type { KeyValueStore } from "../../runtime/ports/platform.ts";
import { STORAGE_KEYS } from "../../runtime/ports/platform.ts";
import { nextExport, sendExport } from "./export.ts";

/** A running task exports only this often, since each request counts against the invocation's subrequests. */
const BACKLOG_EVENTS = 500;
/** About an hour of backing off. */
const MAX_ATTEMPTS = 12;
const MAX_BACKOFF_MS = 3_600_000;

interface Progress {
  exported: number;
  failures: number;
  retry_at: number;
}

/** Sends a task's spans to the OTLP collector. It backs off by itself, so its outage keeps nothing from D1. */
export class OtlpExporter implements JournalExporter {
  readonly #kv: KeyValueStore;
  readonly #clock: Clock;
  readonly #journal: ExporterHost["journal"];
  readonly #telemetry: Telemetry;

  constructor({ kv, clock, journal, services }: ExporterHost) {
    this.#clock = clock;
    this.#kv = kv;
    this.#journal = journal;
    this.#telemetry = services.settings.telemetry;
  }

  dueAt(): number | null {
    const state = this.#telemetry.url ? this.#journal.state() : null;
    if (!state) return null;
    const { exported, retry_at } = this.#progress();
    const enough = statusOf(state.phase) === "running" ? BACKLOG_EVENTS : 1;
    return state.seq - exported >= enough ? Math.max(retry_at, this.#clock.now()) : null;
  }

  /** Sends one batch, if one is due. */
  async flush(): Promise<void> {
    const [due, state] = [this.dueAt(), this.#journal.state()];
    const { url, headers } = this.#telemetry;
    if (!url || !state || due === null || due > this.#clock.now()) return;
    const { exported, failures } = this.#progress();
    const { body, through } = nextExport(state, this.#journal, exported, this.#telemetry);
    const outcome = body === null ? null : await sendExport(url, headers, body);
    let next: Progress = { exported: through, failures: 0, retry_at: 0 };
    if (outcome && !outcome.sent) {
      const again = outcome.retry && failures + 1 < MAX_ATTEMPTS;
      const wait = Math.min(MAX_BACKOFF_MS, Math.max(outcome.retry_after_ms ?? 0, 2000 * 2 ** failures));
      if (again) next = { exported, failures: failures + 1, retry_at: this.#clock.now() + wait };
      console.warn(
        `The OTLP collector did not take the spans of ${state.task.id}: ${outcome.why}. They are ${again ? "kept" : "dropped"}.`,
      );
    }
    if (this.#journal.state()) this.#kv.put(STORAGE_KEYS.exportCursor, next);
  }

  #progress(): Progress {
    return this.#kv.get<Progress>(STORAGE_KEYS.exportCursor) ?? { exported: 0, failures: 0, retry_at: 0 };
  }
}
