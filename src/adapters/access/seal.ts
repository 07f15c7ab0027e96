import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";
import { deriveKey } from "./derive.ts";

/** SECRETS_KEY, which seals and signs, and SECRETS_KEY_PREVIOUS, which only opens. */
export type Keyring = readonly [current: string, previous?: string];

/** Ends a sealed text, so that SQL can find those of another key. A text of format 1 has none. */
export function keyMark([current]: Keyring): string {
  return deriveKey(current, "mark").toString("hex", 0, 4);
}

/** `v1.nonce.text.tag.mark`, in AES-256-GCM. The key depends on the purpose, so a row cannot be moved to another's place. */
export function seal(keys: Keyring, purpose: string[], value: string): string {
  const nonce = randomBytes(12);
  const cipher = createCipheriv("aes-256-gcm", deriveKey(keys[0], ...purpose), nonce);
  const text = Buffer.concat([cipher.update(value, "utf8"), cipher.final()]);
  const parts = [nonce, text, cipher.getAuthTag()].map((part) => part.toString("base64url"));
  return ["v1", ...parts, keyMark(keys)].join(".");
}

function openWith(key: string, purpose: string[], sealed: string): string | undefined {
  const part = (index: number): Buffer => Buffer.from(sealed.split(".")[index] ?? "", "base64url");
  try {
    const decipher = createDecipheriv("aes-256-gcm", deriveKey(key, ...purpose), part(1));
    decipher.setAuthTag(part(3));
    return Buffer.concat([decipher.update(part(2)), decipher.final()]).toString();
  } catch {
    return undefined;
  }
}

/** Undefined when neither key sealed it. */
export function unseal([current, previous]: Keyring, purpose: string[], sealed: string): string | undefined {
  return (
    openWith(current, purpose, sealed) ?? (previous === undefined ? undefined : openWith(previous, purpose, sealed))
  );
}

export function unsealJson<T>(keys: Keyring, purpose: string[], sealed: string): T | undefined {
  const text = unseal(keys, purpose, sealed);
  return text === undefined ? undefined : (JSON.parse(text) as T);
}
