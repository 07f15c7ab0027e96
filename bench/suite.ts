export interface SuiteOptions {
  /** The folder given with `--data`. */
  data: string | undefined;
}

/** One line of a suite's table, by column. */
export type Row = Record<string, string>;

export type Suite = (options: SuiteOptions) => Promise<Row[]>;

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const [low, high] = [sorted[(sorted.length - 1) >> 1], sorted[sorted.length >> 1]];
  if (low === undefined || high === undefined) throw new Error("There is no median of no values");
  return (low + high) / 2;
}
