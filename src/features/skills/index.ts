import type { Skill } from "../../core/journal/pinned.ts";
import { definitionsOf } from "../../core/journal/state.ts";
import type { Database } from "../../lib/db/database.ts";
import type { Reader } from "../../lib/read-ahead.ts";
import type { Feature } from "../../runtime/ports/feature.ts";
import { skillsSection } from "./load.ts";
import { loadSkillTool } from "./load-tool.ts";
import { skillsFor } from "./match.ts";

function readSection(db: Database, tenant: string, listed: readonly Skill[], read: Reader): Promise<string> {
  return read(JSON.stringify(["skills", listed]), () => skillsSection(db, tenant, listed));
}

export const skills: Feature = {
  builtins: [loadSkillTool],
  readAhead: ({ db }, { task, definitions }, start) => readSection(db, task.tenant, definitions.skills, start),
  prompt: async ({ state, services, read }) => ({
    system: await readSection(services.db, state.task.tenant, definitionsOf(state).skills, read),
  }),
  messageContext: async (context, message) => ({ skills: await skillsFor(context, message) }),
};
