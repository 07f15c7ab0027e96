import { randomHex } from "./random.ts";
import type { Problem } from "./result.ts";

/** Logs the cause of a problem under a new id, and gives the problem with that id. The cause itself reaches no caller. */
export function logged(cause: unknown, { code, message }: Problem): Problem {
  const id = `err_${randomHex(8)}`;
  console.error(`${id} ${code}: ${(cause instanceof Error && cause.stack) || String(cause)}`);
  return { code, message: `${message} Search the Worker's logs for ${id}.`, id };
}
