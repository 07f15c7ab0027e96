import { describe, expect, test } from "vitest";
import { gate } from "../../support/gate.ts";
import { call, steps, useReins } from "../../support/reins.ts";
import { expectError, pages } from "../../support/replies.ts";

const reins = useReins();
const YAML = { "content-type": "application/yaml" };
const yaml = "# 客服\ninstructions: |\n  你好 😀\n  Be brief.\nlimits:\n  max_steps: 8\n";
const same = { instructions: "你好 😀\nBe brief.\n", limits: { max_steps: 8 } };
const utf16 = (text) => Buffer.from(text, "utf16le");
const describedAs = (request) => request.tools.find(({ name }) => name === "lookup").description;

describe("reading a definition", () => {
  test.each([
    ["YAML", yaml, "application/yaml"],
    ["YAML with a BOM and CRLF", `\ufeff${yaml.replaceAll("\n", "\r\n")}`, "text/yaml; charset=utf-8"],
    ["YAML in UTF-16LE", utf16(`\ufeff${yaml}`), "application/x-yaml"],
    ["YAML in UTF-16BE, whatever the header says", utf16(`\ufeff${yaml}`).swap16(), "text/yaml; charset=utf-8"],
    ["YAML in UTF-16LE without a BOM", utf16(yaml), "application/yaml"],
    ["JSON with a BOM and CRLF", `\ufeff${JSON.stringify(same, null, 2).replaceAll("\n", "\r\n")}`, "application/json"],
    ["JSON in UTF-16BE without a BOM", utf16(JSON.stringify(same)).swap16(), "application/json"],
    ["JSON under curl's default type", JSON.stringify(same), "application/x-www-form-urlencoded"],
    ["JSON with other key order and its defaults", JSON.stringify({ tools: [], limits: same.limits, ...same }), ""],
  ])("%s is the same version as plain JSON", async (_name, body, type) => {
    await reins.admin.put("/v1/agents/same", same);
    expect(await reins.admin.put("/v1/agents/same", body, { "content-type": type })).toMatchObject({
      version: 1,
      ...same,
    });
  });

  test("GBK is read when the header names it, and refused rather than garbled when it does not", async () => {
    const body = Buffer.concat([Buffer.from("instructions: "), Buffer.from("c4e3bac3", "hex")]);
    expectError(await reins.admin.send("PUT", "/v1/agents/gbk", body, YAML), 400, "invalid_encoding", /charset/);
    const saved = await reins.admin.put("/v1/agents/gbk", body, { "content-type": "text/yaml; charset=GBK" });
    expect(saved.instructions).toBe("你好");
  });

  test.each([
    ["YAML sent as JSON", yaml, {}, "invalid_json", /Content-Type: application\/yaml/],
    ["a colon in a plain value", "instructions: Say: hello", YAML, "invalid_yaml", /line 1.*quotes/],
    ["a key given twice", "instructions: a\ninstructions: b", YAML, "invalid_yaml", /line 2.*unique/],
    ["a tab", "limits:\n\tmax_steps: 1", YAML, "invalid_yaml", /line 2.*Tabs/],
    ["an empty file", "", YAML, "invalid_request", /body is empty/],
    ["a Markdown fence", "```yaml\ninstructions: a\n```", YAML, "invalid_request", /Markdown fence/],
    ["a full-width colon", "instructions：你好", YAML, "invalid_yaml", /Line 1 has a full-width colon/],
    ["a no-break space", "role: a\ninstructions:\u00a0b", YAML, "invalid_yaml", /Line 2 .*special space/],
    ["a misspelt field", "instruction: a", YAML, "invalid_request", /^instruction: Unknown.*'instructions'/],
    ["another name", "name: other\ninstructions: a", YAML, "invalid_request", /name is not the URL's/],
    ["a bad schema", { instructions: "a", output_schema: { type: "text" } }, {}, "invalid_request", /output_schema/],
  ])("%s is refused with the cause", async (_name, body, headers, code, message) => {
    expectError(await reins.admin.send("PUT", "/v1/agents/bad", body, headers), 400, code, message);
    expectError(await reins.admin.send("GET", "/v1/agents/bad"), 404, "not_found");
  });

  test("a field that takes either of two types says which", async () => {
    const reply = await reins.admin.send("PUT", "/v1/tools/bad", { description: "d", client: true, approval: 1 });
    expectError(reply, 400, "invalid_request", /^approval: expected boolean or string \(got 1\)/);
  });

  test("a long integer in a body is refused rather than rounded, and a schema's bound is not", async () => {
    const tool = (rest) => `{"description": "d", "http": {"url": "https://shop.example.com/"${rest}}`;
    for (const [headers, code, message] of [
      [{}, "invalid_request", /^http.body.shop: .*quotes/],
      [YAML, "invalid_yaml", /line 1.*too long.*quotes/],
    ]) {
      const put = (body) => reins.admin.send("PUT", "/v1/tools/long", body, headers);
      const rounded = await put(tool(', "body": {"shop": 1234567890123456789}}'));
      expectError(rounded, 400, code, message);
      const bounded = await put(tool('}, "parameters": {"properties": {"id": {"maximum": 9223372036854775807}}}'));
      expect(bounded.status).toBe(200);
    }
  });
});

describe("versions", () => {
  test("a change makes a version, old ones stay as they were, and a GET can be PUT back", async () => {
    const { api, keyId } = await reins.world();
    const first = await api.get("/v1/agents/agent");
    expect(first).toMatchObject({ version: 1, created_by: keyId, limits: { max_steps: 15, timeout_s: 600 } });
    expect((await api.put("/v1/agents/agent", first)).version).toBe(1);
    expect((await api.put("/v1/agents/agent", { ...first, instructions: "Two" })).version).toBe(2);
    expect(await api.get("/v1/agents/agent@1")).toEqual(first);
    expectError(await api.send("GET", "/v1/agents/agent@3"), 404, "not_found", /agent@3/);
  });

  test("a new order of a schema's properties is a change, since models write in that order", async () => {
    const { api } = await reins.world();
    const put = async (output_schema) => (await api.put("/v1/agents/a", { instructions: "a", output_schema })).version;
    expect(await put({ type: "object", properties: { verdict: {}, reasons: {} } })).toBe(1);
    expect(await put({ properties: { verdict: {}, reasons: {} }, type: "object" })).toBe(1);
    expect(await put({ type: "object", properties: { reasons: {}, verdict: {} } })).toBe(2);
  });

  test("racing PUTs each get their own version, and racing copies share one", async () => {
    const { api } = await reins.world();
    const race = (text) =>
      Promise.all(Array.from({ length: 8 }, (_each, index) => api.put("/v1/agents/a", { instructions: text(index) })));
    const saved = await race((index) => `Text ${index}`);
    expect(saved.map(({ version }) => version).sort()).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
    for (const [index, { version }] of saved.entries())
      expect((await api.get(`/v1/agents/a@${version}`)).instructions).toBe(`Text ${index}`);
    expect((await race(() => "Same")).map(({ version }) => version)).toEqual(Array(8).fill(9));
  });

  test("a rollback saves the old body as a new version, once, and is checked like a PUT", async () => {
    const { api } = await reins.world({ tools: { lookup: {} } });
    const rollBack = (version) => api.send("POST", "/v1/agents/agent/rollback", { version });
    await api.put("/v1/agents/agent", { instructions: "Two" });
    for (const _repeat of [1, 2]) expect((await rollBack(1)).body).toMatchObject({ version: 3, tools: ["lookup"] });
    expectError(await rollBack(9), 404, "not_found");
    await rollBack(2);
    await api.delete("/v1/tools/lookup");
    expectError(await rollBack(1), 400, "unknown_reference", /'lookup' is archived/);
  });

  test("lists page without gaps or repeats: names in order, versions newest first", async () => {
    const { api } = await reins.world();
    for (const name of ["d", "b", "c"]) await api.put(`/v1/agents/${name}`, { instructions: "One" });
    for (const instructions of ["Two", "Three"]) await api.put("/v1/agents/b", { instructions });
    const shown = async (path) =>
      (await pages(api, path)).map((page) => page.map(({ name, version }) => name + version).join(" "));
    expect(await shown("/v1/agents?limit=2")).toEqual(["agent1 b3", "c1 d1"]);
    expect(await shown("/v1/agents/b/versions?limit=2")).toEqual(["b3 b2", "b1"]);
    expectError(await api.send("GET", "/v1/agents/nobody/versions"), 404, "not_found");
  });

  test("a page of large definitions ends early, and the pages still hold them all", async () => {
    const { api } = await reins.world();
    for (let version = 1; version <= 7; version++)
      await api.put("/v1/agents/large", { instructions: String(version).repeat(1_000_000) });
    const all = await pages(api, "/v1/agents/large/versions?limit=100");
    expect(all.length).toBeGreaterThan(1);
    expect(all.flat().map(({ version }) => version)).toEqual([7, 6, 5, 4, 3, 2, 1]);
  });

  test("an archived agent starts no run and leaves the list, and a PUT brings it back", async () => {
    const world = await reins.world();
    const { api } = world;
    const { id } = await world.run();
    await api.delete("/v1/agents/agent");
    const start = await api.send("POST", "/v1/tasks", { agent: "agent", input: "Go" });
    expectError(start, 400, "unknown_agent", /archived. PUT it again/);
    expectError(await api.send("POST", `/v1/tasks/${id}/messages`, { input: "More" }), 400, "unknown_agent");
    expect((await api.get("/v1/agents")).data).toEqual([]);
    expect((await api.get("/v1/agents?archived=true")).data).toMatchObject([{ name: "agent", archived: true }]);
    expect(await api.put("/v1/agents/agent", world.agent)).toMatchObject({ version: 1, archived: false });
    expect(await world.say(id, "More")).toMatchObject({ status: "completed", run: 2 });
    expectError(await api.send("DELETE", "/v1/agents/nobody"), 404, "not_found");
  });
});

describe("references", () => {
  test.each([
    [{ tools: ["lookup", "lokup"] }, "tools.1", /no tool 'lokup'. Did you mean 'lookup'/],
    [{ tools: ["lookup@2"] }, "tools.0", /no version 2/],
    [{ tools: ["lookup@live"] }, "tools.0", /no label 'live'/],
    [{ skills: ["refunds"] }, "skills.0", /no skill 'refunds'/],
    [{ model: "gpt-5" }, "model", /no model 'gpt-5'.*PUT \/v1\/models\/gpt-5/],
  ])("%j is refused when saved", async (fields, path, message) => {
    const { api } = await reins.world({ tools: { lookup: {} } });
    const reply = await api.send("PUT", "/v1/agents/agent", { instructions: "Two", ...fields });
    expectError(reply, 400, "unknown_reference", message);
    expect(reply.body.error.details).toMatchObject([{ path }]);
    expect((await api.get("/v1/agents/agent")).version).toBe(1);
  });

  test("a missing secret, a key in the clear and a circle of fallbacks are refused", async () => {
    const { api } = await reins.world();
    const put = (name, fields) => api.send("PUT", `/v1/models/${name}`, { model: "m", ...fields });
    expectError(await put("a", { api_key: "${secrets.KEY}" }), 400, "unknown_reference", /no secret KEY/);
    const clear = await put("a", { api_key: "sk-in-the-clear" });
    expectError(clear, 400, "invalid_request", /PUT \/v1\/secrets/);
    expect(clear.text).not.toContain("sk-in-the-clear");
    await put("a");
    await put("b", { fallback: "a" });
    expectError(await put("a", { fallback: "b" }), 400, "invalid_request", /circle: a → b → a/);
    expectError(await put("a", { fallback: "a" }), 400, "invalid_request", /circle: a → a/);
  });

  test("a run keeps what it pinned, through a change, an archiving and a reset, and the next run takes the new", async () => {
    const thinking = gate();
    const world = await reins.world({
      script: steps(thinking.hold(call("lookup")), "One", "Two"),
      tools: { lookup: { description: "Old" } },
    });
    const { id } = await world.start();
    await thinking.reached;
    await world.tool("lookup", { description: "New", http: { url: world.url("moved") } });
    await world.api.put("/v1/agents/agent", { ...world.agent, instructions: "Changed" });
    await world.api.delete("/v1/tools/lookup");
    await world.object(id, "crash");
    thinking.open();
    expect(await world.rest(id)).toMatchObject({ output: "One", version: 1 });
    expect(world.calls.map(({ name }) => name)).toEqual(["lookup"]);
    expect(world.requests.filter((request) => describedAs(request) !== "Old")).toEqual([]);

    await world.tool("lookup", { description: "New" });
    expect(await world.say(id, "More")).toMatchObject({ output: "Two", version: 2 });
    expect(describedAs(world.requests.at(-1))).toBe("New");
  });
});

describe("labels", () => {
  const LIVE = "/v1/agents/agent/labels/live";
  async function labelled() {
    const world = await reins.world({
      script: (request) => `${describedAs(request)} ${request.model.split(".")[1]}`,
      tools: { lookup: { description: "Old" } },
    });
    const label = await world.api.put(LIVE, { version: 1 });
    await world.tool("lookup", { description: "New" });
    await world.api.put("/v1/models/default", { model: `${world.tenant}.next` });
    return { ...world, label, answer: async (agent) => (await world.run({ agent })).output };
  }

  test("a label freezes the agent with its tools and models, which a version alone does not", async () => {
    const { api, label, answer } = await labelled();
    expect(label.frozen).toEqual(["models/default@1", "models/fast@1", "tools/lookup@1"]);
    expect([await answer("agent@live"), await answer("agent@1")]).toEqual(["Old main", "New next"]);
    expect(await api.get("/v1/agents/agent@live")).toMatchObject({ version: 1, labels: { live: 1 } });
    await api.delete("/v1/tools/lookup");
    expect(await answer("agent@live")).toBe("Old main");
    expectError(await api.send("PUT", LIVE, { version: 1 }), 400, "unknown_reference", /archived/);
  });

  test("a rollback restores the whole set before, and a repeated PUT adds no set to go back through", async () => {
    const { api, label, answer } = await labelled();
    for (const _repeat of [1, 2]) await api.put(LIVE, { version: 1 });
    expect(await answer("agent@live")).toBe("New next");
    expect(await api.post(`${LIVE}/rollback`)).toEqual(label);
    expect(await answer("agent@live")).toBe("Old main");
    expectError(await api.send("POST", `${LIVE}/rollback`), 409, "conflict", /no earlier set/);
    await api.put(LIVE, { version: 1 });
    expect(await answer("agent@live")).toBe("New next");
  });

  test("a rollback refuses a version rather than ignore it, and an unknown label or version is a 404", async () => {
    const { api, answer } = await labelled();
    await api.put(LIVE, { version: 1 });
    expectError(await api.send("POST", `${LIVE}/rollback`, { version: 1 }), 400, "invalid_request", /version/);
    expect(await answer("agent@live")).toBe("New next");
    expectError(await api.send("POST", "/v1/agents/agent/labels/beta/rollback"), 404, "not_found", /'beta'/);
    expectError(await api.send("PUT", LIVE, { version: 2 }), 404, "not_found");
    expectError(await api.send("PUT", "/v1/agents/agent/labels/3", { version: 1 }), 400, "invalid_request", /label/);
  });

  test("an agent's label is not moved by a later move of its tool's label", async () => {
    const world = await labelled();
    await world.api.put("/v1/tools/lookup/labels/stable", { version: 1 });
    await world.api.put("/v1/agents/agent", { ...world.agent, tools: ["lookup@stable"] });
    await world.api.put(LIVE, { version: 2 });
    await world.api.put("/v1/tools/lookup/labels/stable", { version: 2 });
    expect([await world.answer("agent@live"), await world.answer("agent")]).toEqual(["Old next", "New next"]);
  });
});
