import { type SecretValues, secretNames } from "../../lib/cel/template.ts";
import { hostMatches } from "../../lib/cel/url.ts";
import type { Database } from "../../lib/db/database.ts";
import type { Json } from "../../lib/json.ts";
import { memo } from "../../lib/memo.ts";
import { isDistinctive, isLongEnough, type Redact, redactor } from "../../lib/redact/index.ts";
import { fail, ok, type Result } from "../../lib/result.ts";
import { type Keyring, unseal } from "./seal.ts";
import { type SecretRow, secretView, selectSecrets } from "./secrets.ts";
import { type SigningRow, type SigningSecrets, selectSigning, signingSecrets } from "./signing.ts";

const MAX_REDACTORS = 16;

/** One tenant's secrets in the clear. It lives in memory only. */
export class Vault {
  readonly keys: Keyring;
  readonly signing: SigningSecrets;
  readonly #secrets: Map<string, { value: string | undefined; hosts: string[] | null }>;
  readonly #distinctive: string[];
  /** The secrets that could also be innocent text, such as a password that is a word. */
  readonly #plain: Map<string, string>;
  #redactorWith = this.#redactors();

  static async open(db: Database, keys: Keyring, tenant: string): Promise<Vault> {
    const [secrets, [signing]] = await db.batch<[SecretRow, SigningRow]>([
      selectSecrets(tenant),
      selectSigning(tenant),
    ]);
    return new Vault(keys, secrets, signing as SigningRow);
  }

  private constructor(keys: Keyring, rows: SecretRow[], signing: SigningRow) {
    this.keys = keys;
    this.signing = signingSecrets(keys, signing);
    this.#secrets = new Map(
      rows.map((row) => [
        row.name,
        { value: unseal(keys, ["secret", signing.tenant, row.name], row.sealed), hosts: secretView(row).hosts },
      ]),
    );
    const values = [...this.#secrets].map(([name, { value = "" }]) => [name, value] as const);
    const pairs = [this.signing, this.signing.previous].flatMap((pair) => (pair ? [pair.tool, pair.webhook] : []));
    this.#distinctive = [...pairs, ...values.map(([, value]) => value).filter(isDistinctive)];
    this.#plain = new Map(values.filter(([, value]) => !isDistinctive(value)));
  }

  /** The values of the secrets that the template names. Check `mayReach` before they are sent. */
  valuesFor(template: Json): Result<SecretValues> {
    const values = new Map<string, string>();
    for (const name of secretNames(template)) {
      const secret = this.#secrets.get(name);
      if (secret?.value === undefined) {
        const why = secret
          ? "was stored under another SECRETS_KEY. Set that one as SECRETS_KEY_PREVIOUS, or store it again"
          : "does not exist. Store it";
        return fail("secret_unavailable", `The secret ${name} ${why} with PUT /v1/secrets/${name}.`);
      }
      values.set(name, secret.value);
    }
    return ok(values);
  }

  mayReach(values: SecretValues, url: URL): Result<null> {
    for (const name of values.keys()) {
      const hosts = this.#secrets.get(name)?.hosts;
      if (hosts && !hostMatches(url.hostname, hosts)) {
        const message = `The secret ${name} may be sent only to ${hosts.join(", ")}, not to ${url.hostname}.`;
        return fail("secret_unavailable", `${message} Change its hosts or the URL.`);
      }
    }
    return ok(null);
  }

  /** Has these redacted too, from now on. They are a connection's tokens, which are read only as they are needed. */
  hide(...values: (string | undefined)[]): void {
    const added = values.filter(
      (value): value is string => isLongEnough(value ?? "") && !this.#distinctive.includes(value ?? ""),
    );
    this.#distinctive.push(...added);
    if (added.length > 0) this.#redactorWith = this.#redactors();
  }

  /** By the names of the plain secrets that each redacts too, joined by spaces. */
  #redactors(): (names: string) => Redact {
    return memo(MAX_REDACTORS, (names) =>
      redactor([...this.#distinctive, ...names.split(" ").flatMap((name) => this.#plain.get(name) ?? [])]),
    );
  }

  /** Removes the secrets that are never innocent, whoever says them. */
  redact(text: string): string {
    return this.#redactorWith("")(text);
  }

  /**
   * For what one host answers. It also removes the plain secrets that the host may know: those `sent` with this request,
   * those whose `hosts` name it, and those that the templates of its `otherRequests` name.
   */
  redactorFor(sent: SecretValues, hostname: string, otherRequests: () => Json): Redact {
    const named = this.#plain.size > 0 ? secretNames(otherRequests()) : [];
    const known = [...this.#plain].filter(([name, value]) => {
      const isShared = named.includes(name) || hostMatches(hostname, this.#secrets.get(name)?.hosts ?? []);
      return sent.has(name) || (isShared && isLongEnough(value));
    });
    return this.#redactorWith(known.map(([name]) => name).join(" "));
  }
}
