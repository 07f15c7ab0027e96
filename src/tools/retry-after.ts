/** A response's Retry-After, in seconds or as a date, ready to be spread into an attempt. */
export function retryAfter(response: Response | undefined): { retry_after_ms?: number } {
  const value = response?.headers.get("retry-after") ?? "";
  const wait = /^\d+(\.\d+)?$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now();
  return Number.isFinite(wait) ? { retry_after_ms: Math.max(0, Math.ceil(wait)) } : {};
}
