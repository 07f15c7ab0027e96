import type { VNode } from "preact";
import type { Period } from "../../client/types.ts";
import { DAY_MS, isoDay } from "../../src/lib/time.ts";
import type { Place } from "../common/router.ts";
import { Filter } from "./parts.tsx";

const CHOSEN = "Choose_days";
const PRESETS = ["1_day", "7_days", "30_days", "90_days"];

/** The UTC days that the URL names. Without any, the last `days`, or else all time. */
export function periodOf({ period = "", since, until }: Place["query"], days?: number): Period {
  const length = Number(/^(\d{1,3})_day/.exec(period)?.[1]) || days;
  const last = Date.parse(until ?? "") || Date.now();
  return { since: since ?? (length ? isoDay(last - (length - 1) * DAY_MS) : undefined), until };
}

export function PeriodFilter({ query, days }: { query: Place["query"]; days?: number }): VNode {
  const isChosen = Boolean(query.since || query.until) || query.period === CHOSEN;
  return (
    <>
      <Filter
        name="period"
        query={isChosen ? { period: CHOSEN } : query}
        options={[...PRESETS.filter((preset) => preset !== `${days}_days`), CHOSEN]}
        any={days ? `${days} days` : "Any time"}
        resets={{ since: undefined, until: undefined }}
      />
      {isChosen && (
        <span class="row tight days">
          <Filter name="since" label="First day, UTC" type="date" query={query} />
          to
          <Filter name="until" label="Last day, UTC" type="date" query={query} />
          <span class="dim">UTC</span>
        </span>
      )}
    </>
  );
}
