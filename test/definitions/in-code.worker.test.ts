import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { restoreBackup, writeBackup } from "../../client/backup.ts";
import { ReinsClient } from "../../client/index.ts";
import { bundle, startWorker } from "../../harness/workerd.ts";
import { startStandIn } from "../../testing/stand-in/index.ts";
import { ADMIN_KEY, call, client, results } from "../support/reins.ts";

const persist = mkdtempSync(join(tmpdir(), "reins-code-"));
let [script, model, worker, site, api] = [];
const release = Promise.withResolvers();

async function deploy(RELEASE, folder = persist) {
  await worker?.close();
  const vars = {
    RELEASE,
    ADMIN_KEY,
    SECRETS_KEY: "s".repeat(32),
    OPENAI_API_KEY: "k",
    MODEL: "m",
    ALLOW_PRIVATE_URLS: "true",
  };
  worker = await startWorker({
    bundle: script,
    persist: folder,
    quiet: true,
    vars: { ...vars, OPENAI_BASE_URL: model.url },
  });
  [site, api] = [client(worker.url), client(`${worker.url}/agents`, ADMIN_KEY)];
}

beforeAll(async () => {
  script = await bundle("test/support/code-worker.ts");
  model = await startStandIn({
    async script(request) {
      const [, cents] = /^Refund (\d+)/.exec(request.messages[0].text) ?? [];
      if (request.messages[0].text.startsWith("Hold")) await release.promise;
      if (!cents) return /Release \w+/.exec(request.system)?.[0] ?? "Done";
      return results(request)[0] ?? call("refund", { cents: Number(cents) });
    },
  });
  await deploy("none");
  await api.put("/v1/agents/support", { instructions: "Release yaml." });
  await api.put("/v1/tools/refund", { description: "An older one", http: { url: `${model.url}/gone` } });
  await deploy("one");
});
afterAll(async () => {
  await Promise.all([worker?.close(), model?.close()]);
  rmSync(persist, { recursive: true });
});

test("an approval function lets a call go only by saying false, and the result is parsed", async () => {
  const asks = [[100], [9000], [13], [14], [100, { limit: 50 }], [7]];
  const tasks = await Promise.all(
    asks.map(([cents, metadata]) => site.post("/ask", { input: `Refund ${cents}`, metadata })),
  );
  expect(tasks.map(({ status }) => status)).toEqual(["completed", ...Array(4).fill("waiting"), "completed"]);
  expect([tasks[0].output, tasks[5].output]).toEqual(['{"id":"r1"}', expect.stringMatching(/id: .*did go through/s)]);
  expect((await site.get("/refunds")).sort()).toEqual([100, 7]);
  const path = `/v1/tasks/${tasks[1].id}/pending/${tasks[1].pending[0].id}`;
  expect(JSON.stringify(await api.get(path))).toContain("approval function asked");
  expect((await api.post(`${path}?wait=60`, { action: "approve" })).status).toBe("completed");
  expect(await site.get("/refunds")).toEqual([9000]);
});

test("a workflow brings its agents, and is held to its output schema", async () => {
  expect(await site.post("/count", { total: 3 })).toMatchObject({ status: "completed", output: { total: 3 } });
  expect((await site.post("/count", { total: "3" })).error.code).toBe("invalid_output");
  expect((await api.send("POST", "/v1/tasks", { agent: "counter", input: { say: 1 } })).status).toBe(400);
});

test("the API shows what is in code, labels and backtests it, and refuses to change it", async () => {
  const support = await api.get("/v1/agents/support");
  expect(support).toMatchObject({ version: 2, created_by: "code", in_code: true, tools: ["refund"] });
  expect(Date.now() - Date.parse(support.created_at)).toBeLessThan(3_600_000);
  const sent = await Promise.all([
    api.send("PUT", "/v1/agents/support", support),
    api.send("PUT", "/v1/agents/support", { instructions: "Other" }),
    api.send("POST", "/v1/agents/support/rollback", { version: 1 }),
    api.send("DELETE", "/v1/agents/support"),
    api.send("PUT", "/v1/agents/support/labels/live", { version: 2 }),
  ]);
  expect(sent.map(({ status }) => status)).toEqual([200, 409, 409, 409, 200]);
  expect((await api.get("/openai/v1/models")).data.map(({ id }) => id)).toEqual(
    expect.arrayContaining(["counter", "support@live"]),
  );
  const { id } = await site.post("/ask", { input: "Refund 5" });
  const drafts = { agents: { support: { ...support, answer: { checks: [{ rule: "false", message: "No" }] } } } };
  expect((await api.post("/v1/backtests?wait=60", { agent: "support", tasks: [id], drafts })).changes).toHaveLength(1);
  const other = client(`${worker.url}/agents`, (await api.post("/v1/keys", { name: "b", tenant: "b" })).key);
  expect((await other.get("/v1/agents")).data).toEqual([]);
  expect(await other.put("/v1/agents/support", { instructions: "Theirs" })).not.toHaveProperty("in_code");
});

