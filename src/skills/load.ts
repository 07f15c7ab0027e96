import type { Skill } from "../agent/definitions.ts";
import type { SkillLoad } from "../agent/events.ts";
import type { SkillDefinition } from "../catalog/schemas/skill.ts";
import { readVersion } from "../catalog/store.ts";
import type { Database } from "../db/database.ts";
import { renderSkill } from "../prompt/system.ts";

/** Versions never change and are never deleted, so a pinned skill can always be read. */
export async function readSkill(db: Database, tenant: string, { name, version }: Skill): Promise<SkillDefinition> {
  const stored = await readVersion(db, { tenant, kind: "skills", name }, version);
  if (!stored) throw new Error(`The skill ${name}@${version} is missing from the catalog`);
  return stored.body as unknown as SkillDefinition;
}

export async function loadSkill(db: Database, tenant: string, skill: Skill): Promise<SkillLoad> {
  const { body, files } = await readSkill(db, tenant, skill);
  return { name: skill.name, version: skill.version, text: renderSkill(skill.name, body, Object.keys(files).sort()) };
}

/** Whether this version of the skill is in the prompt already. */
export function isActive(active: readonly SkillLoad[], skill: Skill): boolean {
  return (
    skill.tier === "always" || active.some(({ name, version }) => name === skill.name && version === skill.version)
  );
}
