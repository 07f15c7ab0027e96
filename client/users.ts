import type { Http } from "./http.ts";
import { randomKey } from "./tasks.ts";
import type { JsonObject } from "./types.ts";

export interface UserTokenTerms {
  /** References, such as `support@production`. */
  agents: string[];
  metadata?: JsonObject;
  timezone?: string;
  /** An hour by default, and at most seven days. */
  ttl_s?: number;
}

export interface Grant {
  connection: string;
  created_at: string;
}

const pathOf = (user: string): string => `/v1/users/${encodeURIComponent(user)}`;

export class Users {
  readonly #http: Http;

  constructor(http: Http) {
    this.#http = http;
  }

  /** A key with which a browser talks to these agents as this user. */
  token(user: string, terms: UserTokenTerms): Promise<{ token: string; expires_at: string }> {
    // The key only lets the request be repeated. A second token does no harm.
    const options = { body: terms, idempotencyKey: randomKey() };
    return this.#http.json("POST", `${pathOf(user)}/token`, options);
  }

  /** With a key, `user` is whoever is signed in to the browser that has the code. Never take it from the task. */
  confirmGrant(grant: { code: string; user?: string }): Promise<{ connection: string; task_id: string }> {
    return this.#http.json("POST", "/v1/grants", { body: grant });
  }

  async grants(user: string): Promise<Grant[]> {
    return (await this.#http.json<{ data: Grant[] }>("GET", `${pathOf(user)}/grants`)).data;
  }

  async deleteGrant(user: string, connection: string): Promise<void> {
    // A URL would resolve these to another route: `..` to the erasure of the user.
    if (/^\.{0,2}$/.test(connection)) throw new TypeError(`'${connection}' is not a connection's name.`);
    await this.#http.json("DELETE", `${pathOf(user)}/grants/${encodeURIComponent(connection)}`);
  }
}
