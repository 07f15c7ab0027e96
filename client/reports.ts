import type { Http } from "./http.ts";
import type { AlertState, FoundSpan, Period, Traces, UsageGroup, UsageRow } from "./types.ts";

type Traffic = Period & { agent?: string; workflow?: string };
export type UsageFilter = Traffic & { group_by?: UsageGroup; user?: string };

export class Reports {
  readonly #http: Http;

  constructor(http: Http) {
    this.#http = http;
  }

  /** In the order of their names or days, through all pages. */
  usage(filter: UsageFilter = {}): AsyncGenerator<UsageRow> {
    return this.#http.pages("/v1/usage", filter);
  }

  usageCsv(filter: UsageFilter = {}): Promise<Uint8Array<ArrayBuffer>> {
    return this.#http.bytes("/v1/usage", { query: { ...filter, format: "csv" } }, "text/csv");
  }

  traces(filter: Traffic & { version?: number; side?: "stable" | "canary" } = {}): Promise<Traces> {
    return this.#http.json("GET", "/v1/traces", { query: filter });
  }

  /** The spans behind a row of `traces`, from the newest task back. */
  spans(filter: Traffic & ({ cause: string } | { tool: string })): AsyncGenerator<FoundSpan> {
    return this.#http.pages("/v1/spans", filter);
  }

  alerts(): AsyncGenerator<AlertState> {
    return this.#http.pages("/v1/alert-states");
  }

  /** How far a change of SECRETS_KEY has got. Only for the admin key. */
  secretsKey(): Promise<{ has_previous: boolean; left: number; unreadable: number }> {
    return this.#http.json("GET", "/v1/secrets-key");
  }
}
