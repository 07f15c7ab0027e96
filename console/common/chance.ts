export interface Sample {
  rate: number | null;
  size: number;
}

const Z = 1.96;

/** Wilson's 95% interval for the true rate. */
export function likelyRange({ rate, size }: Sample): { from: number; to: number } | undefined {
  if (rate === null || size === 0) return undefined;
  const pull = Z ** 2 / size;
  const [middle, half] = [rate + pull / 2, Math.sqrt(pull * (rate * (1 - rate) + pull / 4))];
  return { from: (middle - half) / (1 + pull), to: (middle + half) / (1 + pull) };
}

/** The second rate against the first. Their ranges must not meet, which is strict, since one user's runs are alike and people look often. */
export function compareRates(first: Sample, second: Sample): "higher" | "lower" | "unclear" | undefined {
  const [a, b] = [likelyRange(first), likelyRange(second)];
  if (!a || !b) return undefined;
  return b.from > a.to ? "higher" : b.to < a.from ? "lower" : "unclear";
}
