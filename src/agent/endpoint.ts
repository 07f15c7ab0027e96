import type { Price } from "../catalog/schemas/model.ts";
import type { JsonObject } from "../common/json.ts";

/**
 * How one provider and model want requests written. It is stored with each prefix, so a later change to a
 * profile cannot alter the requests of a task that is under way.
 */
export interface Dialect {
  /** Null when the provider cannot cache prompts. */
  cache: { min_tokens: number; ttl_s: number | null } | null;
}

/** A model definition with every choice made. It names secrets and never holds one. */
export interface Endpoint {
  /** The definition's name, such as `default`. */
  name: string;
  model: string;
  base_url: string;
  /** A `${secrets.NAME}` template. */
  api_key?: string;
  headers?: Record<string, string>;
  /** True when the deployment's own provider and key serve it. */
  deployment: boolean;
  api: "chat" | "responses";
  profile: string;
  dialect: Dialect;
  tool_protocol: "native" | "text";
  context_window: number | null;
  timeout_s: number;
  params: JsonObject;
  /** `listed`: looked up at each call, since listed prices depend on the hour and the prompt's size. */
  price: Price | "listed" | null;
}
