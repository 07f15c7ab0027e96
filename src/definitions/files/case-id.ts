import { digest } from "../../lib/hash.ts";
import type { Case, WrittenCase } from "../schemas/dataset.ts";

export function withId(written: WrittenCase): Case {
  return { ...written, id: written.id ?? `case-${digest([written.input, written.turns, written.user]).slice(0, 8)}` };
}
