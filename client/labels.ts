import type { Http } from "./http.ts";
import type { Canary, CanaryChange, CanaryReport, Label } from "./types.ts";

/** `kind` is plural, as in `agents`. */
export interface LabelAddress {
  kind: string;
  name: string;
  label: string;
}

function pathOf({ kind, name, label }: LabelAddress): string {
  const parts = [kind, name, "labels", label];
  // A URL would resolve these to another route.
  if (parts.some((part) => /^\.{0,2}$/.test(part)))
    throw new TypeError("A kind, a name or a label cannot be empty, . or ..");
  return `/v1/${parts.map(encodeURIComponent).join("/")}`;
}

export class Labels {
  readonly #http: Http;

  constructor(http: Http) {
    this.#http = http;
  }

  /** Starts a canary, or changes its percent. */
  setCanary(label: LabelAddress, change: CanaryChange): Promise<Canary> {
    return this.#http.json("PUT", `${pathOf(label)}/canary`, { body: change });
  }

  canary(label: LabelAddress): Promise<CanaryReport> {
    return this.#http.json("GET", `${pathOf(label)}/canary`);
  }

  /** With `number`, any other canary is refused. */
  promoteCanary(label: LabelAddress, number?: number): Promise<Label> {
    return this.#http.json("POST", `${pathOf(label)}/canary/promote`, { body: { number } });
  }

  async undoCanary(label: LabelAddress, number?: number): Promise<void> {
    await this.#http.json("DELETE", `${pathOf(label)}/canary`, { query: { number } });
  }

  async delete(label: LabelAddress): Promise<void> {
    await this.#http.json("DELETE", pathOf(label));
  }
}
