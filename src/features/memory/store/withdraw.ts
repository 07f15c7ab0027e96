// A memory that is deleted, corrected, reverted or rejected must not be recalled through anything else that says it.
import { oneOf } from "../../../lib/db/any-of.ts";
import { type Database, type Statement, sql } from "../../../lib/db/database.ts";
import type { Shards } from "../../../lib/db/shards.ts";
import { type Move, type Retirement, retire } from "./commit.ts";
import { type Draft, type Memory, STATEMENT_KINDS, sourcesOf } from "./memory.ts";
import { byOperator } from "./origin.ts";
import { type ProfileRow, profileWithout, selectProfiles } from "./profile.ts";
import type { MemoryScope } from "./scope.ts";
import { LASTING, prefixOf, SEQ } from "./search-index.ts";
import { saysAny, type Wording, wholly, wordingOf } from "./wording.ts";

/** For one removal: the newest memories that hold each word, and the turns and summaries that leave. */
const POSTINGS_A_TERM = 10_000;
const MAX_FOUND = 2000;

export interface Removal {
  memory: Memory;
  /** What takes its place. Only what was said up to `until` then leaves. */
  successor?: string;
  until?: number;
}

export interface Withdrawal {
  added: Draft[];
  moves: Move[];
  retirements: Retirement[];
}

/** The memories, what has superseded them since, and all that any of those were made from. */
export function selectWithKin(ids: readonly string[]): Statement {
  return sql`
    WITH RECURSIVE
      line(id) AS (
        SELECT * FROM ${oneOf(ids)} UNION SELECT m.superseded_by FROM line CROSS JOIN memories m USING (id)),
      kin(id) AS (
        SELECT id FROM line UNION SELECT value FROM kin CROSS JOIN memories m USING (id) CROSS JOIN json_each(m.sources))
    SELECT * FROM memories WHERE id IN (SELECT id FROM kin)`;
}

/** The active turns and summaries that say one of these, each with the index of the first that it says. */
function selectSaying(scope: MemoryScope, wordings: readonly Wording[]): Statement {
  return sql`
    SELECT m.*, i.wording FROM (
      SELECT key, min(wording) AS wording FROM (
        SELECT posting.value AS key, w.key AS wording FROM json_each(${JSON.stringify(wordings)}) w
        CROSS JOIN json_each(w.value, '$.terms') term CROSS JOIN json_each((SELECT json_group_array(rowid) FROM (
          SELECT rowid FROM memory_words WHERE memory_words MATCH '"' || ${prefixOf(scope.id)} || term.value || '"'
          ORDER BY rowid DESC LIMIT ${POSTINGS_A_TERM}))) posting
        GROUP BY 1, 2 HAVING count(*) >= w.value ->> 'needed')
      GROUP BY key) i CROSS JOIN memories m ON m.seq = ${SEQ}
    WHERE +m.scope_id = ${scope.id} AND (i.key < ${LASTING} OR (m.kind = 'summary' AND m.sources != '[]'))
    ORDER BY i.key DESC LIMIT ${MAX_FOUND}`;
}

class Kin {
  readonly #byId = new Map<string, Memory>();

