export interface SuiteOptions {
  /** The folder given with `--data`. */
  data: string | undefined;
  /** The base URL of a real model server, given with `--url`. */
  url: string | undefined;
  /** The one seed to run, given with `--seed`. */
  seed: string | undefined;
  /** How many the soak plays, given with `--tasks`. */
  tasks?: string;
  /** How many rounds to take the median of, given with `--rounds`. */
  rounds: number | undefined;
  /** Another checkout of Reins to measure in the same run, given with `--against`. */
  against?: string;
  /** False with `--no-peers`. */
  peers: boolean;
}

/** One line of a suite's table, by column. A suite that lacks an option gives one row, whose `Skipped` says what to pass. */
export type Row = Record<string, string>;

export type Suite = (options: SuiteOptions) => Promise<Row[]>;

/** The text of a target's cell. A miss also makes the run exit with an error. */
export function verdict(target: string, met: boolean): string {
  if (!met) process.exitCode = 1;
  return `${target}: ${met ? "met" : "MISSED"}`;
}

export function percent(share: number): string {
  return `${(share * 100).toFixed(1)}%`;
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const [low, high] = [sorted[(sorted.length - 1) >> 1], sorted[sorted.length >> 1]];
  if (low === undefined || high === undefined) throw new Error("There is no median of no values");
  return (low + high) / 2;
}
