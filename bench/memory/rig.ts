import { Api } from "../../harness/api.ts";
import { bundle, startWorker } from "../../harness/workerd.ts";
import { randomHex } from "../../src/lib/random.ts";

export interface Item {
  text: string;
  kind: "episode" | "fact";
  at?: string;
  conversation?: string;
  metadata?: { id: string };
}

export interface MemoryRig {
  add(user: string, items: readonly Item[]): Promise<void>;
  search(user: string, query: string): Promise<{ ids: string[]; rowsRead: number; ms: number; isReranked: boolean }>;
  /** Defines the embedding model, and runs the cron until every memory has its vector. */
  embedWith(model: string, base_url: string): Promise<void>;
  rerankWith(model: string, base_url: string): Promise<void>;
  close(): Promise<void>;
}

const ITEMS_A_CALL = 500;
let built: Promise<string> | undefined;

export async function startMemoryRig(): Promise<MemoryRig> {
  built ??= bundle("bench/workers/metered.ts");
  const vars = { ADMIN_KEY: randomHex(24), SECRETS_KEY: randomHex(24), ALLOW_PRIVATE_URLS: "true" };
  const worker = await startWorker({ bundle: await built, vars, directFetch: true });
  const api = new Api(worker.url, vars.ADMIN_KEY);
  return {
    async add(user, items) {
      for (let start = 0; start < items.length; start += ITEMS_A_CALL) {
        await api.send("POST", "/v1/memories", { user, items: items.slice(start, start + ITEMS_A_CALL) });
      }
    },
    async search(user, query) {
      const start = performance.now();
      const response = await api.fetch("POST", "/v1/memories/search", { user, query, limit: 10 });
      const { data } = (await response.json()) as { data: { metadata: { id: string }; score_parts: object }[] };
      const ms = performance.now() - start;
      const ids = data.map(({ metadata }) => metadata.id);
      const isReranked = data.some(({ score_parts }) => "rerank" in score_parts);
      return { ids, rowsRead: Number(response.headers.get("rows-read")), ms, isReranked };
    },
    async embedWith(model, base_url) {
      await api.send("PUT", "/v1/models/embedding", { model, base_url });
      for (let before = Number.POSITIVE_INFINITY; before > 0; ) {
        const { unembedded } = await api.send<{ unembedded: number }>("POST", "/cron");
        if (unembedded >= before) throw new Error(`${base_url} gave no embeddings for ${unembedded} memories`);
        before = unembedded;
      }
    },
    async rerankWith(model, base_url) {
      await api.send("PUT", "/v1/models/rerank", { model, base_url });
    },
    close: () => worker.close(),
  };
}