  async load(db: Database, memories: readonly Memory[]): Promise<void> {
    const ids = memories.flatMap(({ id }) => (this.#byId.has(id) ? [] : id));
    if (ids.length > 0) for (const row of await db.all<Memory>(selectWithKin(ids))) this.#byId.set(row.id, row);
  }

  parts(memory: Memory): Memory[] {
    return sourcesOf(memory).flatMap((id) => this.#byId.get(id) ?? []);
  }

  /** Its parts, and theirs, down to the turns. */
  behind(memory: Memory): Memory[] {
    return this.parts(memory).flatMap((part) => [part, ...this.behind(part)]);
  }

  /** The summaries that it has been merged into, one after the other. */
  above({ id, superseded_by }: Memory): Memory[] {
    const next = this.#byId.get(superseded_by ?? "");
    return next?.kind === "summary" && sourcesOf(next).includes(id) ? [next, ...this.above(next)] : [];
  }

  /** What comes back when a summary is taken apart. */
  partsLeft(summary: Memory, isWrong: (part: Memory) => boolean): Memory[] {
    return this.parts(summary)
      .filter(({ kind, superseded_by }) => kind !== "episode" && superseded_by !== null)
      .filter((part) => this.above(part).some(({ id }) => id === summary.id))
      .flatMap((part) => (isWrong(part) ? this.partsLeft(part, isWrong) : [part]));
  }
}

/**
 * Plans the removal of the memories, with the turns behind them, the other turns and summaries that say them, and what
 * a user's profile has of them. A summary's other parts come back. The caller moves those in `handled` itself. For a task's
 * change, an operator's memories in a pool are left alone.
 */
export async function withdraw(
  shards: Shards,
  scope: MemoryScope,
  removals: readonly Removal[],
  { handled = [], isTasks = false }: { handled?: readonly Move[]; isTasks?: boolean } = {},
): Promise<Withdrawal> {
  const kin = new Kin();
  await kin.load(
    shards.at(scope.id),
    removals.map(({ memory }) => memory),
  );
  const statements = removals.flatMap((removal) =>
    [removal.memory, ...kin.behind(removal.memory)]
      .filter(({ kind }) => STATEMENT_KINDS.includes(kind))
      .map((memory) => {
        const turns = kin.parts(memory).filter(({ kind }) => kind === "episode");
        return {
          removal,
          memory,
          wording: wordingOf(memory.text, scope.user, turns),
          own: wordingOf(memory.text, scope.user),
        };
      }),
  );
  const [saying, profiles] =
    statements.length === 0
      ? [[], []]
      : await shards.at(scope.id).batch<[Memory & { wording: number }, ProfileRow]>([
          selectSaying(
            scope,
            statements.map(({ wording }) => wording),
          ),
          selectProfiles(scope),
        ]);
  await kin.load(
    shards.at(scope.id),
    saying.filter(({ kind }) => kind === "summary"),
  );

  const saidBy = Map.groupBy(saying, ({ wording }) => statements[wording]?.removal);
  const operators = await byOperator(
    shards,
    scope,
    isTasks ? [...saying, ...removals.flatMap(({ memory }) => kin.above(memory))] : [],
  );
  const gone = new Set(statements.map(({ memory }) => memory.id));
  const isWrong = (part: Memory): boolean =>
    gone.has(part.id) ||
    kin.behind(part).some(({ id }) => gone.has(id)) ||
    saysAny(
      part.text,
      statements.map(({ own }) => (part.kind === "summary" && part.sources !== "[]" ? own : wholly(own))),
    );

  const seen = new Set([...operators, ...handled.map(({ memory }) => memory.id)]);
  const isNew = ({ id }: Memory): boolean => !seen.has(id) && Boolean(seen.add(id));
  const plan: Withdrawal = { added: [], moves: [], retirements: [] };
  for (const removal of removals) {
    const { memory, successor, until = Number.POSITIVE_INFINITY } = removal;
    const leaving = [memory, ...kin.behind(memory), ...kin.above(memory), ...(saidBy.get(removal) ?? [])]
      .filter(({ status, kind, at }) => status === "active" && (kind !== "episode" || at <= until))
      .filter(isNew);
    const { moves, retirements } = retire(leaving, successor);
    const back = leaving.flatMap((each) => (gone.has(each.id) ? [] : kin.partsLeft(each, isWrong))).filter(isNew);
    plan.moves.push(...moves, ...back.map((part): Move => ({ memory: part, to: "active" })));
    plan.retirements.push(...retirements);
  }

  // A pool's profile is a person's text alone, and no consolidation would restore the lines that it lost.
  if (scope.pool !== null) return plan;
  // A revert that brings back an earlier profile has one from before the change.
  if (handled.some(({ memory, to }) => memory.kind === "profile" && to === "active")) return plan;
  const { added, moves = [], retirements = [] } = profileWithout(profiles, statements);
  return { added, moves: [...plan.moves, ...moves], retirements: [...plan.retirements, ...retirements] };
}
