import type { Feature } from "../../runtime/ports/feature.ts";
import { eraseTerms, indexStretch, searchMigration } from "./store.ts";

export const search: Feature = {
  migrations: [searchMigration],
  backup: { scratch: ["task_terms", "task_words"] },
  recordEvents: indexStretch,
  eraseTask: eraseTerms,
};
