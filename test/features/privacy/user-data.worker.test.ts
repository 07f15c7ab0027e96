import { describe, expect, test } from "vitest";
import { checkIndexAfterEach, fact, memoryWorld, texts } from "../../support/memory.ts";
import { eventually, useReins } from "../../support/reins.ts";

const reins = useReins();
checkIndexAfterEach(reins);

describe("a user's data", () => {
  async function populated(first) {
    const world = await memoryWorld(reins, { embedding: { model: "stand-in" } });
    world.answers.extract = ({ turns: [{ text }] }) => ({ memories: [fact(`Said ${text}`, text)] });
    const tasks = {};
    for (const user of [first, "bob"]) {
      tasks[user] = await world.run({ user, input: `${user}word` });
      await eventually(() => world.changes(`user=${user}`)).toHaveLength(1);
      const [old] = await world.add([`${user}word old`], { user });
      await world.api.send("PATCH", `/v1/memories/${old.id}`, { text: `${user}word new` });
      await world.api.put(`/v1/users/${user}/profile`, { text: `${user}word profile` });
    }
    for (const { id } of Object.values(tasks)) {
      await eventually(async () => (await world.object(id, "status")).alarm_in_ms).toBeNull();
    }
    return { world, tasks };
  }

  test("the export holds their memories, history, profile, tasks and traces, page by page, and nobody else's", async () => {
    const { world, tasks } = await populated("yara");
    const whole = await world.api.get("/v1/users/yara/export");
    expect(texts(whole.memories)).toEqual([
      "yaraword profile",
      "yaraword new",
      "yaraword old",
      "Said yaraword",
      "Done",
      "yaraword",
    ]);
    expect(whole).toMatchObject({
      profile: { version: 1 },
      spend: [{ subject: "agents/agent" }],
      tasks: [{ id: tasks.yara.id }],
      next_cursor: null,
    });
    expect(whole.tasks[0].events).toEqual(await world.events(tasks.yara.id));
    expect(whole.tasks[0].spans).toEqual(await world.spans(tasks.yara.id));
    expect(JSON.stringify(whole)).not.toMatch(/bobword|"bob"/);

    const pages = [await world.api.get("/v1/users/yara/export?limit=2")];
    while (pages.at(-1).next_cursor)
      pages.push(await world.api.get(`/v1/users/yara/export?limit=2&cursor=${pages.at(-1).next_cursor}`));
    for (const list of ["memories", "changes", "tasks", "spend"])
      expect(pages.flatMap((page) => page[list])).toEqual(whole[list]);
  });

  test("erasure leaves nothing of them in any table, and all of another user", async () => {
    const { world, tasks } = await populated("zelda");
    const bob = await world.api.get("/v1/users/bob/export");
    expect(await world.api.send("DELETE", "/v1/users/zelda")).toMatchObject({
      status: 202,
      body: { status: "erased" },
    });
    expect((await world.api.send("GET", `/v1/tasks/${tasks.zelda.id}`)).status).toBe(404);
    expect(await reins.d1("SELECT * FROM all_spans WHERE task_id = ?", tasks.zelda.id)).toEqual([]);
    const tables = await reins.d1(
      "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '_cf*' AND name NOT IN ('memory_words', 'task_words')",
    );
    for (const { name } of tables)
      expect(JSON.stringify(await reins.d1(`SELECT * FROM ${name}`)), name).not.toContain("zelda");
    const pagesWith = (word) => reins.d1("SELECT id FROM memory_words_data WHERE instr(block, CAST(? AS BLOB))", word);
    expect([(await pagesWith("eldaword")).length, (await pagesWith("obword")).length > 0]).toEqual([0, true]);
    expect(await world.api.get("/v1/users/bob/export")).toEqual(bob);
    expect(await world.search("bobword", { user: "bob" })).not.toEqual([]);
  });

  test("a large erasure hides everything at once, takes no writes meanwhile, and the cron ends it", async () => {
    const world = await memoryWorld(reins);
    for (let call = 0; call < 5; call++) await world.add(Array(450).fill("secret"));
    expect((await world.api.delete("/v1/users/ann")).status).toBe("erasing");
    expect([await world.search("secret"), await world.list(), await world.changes()]).toEqual([[], [], []]);
    expect((await world.api.send("POST", "/v1/memories", { user: "ann", items: [{ text: "x" }] })).status).toBe(409);
    await world.cron();
    await world.add(["a new secret"]);
    await world.cron();
    expect(texts(await world.list("user=ann&status=all"))).toEqual(["a new secret"]);
  });

  test("an erasure that D1 interrupts is finished by the cron", async () => {
    const world = await memoryWorld(reins);
    const task = await world.run({ user: "ann" });
    await reins.set({ d1: { match: "DELETE FROM memories" } });
    expect((await world.api.send("DELETE", "/v1/users/ann")).status).toBe(503);
    await reins.set({ d1: null });
    await world.cron();
    expect((await world.api.send("GET", `/v1/tasks/${task.id}`)).status).toBe(404);
  });

  test("a flush that is under way during an erasure writes nothing, and a later run is remembered", async () => {
    const world = await memoryWorld(reins);
    world.answers.extract = async () => {
      await world.api.delete("/v1/users/ann");
      return { memories: [] };
    };
    expect((await world.flush(["Before"], { at: Date.now() - 1000 })).ok).toBe(true);
    delete world.answers.extract;
    await reins.skip(1000);
    await world.flush(["After"]);
    expect(texts(await world.list())).toEqual(["After"]);
  });

  test("erasing a task takes its turns, keeps its facts, and stops a late flush", async () => {
    const world = await memoryWorld(reins, {
      answers: { extract: () => ({ memories: [fact("Has a cat", "my cat")] }) },
    });
    const { id } = await world.run({ user: "ann", input: "Feed my cat" });
    await eventually(() => world.list()).toHaveLength(3);
    await world.api.delete(`/v1/tasks/${id}`);
    await world.flush(["Walk my dog"], { task_id: id, run: 2 });
    expect(texts(await world.list("user=ann&status=all"))).toEqual(["Has a cat"]);
  });
});
