import { beforeAll, describe, expect, test } from "vitest";
import { restoreBackup, writeBackup } from "../../client/backup.ts";
import { ReinsClient } from "../../client/index.ts";
import { extendsRequest } from "../../testing/stand-in/index.ts";
import { eventually, useReins } from "../support/reins.ts";
import { FOLDERS, loadStored } from "./stored.ts";

const CASES = [...FOLDERS.map((folder) => [folder, folder.endsWith("spread") ? 3 : 0]), ["1", 3]];

describe.each(CASES)("format %s, with %i further databases", (folder, shards) => {
  const reins = useReins({ shards });
  const it = {};

  beforeAll(async () => {
    Object.assign(it, await loadStored(reins, folder));
  });

  test("every view is as it was, and a past request is the same byte for byte", async () => {
    for (const [path, reply] of Object.entries(it.replies)) {
      const { body, text } = await it.world.api.send("GET", path);
      if (path.endsWith("/request")) expect(text, path).toBe(JSON.stringify(reply));
      else expect(body, path).toMatchObject(reply);
    }
  });

  test("a backtest finds no change under the same rules, and the waiting refund under others", async () => {
    const { api } = it.world;
    const { agent } = it.first;
    const same = await api.post("/v1/backtests?wait=60", { agent });
    expect(same).toMatchObject({ status: "completed", totals: { skipped: 0, changes: 0 } });
    expect([same.totals.judged, same.totals.calls].map((count) => count > 3)).toEqual([true, true]);
    const refund = { ...(await api.get("/v1/tools/refund")), checks: [{ rule: "!has_result('find')", message: "No" }] };
    const { changes } = await api.post("/v1/backtests?wait=60", {
      agent,
      tasks: [it.waiting],
      drafts: { tools: { refund } },
    });
    expect(changes).toMatchObject([{ task_id: it.waiting, tool: "refund", was: "approval", now: "refused" }]);
  });

  test("memories are found, and an Idempotency-Key is still known", async () => {
    const { api } = it.world;
    const found = await api.post("/v1/memories/search", { user: "ann", query: "蜜蜂" });
    expect(found.data.map(({ text }) => text)).toEqual(["养蜜蜂 (keeps bees)"]);
    expect(await api.post("/v1/tasks", it.first, { "idempotency-key": "first" })).toMatchObject({
      id: it.finished,
      run: 4,
    });
  });

  test("its definitions and memory go through a backup", async () => {
    const { key } = await reins.admin.post("/v1/keys", { name: "copy", tenant: "copy" });
    const [from, to] = [it.world.api.key, key].map((each) => new ReinsClient({ url: reins.url, key: each }));
    const parts = [];
    await writeBackup(from, (bytes) => parts.push(bytes));
    await restoreBackup(to, new Blob(parts));
    expect(await to.request("GET", "/v1/tools")).toEqual(await from.request("GET", "/v1/tools"));
    const found = await to.request("POST", "/v1/memories/search", { body: { user: "ann", query: "蜜蜂" } });
    expect(found.data.map(({ text }) => text)).toEqual(["养蜜蜂 (keeps bees)"]);
  });

  test("the finished task takes a message", async () => {
    expect(await it.world.say(it.finished, "Last. Use find")).toMatchObject({ output: "完成: find", run: 5 });
  });

  test("the waiting task is approved, sends its secret, extends its last request and tells its webhook", async () => {
    const { world, waiting } = it;
    const before = await world.api.get(`/v1/tasks/${waiting}/steps/2/request`);
    const done = await world.settle((await world.rest(waiting)).pending[0], { action: "approve" });
    expect(done.output).toBe("完成: find, refund");
    expect(world.sent("refund").map(({ headers }) => headers["x-shop"])).toEqual(["shop-secret-for-tests"]);
    expect(extendsRequest(before, await world.api.get(`/v1/tasks/${waiting}/steps/3/request`))).toBe(true);
    await eventually(() => world.sent("hook").map(({ args }) => args.data.id)).toContain(waiting);
  });

  test("the workflow ends once its child's item is approved", async () => {
    await it.world.settle((await it.world.rest(it.flow)).pending[0], { action: "approve" });
    await eventually(async () => (await it.world.rest(it.flow)).output).toBe("完成: refund");
  });

  test("the sweep finds the task that was in the middle of a write, which is not sent again", async () => {
    const { world, running } = it;
    await reins.skip(300_000);
    await reins.control({ op: "sweep" });
    const [item] = (await world.rest(running)).pending;
    expect(item).toMatchObject({ kind: "unknown_outcome", tool: "pay" });
    expect(item.message, "the key that the backend was sent").toContain(`${running}.2.0.`);
    expect((await world.settle(item, { action: "answer" })).output).toBe("完成: find, pay");
    expect(world.sent("pay")).toEqual([]);
  });

  test("a webhook that was still in the outbox is sent, under the id that it had", async () => {
    const { id } = it.replies["/v1/deliveries"].data.find(({ task_id }) => task_id === it.unheard);
    await reins.skip(600_000);
    await reins.control({ op: "sweep" });
    const heard = () => it.world.sent("hook").filter(({ args }) => args.data.id === it.unheard);
    await eventually(() => heard().map(({ headers }) => headers["webhook-id"])).toEqual([id]);
  });

  test("every task comes into search and usage, also those that only the cron wakes", async () => {
    const { api } = it.world;
    await reins.skip(600_000);
    await reins.control({ op: "sweep" });
    const ids = (await reins.d1("SELECT id FROM tasks WHERE tenant = ? AND parent_id IS NULL", it.world.tenant)).map(
      ({ id }) => id,
    );
    const total = (rows) => rows.reduce((sum, { output_tokens }) => sum + output_tokens, 0);
    const own = total(await Promise.all(ids.map(async (id) => (await api.get(`/v1/tasks/${id}`)).usage)));
    expect(own).toBeGreaterThan(0);
    await eventually(async () => total((await api.get("/v1/usage?group_by=purpose")).data)).toBe(own);
    expect((await api.get("/v1/tasks?q=订单")).data.map(({ id }) => id)).toContain(it.finished);
  });
});
