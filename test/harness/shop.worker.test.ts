import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, beforeEach, expect, inject, onTestFinished, test } from "vitest";
import { Api } from "../../harness/api.ts";
import { KeepingApi } from "../../harness/keeping-api.ts";
import { narrate } from "../../harness/narrate.ts";
import { startShop } from "../../harness/shop/backend.ts";
import { invoicesScript } from "../../harness/shop/collector.ts";
import { loadInvoices, loadShop } from "../../harness/shop/load.ts";
import { shopScript } from "../../harness/shop/script.ts";
import { startWorker } from "../../harness/workerd.ts";
import { loadExamples } from "../../scripts/examples.ts";
import { startStandIn } from "../../testing/stand-in/index.ts";
import { call, client, inTurn, results } from "../support/reins.ts";

const ADMIN_KEY = "a".repeat(32);
let model: Awaited<ReturnType<typeof startStandIn>>;
let worker: Awaited<ReturnType<typeof startWorker>>;
let shop: Awaited<ReturnType<typeof startShop>>;
let api: Api;
let script = shopScript;
let lastResult = "";

beforeAll(async () => {
  model = await startStandIn({
    script: (request) => {
      lastResult = results(request).at(-1) ?? lastResult;
      return script(request);
    },
  });
  const provider = { OPENAI_BASE_URL: model.url, OPENAI_API_KEY: "stand-in", MODEL: "stand-in" };
  const vars = { ADMIN_KEY, SECRETS_KEY: "s".repeat(32), ALLOW_PRIVATE_URLS: "true", ...provider };
  worker = await startWorker({ bundle: inject("bundle"), vars });
  api = new Api(worker.url, ADMIN_KEY);
});
afterAll(() => Promise.all([worker?.close(), model.close()]));

beforeEach(async () => {
  [script, lastResult] = [shopScript, ""];
  shop = await startShop(await api.toolSecret());
  await loadShop(api, shop.url);
});
afterEach(async () => {
  await shop.close();
  expect(model.refusals).toEqual([]);
});

const ask = (input, user = "ada") => api.run({ agent: "support", user, input });
const routes = () => shop.calls.map(({ route }) => route);
const decide = ({ id, pending }, decision) =>
  api.send("POST", `/v1/tasks/${id}/pending/${pending[0].id}?wait=60`, decision);

test("a small refund is looked up, checked and paid, and each step is told", async () => {
  const lines = [];
  const task = await narrate(api, { agent: "support", user: "ada", input: "Refund A1001" }, (line) => lines.push(line));
  expect(task).toMatchObject({ status: "completed", output: expect.stringContaining("R5001"), usage: { steps: 4 } });
  expect(routes()).toEqual(["GET /order", "GET /refund-policy", "POST /refunds"]);
  expect(shop.refunds).toEqual([{ refund_id: "R5001", order_id: "A1001", amount: 39.9 }]);
  expect(lines.join("\n")).toMatch(/step 1.*find_order.*step 2.*check_policy.*step 3.*refund.*step 4.*completed/s);
});

test("a customer who writes Chinese is answered in Chinese", async () => {
  expect((await ask("订单B2001的茶壶碎了，请退款20美元", "li")).output).toContain("已为订单 B2001 退款 20 美元");
  expect(shop.refunds).toMatchObject([{ order_id: "B2001", amount: 20 }]);
});

test("a missing order number is asked for, and the next message supplies it", async () => {
  const { id, output } = await ask("I want a refund.");
  expect(output).toContain("Which order");
  await api.send("POST", `/v1/tasks/${id}/messages?wait=60`, { input: "A1002" });
  expect(shop.refunds).toMatchObject([{ order_id: "A1002", amount: 59 }]);
});

test.each([
  ["an unknown order", "Refund A9999", "cannot find order A9999"],
  ["another customer's order", "Refund B2001", "cannot find order B2001"],
  ["an order outside the policy", "Refund A1004", "75 days ago"],
])("%s never reaches the refund route", async (_what, input, answer) => {
  expect(await ask(input)).toMatchObject({ status: "completed", output: expect.stringContaining(answer) });
  expect(routes()).not.toContain("POST /refunds");
});

test.each([
  ["an amount of nothing", "Refund $0 of A1001", "must be above zero"],
  ["an amount in cents", "Refund $3990 of A1001", "dollars, not cents"],
  ["more than was paid", "Refund $90 of A1001", "at most the max_amount"],
])("%s never reaches the refund route, and the model hears why", async (_what, input, reason) => {
  expect(await ask(input)).toMatchObject({ status: "completed" });
  expect(lastResult).toContain(reason);
  expect(routes()).not.toContain("POST /refunds");
});

test("a second request for the same order refunds nothing more", async () => {
  await ask("Refund A1001");
  expect((await ask("Refund A1001")).output).toContain("already been refunded");
  expect(shop.refunds).toHaveLength(1);
});

const policy = (order_id) => call("check_policy", { order_id });
const refund = (order_id, amount) => call("refund", { order_id, amount });

