/** The database, telling what the statements of each call read and wrote. A batch is one call. */
export function meterD1(d1: D1Database, saw: (metas: D1Meta[]) => void): D1Database {
  type Wrapped = { inner: D1PreparedStatement };
  function count<T extends D1Result>(outcomes: T[]): T[] {
    saw(outcomes.map(({ meta }) => meta));
    return outcomes;
  }
  const wrap = (inner: D1PreparedStatement): object => ({
    inner,
    bind: (...values: unknown[]) => wrap(inner.bind(...values)),
    all: async () => count([await inner.all()])[0],
  });
  return {
    prepare: (text: string) => wrap(d1.prepare(text)),
    batch: async (statements: Wrapped[]) => count(await d1.batch(statements.map(({ inner }) => inner))),
  } as unknown as D1Database;
}
