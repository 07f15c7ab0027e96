import { expect, test } from "vitest";
import { call, eventually, useReins } from "../../support/reins.ts";

const DAY_MS = 86_400_000;
const reins = useReins({ vars: { TASK_RETENTION_DAYS: "60" } });

test("retention takes old spans, then old tasks, and never one that waits or was used since", async () => {
  const world = await reins.world({ tools: { pay: { approval: true, approval_expires_s: 90 * 86_400 } } });
  const [old, used] = [await world.run(), await world.run()];
  world.script = () => call("pay");
  const waiting = await world.run();
  world.script = () => "Done";
  const spans = async ({ id }) => (await reins.d1("SELECT 1 FROM all_spans WHERE task_id = ?", id)).length;
  const after = async (days) => {
    await reins.skip(days * DAY_MS);
    await reins.control({ op: "sweep" });
  };
  await eventually(() => Promise.all([old, used, waiting].map(spans))).toEqual([2, 2, 1]);
  await after(29);
  await world.say(used.id, "Again");
  await eventually(() => spans(used)).toBe(4);
  await after(2);
  expect([await spans(old), await spans(used), (await world.spans(old.id)).length]).toEqual([0, 2, 2]);
  await after(30);
  const statuses = [old, used, waiting].map(async ({ id }) => (await world.api.send("GET", `/v1/tasks/${id}`)).status);
  expect(await Promise.all(statuses)).toEqual([404, 200, 200]);
});

test("retention gets past more old tasks that are in use than it looks at in a round", async () => {
  const world = await reins.world();
  await reins.d1(
    `WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 600)
    INSERT INTO tasks SELECT 'kept' || i, 'other', 1, 'waiting', 'agents/a', NULL, NULL, 1, 0, NULL, 0, '{}' FROM n`,
  );
  const { id } = await world.run();
  await eventually(async () => (await world.api.get("/v1/tasks?status=completed")).data).toHaveLength(1);
  await reins.skip(61 * DAY_MS);
  const statusAfterTick = async () => {
    await reins.control({ op: "sweep" });
    return (await world.api.send("GET", `/v1/tasks/${id}`)).status;
  };
  expect(await statusAfterTick()).toBe(404);
  expect(await reins.d1("SELECT * FROM bookmarks")).toEqual([]);
});