test("a model that skips or ignores the policy, or refunds twice, reaches the shop only with the right refund", async () => {
  let told = [];
  const calls = [refund("A1001", 5), policy("A1004"), refund("A1004", 5), policy("A1001"), refund("A1001", 5)];
  script = inTurn(...calls, refund("A1001", 6), (request) => {
    told = results(request);
    return "I have refunded $5 for order A1001.";
  });
  expect((await ask("Refund $5 of A1001 and of A1004")).output).toBe("I have refunded $5 for order A1001.");
  expect(told.join("\n")).toMatch(/check_policy for this order first.*does not allow.*R5001.*only once/s);
  expect(routes().filter((route) => route === "POST /refunds")).toHaveLength(1);
});

test("an order that the customer did not name waits for a person", async () => {
  script = inTurn(policy("A1002"), refund("A1002", 59));
  expect((await ask("Refund my order")).pending).toMatchObject([{ message: expect.stringContaining("did not come") }]);
  expect(shop.refunds).toEqual([]);
});

test("a false claim and an invented reference give way to the shop's own text", async () => {
  script = inTurn("I have refunded you.", "Your reference is R7777.", "退款已完成。");
  expect(await ask("Refund A1001")).toMatchObject({
    output: expect.stringContaining("contact our staff"),
    degraded: true,
  });
});

test("a large refund is paid only once it is approved", async () => {
  const task = await ask("Refund A1003");
  expect(task).toMatchObject({ status: "waiting", pending: [{ kind: "approval", args: { amount: 349 } }] });
  expect(routes()).not.toContain("POST /refunds");
  expect((await decide(task, { action: "approve" })).status).toBe("completed");
  expect(shop.refunds).toMatchObject([{ order_id: "A1003", amount: 349 }]);
});

test("a refund that the approver lowers is told with its new amount", async () => {
  const task = await decide(await ask("Refund A1003"), { action: "approve", args: { order_id: "A1003", amount: 200 } });
  expect(task.output).toBe("I have refunded $200.00 for order A1003. Your reference is R5001.");
});

test("loading the examples again keeps what was edited or removed, and brings the rest up to date", async () => {
  const folder = mkdtempSync(join(tmpdir(), "reins-examples-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const { key } = await api.send("POST", "/v1/keys", { name: "start", tenant: "restarted" });
  const own = client(worker.url, key);
  const start = async (shopUrl) => {
    const loader = new KeepingApi(worker.url, key, join(folder, "state", "examples.json"));
    await loadExamples(loader, shopUrl, {});
    return loader.notes;
  };
  expect(await start(shop.url)).toEqual([]);
  expect((await own.get("/v1/datasets/support")).cases).toHaveLength(32);

  await own.put("/v1/agents/support", { instructions: "Mine" });
  await own.delete("/v1/tools/send_reminder");
  await own.put("/v1/pools/library/documents/fares", { text: "Free" });
  await own.delete("/v1/pools/library/documents/fleet");
  expect(await start(`${shop.url}/moved`)).toEqual([
    "Kept agents/support as you left it.",
    "Kept tools/send_reminder as you left it.",
    expect.stringMatching(/^Did not load agents\/collector: .*send_reminder/),
    "Kept pools/library/documents/fares as you left it.",
    "Kept pools/library/documents/fleet as you left it.",
  ]);
  expect(await own.get("/v1/agents/support")).toMatchObject({ version: 2, instructions: "Mine" });
  expect((await own.get("/v1/tools/refund")).http.url).toContain("/moved/");
  expect((await own.get("/v1/pools/library/documents")).data).toHaveLength(3);
});

test("a rejected refund is not paid, and the model hears why", async () => {
  const task = await decide(await ask("Refund A1003"), { action: "reject", comment: "Send it back first" });
  expect(task.status).toBe("completed");
  expect(lastResult).toContain("Send it back first");
  expect(routes()).not.toContain("POST /refunds");
});

test("a backend with the old secret still accepts calls after a rotation", async () => {
  const before = await api.toolSecret();
  await api.send("POST", "/v1/signing-secrets/rotate", {});
  expect(await api.toolSecret()).not.toBe(before);
  await ask("Refund A1001");
  expect(shop.refunds).toHaveLength(1);
});

test("the collector reminds each invoice until it is paid, and hands over a report", async () => {
  script = (request) => invoicesScript(request) ?? "";
  await loadInvoices(api, shop.url);
  const first = await api.run(JSON.parse(readFileSync("examples/invoices/task.json", "utf8")));
  const path = `/v1/tasks/${first.id}`;
  const pay = async (value) => {
    await api.send("POST", `${path}/signals`, { name: "paid", value });
    return api.send("GET", `${path}?wait=60`);
  };
  expect((Date.parse(first.pending[0].expires_at) - Date.now()) / 86_400_000).toBeCloseTo(3, 1);

  const early = await pay("INV-2");
  expect([early.pending[0].expires_at, shop.reminders.size]).toEqual([first.pending[0].expires_at, 0]);
  await decide(early, { action: "answer" });
  const last = await decide(await pay("INV-1"), { action: "answer" });

  expect([last.status, last.checklist.filter(({ done }) => !done)]).toEqual(["completed", []]);
  const reminders = [...shop.reminders.values()].map(({ invoice, reminder }) => `${invoice} ${reminder}`);
  expect(reminders).toEqual(["INV-1 1", "INV-3 1", "INV-3 2"]);
  expect(await (await api.fetch("GET", `${path}/files/report.csv`)).text()).toBe(
    "invoice,status,reminders\nINV-1,paid,1\nINV-2,paid,0\nINV-3,unpaid,2\n",
  );
});
