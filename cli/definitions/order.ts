import { rulesOf } from "../../src/definitions/kinds.ts";
import { type Link, parseReference } from "../../src/definitions/schemas/reference.ts";
import { type Definition, type Remark, remarksOn } from "./source.ts";

export function linksOf({ kind, body }: Definition): Link[] {
  return rulesOf(kind).links?.(body) ?? [];
}

/** What a link names, among these. `crm.find` is a tool of that name, or else one of the server `crm`. */
export function targetOf<T extends Pick<Definition, "kind" | "name">>({ kind, ref }: Link, among: T[]): T | undefined {
  const { name } = parseReference(ref);
  const named = (wanted: string | undefined): T | undefined =>
    among.find((each) => each.kind === kind && each.name === wanted);
  return named(name) ?? (kind === "tools" ? named(name.split(".")[0]) : undefined);
}

/** Each definition after all that it refers to, and the circles that make that impossible. */
export function inDependencyOrder(definitions: Definition[]): { ordered: Definition[]; errors: Remark[] } {
  const ordered = new Set<Definition>();
  const errors: Remark[] = [];
  const visit = (definition: Definition, above: Definition[]): void => {
    if (ordered.has(definition)) return;
    const trail = [...above, definition];
    for (const link of linksOf(definition)) {
      const target = targetOf(link, definitions);
      if (target && trail.includes(target)) {
        const circle = [...trail.slice(trail.indexOf(target)), target].map(({ name }) => name).join(" → ");
        const message = `These refer to each other in a circle: ${circle}`;
        errors.push(...remarksOn(definition, { message, details: [{ path: link.path, message }] }));
      } else if (target) visit(target, trail);
    }
    ordered.add(definition);
  };
  for (const definition of definitions) visit(definition, []);
  return { ordered: [...ordered], errors };
}
