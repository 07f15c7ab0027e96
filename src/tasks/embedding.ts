import { tokenUsage } from "../agent/messages.ts";
import { definitionsOf } from "../agent/state.ts";
import { withTimeout } from "../common/time.ts";
import { embed } from "../models/embed.ts";
import { costOf } from "../models/price.ts";
import { accessTo } from "./credentials.ts";
import type { Job } from "./job.ts";

const TIMEOUT_MS = 5000;

/** Embeds texts on a run's account. Null when there is no embedding model or it fails: words then have to do. */
export async function embedForRun(job: Job, texts: readonly string[]): Promise<Float32Array[] | null> {
  const endpoint = definitionsOf(job.state).models.embedding;
  const access = endpoint && (await accessTo(job, endpoint));
  if (!endpoint || !access?.ok) return null;
  const since = Date.now();
  const { credentials } = access.value;
  const outcome = await withTimeout(TIMEOUT_MS, job.signal, (signal) =>
    embed({ endpoint, credentials, texts, signal }),
  );
  if (!outcome.ok) return null;
  const usage = tokenUsage(outcome.input_tokens, 0);
  const cost = await costOf(endpoint, usage, since);
  job.record({ type: "model.embedded", since, model: endpoint.model, usage, cost_usd: cost?.cost_usd ?? 0 });
  return outcome.vectors;
}
