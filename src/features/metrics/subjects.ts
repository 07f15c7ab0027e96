// In the tables of metrics a subject is followed by the run's release, as in `agents/support@production#3:canary`.

import type { TaskInfo } from "../../core/journal/events.ts";
import { linkOf, subjectKey } from "../../core/journal/ids.ts";
import { parseRelease, type Release, type Side } from "../../core/run/release.ts";
import { parseReference } from "../../definitions/schemas/reference.ts";
import { type Statement, sql, when } from "../../lib/db/database.ts";

type Named = Pick<TaskInfo, "agent" | "workflow">;

/** `agent` or `workflow` is a name, name@3 or name@label. */
export interface SubjectFilter extends Named {
  version?: number;
  side?: Side;
}

export function subjectWith(task: Named, release: string | undefined): string {
  return release ? `${subjectKey(task)}@${release}` : subjectKey(task);
}

export function parseSubject(subject: string): Named & Partial<Release> {
  const [key = "", release] = subject.split("@");
  const [kind, name] = key.split("/");
  return { [kind === "agents" ? "agent" : "workflow"]: name, ...parseRelease(release) };
}

/** Conditions on the columns `subject` and `version`, each after an AND. */
export function ofSubject(filter: SubjectFilter): Statement {
  const { version: numbered, label } = parseReference(linkOf(filter).ref);
  const version = filter.version ?? numbered;
  const exact = subjectWith(filter, label ?? undefined);
  const start = `${exact}${label ? "#" : "@"}`;
  return sql`${when(filter.agent ?? filter.workflow, sql`AND (subject = ${exact} OR instr(subject, ${start}) = 1)`)}
    ${when(version, sql`AND version = ${version}`)} ${when(filter.side, sql`AND instr(subject, ${`:${filter.side}`})`)}`;
}
