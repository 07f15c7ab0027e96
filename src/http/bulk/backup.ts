import { z } from "zod";
import { hasScope } from "../../adapters/access/caller.ts";
import { backupLineSchema, restoreSchema } from "../../definitions/api/backup.ts";
import { MAX_LINE_BYTES } from "../../definitions/api/backup-file.ts";
import { readBackup } from "../../features/backup/read.ts";
import { abandonRestore, restoreLine } from "../../features/backup/restore.ts";
import { ApiError, must } from "../common/errors.ts";
import { pageOf, pageQuery, type Route, route } from "../common/route.ts";

const scopes = ["manage"] as const;

export const backupRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/backup",
    operation: "readBackup",
    summary:
      "Read the lines of a backup of the tenant's definitions and memory. A reply may have none, and still a next",
    scopes,
    query: pageQuery.pick({ cursor: true }),
    response: pageOf(backupLineSchema),
    handle: async ({ services, caller, query }) => must(await readBackup(services, caller.tenant, query.cursor)),
  }),
  route({
    method: "PUT",
    path: "/v1/restore",
    operation: "restoreLine",
    summary: "Restore the next line of a backup into an empty tenant. The key needs the scope approve too",
    scopes,
    body: backupLineSchema,
    maxBytes: MAX_LINE_BYTES,
    response: restoreSchema,
    async handle({ services, caller, body }) {
      if (!hasScope(caller, "approve"))
        throw new ApiError(
          "forbidden",
          "A backup may hold a trigger that approves, so a restore also needs the scope approve.",
        );
      return must(await restoreLine(services, caller.tenant, body));
    },
  }),
  route({
    method: "DELETE",
    path: "/v1/restore",
    operation: "abandonRestore",
    summary: "Remove what an unfinished restore wrote. Repeat it until done is true. A completed restore stays",
    scopes,
    response: z.object({ done: z.boolean() }),
    handle: async ({ services, caller }) => ({ done: await abandonRestore(services, caller.tenant) }),
  }),
];
