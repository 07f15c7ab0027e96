import { hash } from "node:crypto";
import { expect, test } from "vitest";
import { client, eventually, useReins } from "../support/reins.ts";

const log = [];
const reins = useReins({
  vars: { DEPLOY_CHECK: hash("sha256", "token") },
  tracesDb: true,
  onLog: (line) => log.push(line),
});
const loggedUnder = (id) => eventually(() => log.filter((line) => line.includes(id)).join());

test.each([
  ["D1 DB is overloaded. Requests queued for too long.", /D1 is overloaded/, "10"],
  ["Exceeded maximum DB size.", /database is full.*TASK_RETENTION_DAYS/, "60"],
  ["Your account has exceeded D1's free tier daily row write limit.", /Free plan's daily limit/, "60"],
  ["Network connection lost.", /connection was lost/, "2"],
])("D1's '%s' is named, with its own Retry-After", async (error, message, seconds) => {
  const world = await reins.world();
  await reins.set({ hurry: false, d1: { match: "INTO (secrets|tasks)", error } });
  for (const reply of [
    await world.api.send("PUT", "/v1/secrets/A", { value: "a" }),
    await world.api.send("POST", "/v1/tasks", { agent: "agent", input: "Go" }),
    await world.api.send("POST", "/openai/v1/chat/completions", {
      model: "agent",
      messages: [{ role: "user", content: "Go" }],
    }),
  ]) {
    expect([reply.status, reply.headers.get("retry-after")]).toEqual([503, seconds]);
    expect(reply.body.error).toMatchObject({ code: "storage_unavailable", message: expect.stringMatching(message) });
    await loggedUnder(reply.body.error.id).toContain(error);
  }
});

test("a bug's 500 carries the id of its line in the log, for a customer too", async () => {
  const world = await reins.world();
  const { token } = await world.api.post("/v1/users/ada/token", { agents: ["agent"] });
  const customer = client(reins.url, token);
  const { id } = await customer.post("/v1/tasks?wait=60", { agent: "agent", input: "Go" });
  await eventually(() => world.api.get("/v1/tasks")).toMatchObject({ data: [{ status: "completed" }] });
  // SQLite reads this as JSON, and JavaScript does not.
  await reins.d1("UPDATE tasks SET summary = '{chat_id: 1}' WHERE id = ?", id);
  const replies = [await world.api.send("GET", "/v1/tasks"), await customer.send("GET", "/v1/tasks")];
  for (const { status, body } of replies) {
    expect([status, body.error.id]).toEqual([500, expect.stringMatching(/^err_\w{16}$/)]);
    await loggedUnder(body.error.id).toMatch(/internal_error: SyntaxError.*\n +at /);
  }
  expect(replies.map(({ body }) => body.error.message.includes(body.error.id))).toEqual([true, false]);
});

test("/health/storage fails unless a task can be stored, and answers only a key or the deploy", async () => {
  const check = async (key) => (await client(reins.url, key).send("GET", "/health/storage")).status;
  const keys = ["token", reins.admin.key, undefined, "other", hash("sha256", "token")];
  expect(await Promise.all(keys.map(check))).toEqual([200, 200, 401, 401, 401]);
  expect(JSON.stringify(await reins.d1("SELECT tenant FROM tasks"))).not.toContain("health");
  for (const d1 of [{ match: "INTO tasks" }, { match: ".", binding: "TRACES_DB" }]) {
    await reins.set({ d1: { ...d1, error: "Exceeded maximum DB size." } });
    expect(await check("token")).toBe(503);
  }
});
