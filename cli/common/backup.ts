import { type Contents, ERASURE_NOTICE } from "../../client/backup.ts";
import { note } from "./terminal.ts";

const EVERY_MS = 5000;

/** Gives a function that says how far a long transfer is, every few seconds. */
export function progress(): (text: string) => void {
  let next = Date.now() + EVERY_MS;
  return (text) => {
    if (Date.now() < next) return;
    next = Date.now() + EVERY_MS;
    note(text);
  };
}

export function caveats({ start }: Contents): string[] {
  return [`Not carried: ${start.not_carried.join("; ")}.`, ERASURE_NOTICE];
}
