// Recall@10 of POST /v1/memories/search on two public sets, beside plain FTS5 and plain cosine on the same texts.
import { DatabaseSync } from "node:sqlite";
import { median, type Row, type Suite, verdict } from "../common/suite.ts";
import { startMemoryRig } from "./rig.ts";
import { locomo, madial, type Scope } from "./sets.ts";

const K = 10;
/** How far fusion may fall below the better of its parts. */
const FUSION_SLACK = 0.02;
const ENGLISH_RERANKER = { variable: "BENCH_RERANK_EN", model: "ms-marco-MiniLM-L6-v2" };
const MULTILINGUAL_RERANKER = { variable: "BENCH_RERANK_MULTI", model: "mmarco-mMiniLMv2-L12-H384-v1" };
/** A reranker with no target must only do no harm. */
const SETS = [
  {
    name: "LoCoMo turns",
    read: locomo,
    variable: "BENCH_EMBEDDINGS_EN",
    model: "all-MiniLM-L6-v2",
    targets: { words: 0.66, fused: 0.72 },
    rerankers: [{ ...ENGLISH_RERANKER, target: 0.76 }],
  },
  {
    name: "MADial Chinese",
    read: madial,
    variable: "BENCH_EMBEDDINGS_MULTI",
    model: "paraphrase-multilingual-MiniLM-L12-v2",
    targets: { words: 0.61, fused: 0.68 },
    rerankers: [
      { ...MULTILINGUAL_RERANKER, target: 0.74 },
      { ...ENGLISH_RERANKER, target: undefined },
    ],
  },
];

type Searcher = (scope: Scope) => Promise<(query: string) => Promise<string[]>>;

async function recallAtK(scopes: readonly Scope[], searcher: Searcher): Promise<number> {
  const shares: number[] = [];
  for (const scope of scopes) {
    const search = await searcher(scope);
    for (const { query, relevant } of scope.questions) {
      const found = await search(query);
      shares.push(relevant.filter((id) => found.includes(id)).length / relevant.length);
    }
  }
  return shares.reduce((sum, share) => sum + share, 0) / shares.length;
}

const plainFts: Searcher = async ({ items }) => {
  const db = new DatabaseSync(":memory:");
  db.exec("CREATE VIRTUAL TABLE t USING fts5(id UNINDEXED, text, tokenize='porter unicode61')");
  for (const { metadata, text } of items) db.prepare("INSERT INTO t VALUES (?, ?)").run(metadata.id, text);
  return async (query) => {
    const match = [...new Set(query.match(/[\p{L}\p{N}]+/gu))].map((word) => `"${word}"`).join(" OR ");
    const rows = db.prepare(`SELECT id FROM t WHERE t MATCH ? ORDER BY rank LIMIT ${K}`).all(match);
    return rows.map(({ id }) => String(id));
  };
};

function plainCosine(model: string, url: string): Searcher {
  async function embed(input: string): Promise<number[]> {
    const headers = { "content-type": "application/json" };
    const response = await fetch(`${url}/embeddings`, {
      method: "POST",
      headers,
      body: JSON.stringify({ model, input }),
    });
    if (!response.ok) throw new Error(`${url} answered ${response.status}: ${await response.text()}`);
    const vector = ((await response.json()) as { data: [{ embedding: number[] }] }).data[0].embedding;
    const length = Math.hypot(...vector);
    return vector.map((value) => value / length);
  }
  return async ({ items }) => {
    const stored: { id: string; vector: number[] }[] = [];
    for (const { metadata, text } of items) stored.push({ id: metadata.id, vector: await embed(text) });
    return async (query) => {
      const wanted = await embed(query);
      return stored
        .map(({ id, vector }) => ({
          id,
          cosine: vector.reduce((sum, value, at) => sum + value * (wanted[at] ?? 0), 0),
        }))
        .sort((a, b) => b.cosine - a.cosine)
        .slice(0, K)
        .map(({ id }) => id);
    };
  };
}

export const memory: Suite = async ({ data }) => {
  if (data === undefined) return [{ Skipped: "Give --data DIR, a folder that holds locomo/ and madial/" }];
  const rows: Row[] = [];
  for (const { name, read, variable, model, targets, rerankers } of SETS) {
    const [scopes, url] = [await read(data), process.env[variable]];
    const rig = await startMemoryRig();
    try {
      for (const { user, items } of scopes) await rig.add(user, items);
      const searches: { ms: number; isReranked: boolean }[] = [];
      const reins: Searcher =
        async ({ user }) =>
        async (query) => {
          const found = await rig.search(user, query);
          searches.push(found);
          return found.ids;
        };
      const words = await recallAtK(scopes, reins);
      const report = (search: string, recall: number, least?: number): void => {
        const made = searches.splice(0);
        rows.push({
          Set: name,
          Search: search,
          "Recall@10": recall.toFixed(3),
          Target: least === undefined ? "" : verdict(least.toFixed(3), recall >= least),
          "p50, ms": made.length > 0 ? median(made.map(({ ms }) => ms)).toFixed(0) : "",
          Reranked: made.length > 0 ? `${made.filter(({ isReranked }) => isReranked).length} of ${made.length}` : "",
        });
      };
      report("Reins, words only", words, targets.words);
      report("Plain FTS5", await recallAtK(scopes, plainFts));
      if (!url) {
        rows.push({ Set: name, Search: `Skipped: set ${variable} to a /v1 URL that serves ${model}` });
        continue;
      }
      const cosine = await recallAtK(scopes, plainCosine(model, url));
      report("Plain cosine", cosine);
      await rig.embedWith(model, url);
      const fused = await recallAtK(scopes, reins);
      report("Reins, fused", fused, Math.max(targets.fused, Math.max(words, cosine) - FUSION_SLACK));
      for (const { variable, model, target = fused } of rerankers) {
        const url = process.env[variable];
        if (!url) {
          rows.push({ Set: name, Search: `Skipped: set ${variable} to a /v1 URL that serves ${model}` });
          continue;
        }
        await rig.rerankWith(model, url);
        report(`Reins, reranked by ${model}`, await recallAtK(scopes, reins), target);
      }
    } finally {
      await rig.close();
    }
  }
  return rows;
};
