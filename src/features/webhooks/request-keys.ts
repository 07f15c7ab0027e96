import { type Database, type Statement, sql } from "../../lib/db/database.ts";
import { randomHex } from "../../lib/random.ts";

/** The table's stored name. */
const REQUEST_KEYS = sql`door_requests`;
/** Longer than OpenAI's clients wait for one attempt, which is ten minutes. */
const WINDOW_MS = 900_000;
const PRUNED_A_MINUTE = 5000;

/**
 * OpenAI's clients send no idempotency key, but do say which attempt a request is. A first attempt always gets a new
 * key, and a retry gets the key of the latest request with the same digest.
 */
export async function keyForAttempt(db: Database, digest: string, isRetry: boolean): Promise<string> {
  const [nonce, now] = [randomHex(16), Date.now()];
  const [[row]] = await db.idempotentBatch<[{ nonce: string }]>([
    sql`
    INSERT INTO ${REQUEST_KEYS} VALUES (${digest}, ${nonce}, ${now})
    ON CONFLICT DO UPDATE SET seen_at = excluded.seen_at,
      nonce = iif(${Number(isRetry)} AND seen_at > ${now - WINDOW_MS}, nonce, excluded.nonce)
    RETURNING nonce`,
  ]);
  return row?.nonce ?? nonce;
}

export function pruneRequestKeys(): Statement {
  return sql`DELETE FROM ${REQUEST_KEYS} WHERE digest IN (
    SELECT digest FROM ${REQUEST_KEYS} WHERE seen_at < ${Date.now() - WINDOW_MS} LIMIT ${PRUNED_A_MINUTE})`;
}
