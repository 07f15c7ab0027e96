/** The database, telling what each statement read and wrote. */
export function meterD1(d1: D1Database, saw: (meta: D1Meta) => void): D1Database {
  type Wrapped = { inner: D1PreparedStatement };
  function count<T extends D1Result>(outcome: T): T {
    saw(outcome.meta);
    return outcome;
  }
  const wrap = (inner: D1PreparedStatement): object => ({
    inner,
    bind: (...values: unknown[]) => wrap(inner.bind(...values)),
    all: async () => count(await inner.all()),
  });
  return {
    prepare: (text: string) => wrap(d1.prepare(text)),
    batch: async (statements: Wrapped[]) => (await d1.batch(statements.map(({ inner }) => inner))).map(count),
  } as unknown as D1Database;
}
