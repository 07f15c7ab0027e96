import { isObject, type Json } from "../common/json.ts";
import { preview } from "../common/text.ts";

export type Claim = { claim: string; source_id: string; quote: string; confidence: number };

/** The claims of an output that has passed the schema of the duty `cite`. */
export function claimsOf(output: Json): Claim[] {
  return isObject(output) && Array.isArray(output.claims) ? (output.claims as Claim[]) : [];
}

const plain = (text: string): string => text.normalize("NFKC").toLowerCase().replace(/\s+/g, " ").trim();
const numbersIn = (text: string): number[] =>
  (plain(text).match(/\d[\d,]*(?:\.\d+)?/g) ?? []).map((each) => Number(each.replaceAll(",", "")));

/** Reads one source once, and gives what is wrong with a claim that cites it. It never quotes the source. */
export function claimChecker(source: string): (claim: Claim) => string | null {
  const [text, numbers] = [plain(source), new Set(numbersIn(source))];
  return ({ claim, quote, source_id }) => {
    if (!text.includes(plain(quote)))
      return `the quote "${preview(quote, 200)}" is not in ${source_id}. Copy it exactly`;
    const invented = numbersIn(claim).filter((number) => !numbers.has(number));
    return invented.length > 0 ? `${invented.join(", ")} is not in ${source_id}` : null;
  };
}
