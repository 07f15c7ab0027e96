export interface Detail {
  /** Dotted, as in `tools.0` or `limits.max_steps`. Empty for the value as a whole. */
  path: string;
  message: string;
}

/** An expected failure. The message says what was wrong, with the value, and what to do. */
export interface Problem {
  code: string;
  message: string;
  details?: Detail[];
  /** What to search the log for, when the cause is there. */
  id?: string;
}

export type Failure = { ok: false; problem: Problem };
export type Result<T> = { ok: true; value: T } | Failure;

export function ok<T>(value: T): Result<T> {
  return { ok: true, value };
}

export function fail(code: string, message: string, details?: Detail[]): Failure {
  return { ok: false, problem: details ? { code, message, details } : { code, message } };
}

/** Puts `field` in front of each path, for a value that is one field of a larger request. */
export function under(field: string, details: readonly Detail[]): Detail[] {
  return details.map(({ path, message }) => ({ path: path ? `${field}.${path}` : field, message }));
}

export function describeDetails(details: readonly Detail[]): string {
  return details.map(({ path, message }) => (path ? `${path}: ${message}` : message)).join("; ");
}

/** A failure whose message spells out its first details, for clients that show only the message. */
export function invalid(details: Detail[], code: string = "invalid_request"): Failure {
  const more = details.length > 3 ? ` (and ${details.length - 3} more)` : "";
  return fail(code, describeDetails(details.slice(0, 3)) + more, details.slice(0, 50));
}

/** The failure of a value that is one field of a larger request. */
export function failUnder(field: string, { code, message, details }: Problem): Failure {
  return invalid(under(field, details ?? [{ path: "", message }]), code);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
