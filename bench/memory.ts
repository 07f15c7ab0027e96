// Recall@10 of POST /v1/memories/search on two public sets, beside plain FTS5 and plain cosine on the same texts.
import { DatabaseSync } from "node:sqlite";
import { startMemoryRig } from "./memory/rig.ts";
import { locomo, madial, type Scope } from "./memory/sets.ts";
import type { Row, Suite } from "./suite.ts";

const K = 10;
const SETS = [
  { name: "LoCoMo turns", read: locomo, variable: "BENCH_EMBEDDINGS_EN", model: "all-MiniLM-L6-v2" },
  {
    name: "MADial Chinese",
    read: madial,
    variable: "BENCH_EMBEDDINGS_MULTI",
    model: "paraphrase-multilingual-MiniLM-L12-v2",
  },
];

type Searcher = (scope: Scope) => Promise<(query: string) => Promise<string[]>>;

async function recallAtK(scopes: readonly Scope[], searcher: Searcher): Promise<string> {
  const shares: number[] = [];
  for (const scope of scopes) {
    const search = await searcher(scope);
    for (const { query, relevant } of scope.questions) {
      const found = await search(query);
      shares.push(relevant.filter((id) => found.includes(id)).length / relevant.length);
    }
  }
  return (shares.reduce((sum, share) => sum + share, 0) / shares.length).toFixed(3);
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
  for (const { name, read, variable, model } of SETS) {
    const [scopes, url] = [await read(data), process.env[variable]];
    const rig = await startMemoryRig();
    try {
      for (const { user, items } of scopes) await rig.add(user, items);
      const reins: Searcher =
        async ({ user }) =>
        async (query) =>
          (await rig.search(user, query)).ids;
      const words = await recallAtK(scopes, reins);
      if (url) await rig.embedWith(model, url);
      rows.push({
        "Recall@10": name,
        Questions: String(scopes.flatMap(({ questions }) => questions).length),
        "Plain FTS5": await recallAtK(scopes, plainFts),
        "Reins, words only": words,
        "Plain cosine": url ? await recallAtK(scopes, plainCosine(model, url)) : `set ${variable}`,
        "Reins, fused": url ? await recallAtK(scopes, reins) : `set ${variable}`,
      });
    } finally {
      await rig.close();
    }
  }
  return rows;
};
