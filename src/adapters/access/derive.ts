import { createHmac } from "node:crypto";
import type { Result } from "../../lib/result.ts";

/** A 32-byte key for one purpose. No two purposes, and no two tenants, share one. */
export function deriveKey(secretsKey: string, ...purpose: string[]): Buffer {
  return createHmac("sha256", secretsKey).update(JSON.stringify(purpose)).digest();
}

/** Tells a provider which requests may share a cache, and nothing of whose they are. */
export function promptCacheKey(keys: Result<readonly [string, string?]>, tenant: string): string {
  return deriveKey(keys.ok ? keys.value[0] : "", "prompt-cache", tenant).toString("hex", 0, 16);
}
