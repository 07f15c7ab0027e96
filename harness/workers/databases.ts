/** The D1 bindings whose names match, which by default are `DB` and the further databases. */
export function databasesOf(env: object, names: string = "DB|REINS_DB_.*"): [string, D1Database][] {
  return Object.entries(env).filter(([name]) => new RegExp(`^(?:${names})$`).test(name));
}
