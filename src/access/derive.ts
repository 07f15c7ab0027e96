import { createHmac } from "node:crypto";

/** A 32-byte key for one purpose. No two purposes, and no two tenants, share one. */
export function deriveKey(secretsKey: string, ...purpose: string[]): Buffer {
  return createHmac("sha256", secretsKey).update(JSON.stringify(purpose)).digest();
}
