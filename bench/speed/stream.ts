// A reply streamed one token a chunk to a listening client. The model and the client share this process's clock.
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { MODEL } from "./agent.ts";
import type { Server } from "./contender.ts";
import type { Workload } from "./workload.ts";

/** Sent first and not timed. The rest is held back until the client has read it, and so is known to be listening. */
const OPENING = "Now:";

export interface TimedReply {
  /** For each token, from the model server's write to the client's read. */
  delayMs: number[];
  /** From the first token's write until the client is told that the task has ended. */
  totalMs: number;
}

/** Four characters that differ from their neighbours, so that a token out of place shows. */
function token(index: number): string {
  return ` ${index.toString(36).padStart(3, "0")}`;
}

function chunk(fields: object): string {
  return JSON.stringify({ id: "chatcmpl-1", object: "chat.completion.chunk", created: 0, model: MODEL, ...fields });
}

function delta(fields: object, finish_reason: string | null = null): string {
  return chunk({ choices: [{ index: 0, delta: fields, finish_reason }] });
}

/** With no gap, each token is still a write of its own. */
export async function timeReply(
  workload: Workload,
  server: Pick<Server, "listen">,
  count: number,
  gapMs: number,
): Promise<TimedReply> {
  const tokens = Array.from({ length: count }, (_, index) => token(index));
  const listening = Promise.withResolvers<void>();
  const writtenAt: number[] = [];
  const readAt: number[] = [];
  let text = "";

  async function* write(): AsyncGenerator<string> {
    yield delta({ role: "assistant", content: OPENING });
    await listening.promise;
    for (const content of tokens) {
      await (gapMs > 0 ? sleep(gapMs) : nextTurn());
      const data = delta({ content });
      writtenAt.push(performance.now());
      yield data;
    }
    yield delta({}, "stop");
    yield chunk({ choices: [], usage: { prompt_tokens: 1, completion_tokens: count, total_tokens: count + 1 } });
    yield "[DONE]";
  }

  function read(piece: string): void {
    const now = performance.now();
    text += piece;
    if (text.length >= OPENING.length) listening.resolve();
    const whole = Math.floor((text.length - OPENING.length) / token(0).length);
    while (readAt.length < whole) readAt.push(now);
  }

  await workload.play(
    () => ({ live: write() }),
    (input) => server.listen(input, read),
  );
  const endedAt = performance.now();
  const sent = OPENING + tokens.join("");
  if (text !== sent) {
    throw new Error(
      `The client read ${text.length} characters that are not the ${sent.length} sent: ${text.slice(-200)}`,
    );
  }
  return {
    delayMs: writtenAt.map((at, index) => (readAt[index] ?? Number.NaN) - at),
    totalMs: endedAt - (writtenAt[0] ?? Number.NaN),
  };
}
