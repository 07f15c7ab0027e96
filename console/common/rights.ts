import { me } from "./session.ts";

type Scope = "run" | "read" | "approve" | "manage";
/** Any one of the entries is enough. An entry that is a list needs all of its scopes. */
export type Needs = readonly (Scope | readonly Scope[])[];

export function may(needs: Needs): boolean {
  return needs.some((entry) => [entry].flat().every((scope) => me?.scopes.includes(scope)));
}

export function describeNeeds(needs: Needs): string {
  return needs.map((entry) => [entry].flat().join(" and ")).join(", or ");
}

/** The views in the order of the menu. Neither the menu nor a `Link` offers one that the key cannot open. */
export const VIEW_NEEDS = {
  overview: ["read"],
  tasks: ["read"],
  inbox: ["read", "approve"],
  traces: ["read"],
  usage: ["read"],
  alerts: ["read", "manage"],
  playground: [["run", "read"]],
  definitions: ["read", "manage"],
  memory: ["read", "manage", "approve"],
  evals: ["read"],
  deliveries: ["read"],
  keys: ["manage"],
  backup: ["manage"],
} as const satisfies Record<string, Needs>;

export type ViewName = keyof typeof VIEW_NEEDS;

export function isView(name: string): name is ViewName {
  return Object.hasOwn(VIEW_NEEDS, name);
}

export function mayOpen(name: string): name is ViewName {
  return isView(name) && may(VIEW_NEEDS[name]);
}