test("tools in code are listed among the stored ones, page by page", async () => {
  await api.delete("/v1/tools/refund");
  for (const name of ["a", "z"]) await api.put(`/v1/tools/${name}`, { description: name, client: true });
  const pages = [await api.get("/v1/tools?limit=1")];
  while (pages.at(-1).next_cursor) pages.push(await api.get(`/v1/tools?limit=1&cursor=${pages.at(-1).next_cursor}`));
  expect(pages.map(({ data }) => data.map(({ name }) => name))).toEqual([["a"], ["refund"], ["z"]]);
  expect(await api.get("/v1/tools/refund")).toMatchObject({ in_code: true, parameters: { required: ["cents"] } });
});

test("the base path holds the routes, the console and the widget, and no header stands for the Worker", async () => {
  const page = await (await fetch(`${worker.url}/agents`)).text();
  const paths = [...page.matchAll(/"(\/agents\/console\/[^"]+)"/g)].map(([, path]) => path);
  const files = await Promise.all([...paths, "/agents/widget.js"].map((path) => fetch(worker.url + path)));
  expect(files.map(({ status }) => status)).toEqual([200, 200, 200]);
  expect((await api.get("/openapi.json")).servers).toEqual([{ url: "/agents" }]);
  expect((await client(`${worker.url}/agents`, "in-process").send("GET", "/v1/tasks")).status).toBe(401);
  expect(await site.get("/as-another")).toBe("unauthorized");
});

test("an abort ends a stream that is followed in process", async () => {
  const { id } = await api.post("/v1/tasks", { agent: "support", input: "Hold" });
  expect((await site.get(`/follow/${id}`)).at(-1)).toBe("Left");
  release.resolve();
  await api.get(`/v1/tasks/${id}?wait=60`);
});

test("each release runs its own version through a deploy and a rollback, and stores it once", async () => {
  const runs = async (agent = "support") => (await api.post("/v1/tasks?wait=60", { agent, input: "Hi" })).output;
  const next = client(`${worker.url}/next`, ADMIN_KEY);
  const seen = [];
  for (const side of [next, api, next, api]) seen.push((await side.get("/v1/agents/support")).version);
  expect([seen, await runs()]).toEqual([[3, 2, 3, 2], "Release one"]);
  await deploy("next");
  expect([await runs(), await runs("support@live")]).toEqual(["Release next", "Release one"]);
  await deploy("one");
  expect([await runs(), (await api.get("/v1/agents/support/versions")).data.length]).toEqual(["Release one", 3]);
  await deploy("none");
  expect([await runs(), (await api.get("/v1/agents")).data.length]).toEqual(["Release yaml", 1]);
});

test("a backup restores where code has shipped its own versions, and a set cannot replace those", async () => {
  const parts = [];
  await writeBackup(new ReinsClient({ url: `${worker.url}/agents`, key: ADMIN_KEY }), (bytes) => parts.push(bytes));
  const versions = async () =>
    (await api.get("/v1/agents/support/versions")).data.map(({ instructions }) => instructions);
  const before = await versions();

  await deploy("later", join(persist, "new"));
  expect(await versions()).toEqual(["Release later."]);
  await restoreBackup(new ReinsClient({ url: `${worker.url}/agents`, key: ADMIN_KEY }), new Blob(parts));
  expect(await versions()).toEqual(["Release later.", ...before]);
  expect(await api.get("/v1/agents/support")).toMatchObject({ version: before.length + 1, in_code: true });
  expect((await api.get("/v1/agents/counter/versions")).data).toHaveLength(1);
  expect(await site.post("/ask", { input: "Hello" })).toMatchObject({ output: "Release later" });

  const definitions = [{ kind: "agents", name: "support", body: { instructions: "Mine" } }];
  expect((await api.send("PUT", "/v1/definitions", { definitions })).text).toContain("defined in the Worker's code");
});
