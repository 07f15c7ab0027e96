/** What one script may use. docs/reference/code.md states each. */
export const SANDBOX = {
  sourceChars: 50_000,
  /** All of the engine's work, as scripts/meter-quickjs.ts counts it. The clock stands still in production, so work is not timed. */
  fuel: 6_000_000_000,
  /** For rounds that the journal has. They have ended once, perhaps on an engine that counted otherwise. */
  replayFuel: 60_000_000_000,
  /** What the engine asks of the host, such as a time zone or more memory. */
  fuelPerHostCall: 50_000,
  /** A read by handle is a query of the journal. */
  fuelPerRead: 2_000_000,
  /** For JSON whose long integers the host puts in quotes. */
  fuelPerQuotedChar: 100,
  memoryBytes: 32 * 1024 * 1024,
  stackBytes: 200 * 1024,
  calls: 200,
  /** The results of all its calls, and what it reads by handle. */
  resultChars: 6_000_000,
  /** The arguments of one round's calls, and the value that it returns. */
  outputChars: 1_000_000,
  logChars: 4000,
} as const;
