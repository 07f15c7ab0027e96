export type Kind =
  | "agents"
  | "tools"
  | "skills"
  | "workflows"
  | "models"
  | "triggers"
  | "webhooks"
  | "datasets"
  | "connections"
  | "alerts";

export interface Reference {
  name: string;
  version: number | null;
  label: string | null;
}

/** A reference inside a definition, and where it stands. */
export interface Link {
  kind: Kind;
  ref: string;
  path: string;
}

/** A definition and all below it, by version: what a label remembers, and what a parent pins for a child. */
export interface Frozen {
  name: string;
  version: number;
  /** By `linkKey`. A null link is one that the deployment supplies. */
  links: Record<string, Frozen | null>;
}

export function parseReference(ref: string): Reference {
  const [name = "", pin] = ref.split("@");
  const numbered = pin !== undefined && /^\d+$/.test(pin);
  return { name, version: numbered ? Number(pin) : null, label: numbered ? null : (pin ?? null) };
}

export function linkKey({ kind, ref }: Pick<Link, "kind" | "ref">): string {
  return `${kind}/${ref}`;
}

export function singular(kind: Kind): string {
  return kind.slice(0, -1);
}
