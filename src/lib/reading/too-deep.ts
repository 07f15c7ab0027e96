import { MAX_NESTING } from "../json.ts";
import { type Failure, fail } from "../result.ts";

export function tooDeep(): Failure {
  return fail("nesting_too_deep", `The body nests deeper than the limit of ${MAX_NESTING} levels. Flatten it.`);
}
