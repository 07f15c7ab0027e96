import type { Feature } from "../../runtime/ports/feature.ts";
import { catalogSections } from "./catalog.ts";
import { restoresMigration } from "./progress.ts";

/** It also speaks for the tables of the catalog and of access, which are no features. */
export const backup: Feature = {
  migrations: [restoresMigration],
  backup: {
    carries: catalogSections,
    leaves: {
      "the values of secrets": ["secrets"],
      "API keys": ["keys"],
      "signing secrets": ["signing_salts", "carried_secrets"],
    },
    scratch: ["migrations", "catalog_revisions", "restores", "restore_rows"],
  },
};
