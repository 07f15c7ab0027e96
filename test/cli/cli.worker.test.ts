// The CLI as a child process, against the Worker.
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, describe, expect, test } from "vitest";
import { parseChecklist } from "../../cli/common/checklist.ts";
import { checkDestinations } from "../../cli/common/task-files.ts";
import { readFolder } from "../../cli/definitions/folder.ts";
import { describeRemark } from "../../cli/definitions/source.ts";
import { KINDS } from "../../src/definitions/kinds.ts";
import { sendJson, serve } from "../../testing/stand-in/loopback.ts";
import { gate } from "../support/gate.ts";
import { needGrant } from "../support/grants.ts";
import { call, eventually, results, steps, useReins } from "../support/reins.ts";
import { teamOn } from "../support/team.ts";

const reins = useReins();
const scratch = mkdtempSync(join(tmpdir(), "reins-cli-"));
afterAll(() => rmSync(scratch, { recursive: true }));

function folderOf(files = {}) {
  const folder = mkdtempSync(join(scratch, "f"));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return folder;
}

function cli(world, args, { cwd = scratch, input = "", key = world.api.key } = {}) {
  const { promise, resolve: done } = Promise.withResolvers();
  const env = { REINS_URL: reins.url, REINS_KEY: key, NODE_COMPILE_CACHE: join(scratch, "cache") };
  const child = execFile(process.execPath, [resolve("cli/main.ts"), ...args], { cwd, env }, (error, out, err) =>
    done({ code: error?.code ?? 0, out, err }),
  );
  if (input !== null) child.stdin.end(input);
  return Object.assign(promise, { child });
}

const AGENT = "instructions: |\n  用中文回答。\n  Be brief.\n";
const TOOL = "description: Pays\nhttp:\n  url: https://shop.example.com/pay\n";
const SKILL = "---\nname: fees\ndescription: 手续费\nallowed-tools: pay\n---\n\nRead references/表.md.\n";
// In each kind, the name that sorts first depends on the one that sorts last.
const EVERYTHING = {
  "agents/a-lead.yaml": `${AGENT}agents: [z-helper]\nmodel: a-main\nskills: [fees]\n`,
  "agents/team/z-helper.yml": `${AGENT}tools: [pay, crm.*, calculate]\n`,
  "alerts/failing.yaml": "agent: a-lead\nwhen: completion_rate < 0.9\n",
  "models/a-main.yaml": "model: big\nfallback: z-spare\n",
  "models/z-spare.json": '{"model": "small"}',
  "connections/shop.yaml":
    "type: authorization_code\nhosts: [shop.example.com, crm.example.com]\nclient_id: reins\nauthorization_url: https://shop.example.com/a\ntoken_url: https://shop.example.com/t\n",
  "tools/orders.yaml": `${TOOL}connection: shop\n`,
  "tools/pay.yaml": TOOL,
  "tools/crm.yaml": "mcp: {url: https://crm.example.com/mcp}\nconnection: shop\n",
  "skills/fees/SKILL.md": SKILL,
  "skills/fees/references/表.md": "百分之二\n",
  "skills/odd.yaml": 'description: Odd\nbody: "  indented\\r\\n"\n',
  "triggers/daily.yaml": 'workflow: a-outer\ncron: "0 9 * * 1"\ninput: Go\n',
  "webhooks/done.yaml": "url: https://hooks.example.com/done\n",
  "datasets/basic.yaml": "cases:\n  - {input: 你好, expected: 好}\n",
  "datasets/sheet.csv": "input,expected\n退款,好\n",
  "workflows/a-outer.yaml": "steps:\n  - {id: one, workflow: z-inner, input: Go}\noutput: done\n",
  "workflows/z-inner.yaml": "steps:\n  - {id: one, agent: a-lead, input: Go}\noutput: done\n",
};

describe("apply and export", () => {
  test("every kind is saved in dependency order, and an export applies elsewhere to the same definitions", async () => {
    const [world, other] = [await reins.world(), await reins.world()];
    const cwd = folderOf(EVERYTHING);
    expect(await cli(world, ["apply"], { cwd })).toMatchObject({
      code: 0,
      out: expect.stringContaining("0 unchanged"),
    });
    expect((await world.api.get("/v1/skills/fees")).files).toEqual({ "references/表.md": "百分之二\n" });

    const exported = folderOf({ "agents/agent.yaml": "mine" });
    expect(await cli(world, ["export", exported])).toMatchObject({ code: 1, err: expect.stringContaining("--force") });
    await cli(world, ["export", exported, "--force"]);
    expect(readFileSync(join(exported, "skills/fees/SKILL.md"), "utf8")).toBe(SKILL);
    expect(await cli(other, ["apply", exported])).toMatchObject({ code: 0 });
    expect((await other.api.get("/v1/datasets/sheet")).cases).toMatchObject([{ input: "退款", expected: "好" }]);
    expect((await other.api.get("/v1/skills/odd")).body).toBe((await world.api.get("/v1/skills/odd")).body);
    for (const kind of KINDS) {
      const bodies = async ({ api }) =>
        (await api.get(`/v1/${kind}`)).data.map(({ version, created_at, created_by, ...body }) => body);
      expect(await bodies(world), kind).not.toEqual([]);
      expect(await bodies(other)).toEqual(await bodies(world));
    }

    writeFileSync(join(cwd, "tools/pay.yaml"), `${TOOL}timeout_s: 5\n`);
    const { out } = await cli(world, ["apply", "--dry-run"], { cwd });
    expect(out).toMatch(/update +tools\/pay\n.*-timeout_s: 30\n +\+timeout_s: 5\n.*\n1 would be saved/s);
    expect((await world.api.get("/v1/tools/pay")).version).toBe(1);
  });

  test("a missing secret or agent saves nothing, and the server's own refusal names its line", async () => {
    const world = await reins.world();
    const missing = folderOf({
      "models/fine.yaml": "model: m\n",
      "tools/pay.yaml": `${TOOL}  headers:\n    Authorization: Bearer \${secrets.PAY}\n`,
      "agents/a.yaml": `${AGENT}agents:\n  - agent\n  - nobody\n`,
    });
    const first = await cli(world, ["apply"], { cwd: missing });
    expect(first).toMatchObject({ code: 1, out: "Nothing was saved.\n" });
    expect(first.err).toMatch(
      /^agents\/a\.yaml:6: agents\.1: .*nobody.*\ntools\/pay\.yaml:\d: .*reins secrets set PAY/,
    );
    const cwd = folderOf({ "agents/a.yaml": `${AGENT}tools:\n  - calculate\n  - calculat\n` });
    const { errors } = JSON.parse((await cli(world, ["apply", "--json"], { cwd })).out);
    expect(errors).toMatchObject([{ file: "agents/a.yaml", line: 6, message: expect.stringContaining("'calculate'") }]);
  });

  test("a change that breaks an unchanged agent fails the dry run as it does the apply, which saves nothing", async () => {
    const world = await reins.world();
    const api = (id) =>
      `openapi:\n  base_url: https://shop.example.com\n  document: {openapi: "3.1.0", paths: {/o: {get: {operationId: ${id}}}}}\n`;
    const cwd = folderOf({ "tools/shop.yaml": api("getOrder"), "agents/a.yaml": `${AGENT}tools: [shop.getOrder]\n` });
    expect((await cli(world, ["apply"], { cwd })).code).toBe(0);
    writeFileSync(join(cwd, "tools/shop.yaml"), api("getOrdr"));
    const tried = await cli(world, ["apply", "--dry-run"], { cwd });
    expect(tried).toMatchObject({ code: 1, err: expect.stringMatching(/^agents\/a\.yaml:4: tools\.0: .*getOrdr/) });
    expect(await cli(world, ["apply"], { cwd })).toEqual(tried);
    expect((await world.api.get("/v1/tools/shop")).version).toBe(1);
  });

  test("a circle is named", async () => {
    const cwd = folderOf({ "agents/a.yaml": `${AGENT}agents: [b]`, "agents/b.yaml": `${AGENT}agents: [a]` });
    expect((await cli({ api: {} }, ["apply"], { cwd })).err).toMatch(/b\.yaml:4: .*a → b → a/);
  });

  test.each([
    ["a BOM and CRLF", (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`],
    ["UTF-16 from Windows", (text) => Buffer.from(`\uFEFF${text.replaceAll("\n", "\r\n")}`, "utf16le")],
    ["big-endian UTF-16", (text) => Buffer.from(`\uFEFF${text}`, "utf16le").swap16()],
  ])("files with %s mean the same", async (_what, save) => {
    const read = async (files) => (await readFolder(folderOf(files))).definitions.map(({ body }) => body);
    const saved = Object.fromEntries(Object.entries(EVERYTHING).map(([path, text]) => [path, save(text)]));
    expect(await read(saved)).toEqual(await read(EVERYTHING));
  });

  test.each([
    ["agents/a.yaml", Buffer.from("role: x\ninstructions: \xd6\xd0\xce\xc4\n", "latin1"), /a\.yaml:2: .*GBK/],
    ["agents/a.yaml", `${AGENT}limits:\n  timeout_s: 5\n  max_step: 3\n`, /a\.yaml:6: limits\.max_step: .*'max_steps'/],
    ["agents/a.yaml", "role: x\ninstructions：你好\n", /a\.yaml:2: .*full-width colon/],
    ["agents/a.yaml", `${AGENT}name: b\n`, /a\.yaml:4: name: /],
    ["agents/a.json", '{\n"instructions": "x",\n"tools": 3\n}', /a\.json:3: tools: /],
    [
      "agents/a.json",
      `{\n"role": "x",\n"instructions": 'x',\n"tools": []\n}\n`,
      /a\.json:3: The file is not valid JSON/,
    ],
    ["agents/a.json", AGENT, /a\.json:1: .*end the file's name in \.yaml/],
    ["agents/客服.yaml", AGENT, /客服\.yaml:1: The name/],
    ["datasets/d.jsonl", '{"input": "a"}\n\n{"inptu": "b"}\n', /d\.jsonl:3: cases\.1\.inptu: /],
    ["datasets/d.csv", "input,wanted\na,b\n", /d\.csv:1: The column 'wanted'/],
    ["agents/a.yaml", "", /a\.yaml:1: The file is empty/],
    ["agents/a.yaml.txt", AGENT, /txt:1: Not read/],
    ["agent/a.yaml", AGENT, /Did you mean agents\//],
    ["tools/t.yaml", `${TOOL}checks:\n  - message: No\n    rule: args.n >\n`, /t\.yaml:6: checks\.0\.rule: /],
    ["skills/fees/SKILL.md", SKILL.replace("allowed-tools: pay", "tier: sometimes"), /SKILL\.md:4: tier: /],
  ])("a fault in %s is named with its line (%#)", async (path, content, expected) => {
    const { errors, warnings } = await readFolder(folderOf({ [path]: content }));
    expect([...errors, ...warnings].map(describeRemark).join("\n")).toMatch(expected);
  });

  test("a skill that is too large and describes itself at length is saved, with warnings", async () => {
    const world = await reins.world();
    const cwd = folderOf({
      "skills/fees/SKILL.md": SKILL.replace("手续费", `${"a".repeat(1023)}the end`),
      "skills/fees/guide.md": "g".repeat(500_000),
      "skills/fees/schemas/large.xsd": '"'.repeat(200_000),
      "skills/fees/schemas/small.xsd": "s".repeat(300_000),
      "skills/fees/huge.txt": "h".repeat(1_100_000),
    });
    const { code, err } = await cli(world, ["apply"], { cwd });
    expect(err).toMatch(/left out: 'the end'.*huge.txt:1: warning: Left out.*large.xsd:1: warning: Left out/s);
    expect(code).toBe(0);
    expect(Object.keys((await world.api.get("/v1/skills/fees")).files)).toEqual(["guide.md", "schemas/small.xsd"]);
  });

  test("a skill takes neither a binary file nor a link to a file outside it", async () => {
    const folder = folderOf({
      "skills/fees/SKILL.md": SKILL,
      "skills/fees/logo.png": Buffer.from([137, 80, 0]),
      private: "secret",
    });
    symlinkSync(join(folder, "private"), join(folder, "skills/fees/notes.md"));
    const { definitions, errors, warnings } = await readFolder(folder);
    expect(definitions[0].body.files).toEqual({});
    expect([errors, warnings]).toMatchObject([
      [{ file: expect.stringContaining("notes.md") }],
      [{ file: expect.stringContaining("logo") }],
    ]);
  });
});

test("a folder's documents are put under their paths, and one that is refused does not stop the rest", async () => {
  const world = await reins.world();
  const cwd = folderOf({
    "a.pdf": "<html>Sign in</html>",
    "faq/退款.html": "<h1>Refunds</h1><p>In 30 days",
    "gbk.csv": Buffer.from([0xb7, 0xa2, 0xc6, 0xb1]),
    "logo.png": "",
    ".env": "SECRET=1",
  });
  symlinkSync(join(cwd, ".env"), join(cwd, "link.txt"));
  expect(await cli(world, ["documents", "put", "help", ".", "--charset", "gbk"], { cwd })).toEqual({
    code: 1,
    out: "faq/退款.html: 1 chunk\ngbk.csv: 1 chunk\n2 put, 1 refused, 2 skipped.\n",
    err: expect.stringMatching(/link.txt: Skipped.*logo.png: Skipped.*a.pdf: The PDF is damaged/s),
  });
  expect((await cli(world, ["documents", "delete", "help", "faq/退款.html"])).code).toBe(0);
  expect(JSON.parse((await cli(world, ["documents", "list", "help", "--json"])).out)).toMatchObject([
    { name: "gbk.csv" },
  ]);
});

describe("tasks", () => {
  const paying = () =>
    reins.world({ script: steps(call("pay", { amount: 500 }), "付好了\u001b[2J"), tools: { pay: { approval: true } } });

  test("a run that must wait exits with 3, and is approved, followed, listed and traced", async () => {
    const world = await paying();
    const run = await cli(world, ["run", "agent", "-", "--json"], { input: "付款\n" });
    expect(run).toMatchObject({ code: 3, err: expect.stringContaining('-> pay {"amount":500}') });
    const { id } = JSON.parse(run.out);
    expect((await cli(world, ["approve", id])).code).toBe(2);
    expect((await cli(world, ["approve", id, "--yes", "--reject"])).code).toBe(2);
    expect(world.calls).toEqual([]);
    await cli(world, ["approve", id, "--args", '{"amount": 50}']);
    expect(await cli(world, ["tasks", id, "--follow"])).toMatchObject({ code: 0, out: "付好了\\u001b[2J\n" });
    expect(world.calls).toMatchObject([{ args: { amount: 50 } }]);
    await eventually(async () => (await cli(world, ["tasks", "--status", "completed"])).out).toMatch(
      new RegExp(`${id}.*付款`),
    );
    expect((await cli(world, ["trace", id])).out).toMatch(
      /^run agent +\|█{30}\|.*\n {2}model .*\n {2}wait approval .*░.*approve/s,
    );
  });

  test("a chat asks again until it gets a decision, and goes on with the next message", async () => {
    const world = await paying();
    const chat = await cli(world, ["chat", "agent"], { input: "Pay\n\nmaybe\nn\nToo much\nThanks\n" });
    expect(chat).toMatchObject({ code: 0, err: expect.stringContaining("approval: pay") });
    expect(world.calls).toEqual([]);
    expect(JSON.stringify(world.requests.at(-1).messages)).toMatch(/Too much.*Thanks/);
  });

  test("a chat prints a grant's link, refuses a wrong code, and goes on with the right one", async () => {
    const world = await reins.world({ script: steps(call("orders"), (request) => results(request)[0]) });
    const codeFor = await needGrant(reins, world);
    const chat = cli(world, ["chat", "agent", "--user", "li"], { input: null });
    let shown = "";
    chat.child.stderr.on("data", (text) => (shown += text));
    chat.child.stdin.write("My orders\ny\n");
    await eventually(() => shown).toMatch(/authorization: shop.*user li.\nhttp\S+\n/s);
    chat.child.stdin.end(`1234\nhttps://shop.example.com/#reins_grant=${await codeFor(/http\S+/.exec(shown)[0])}\n`);
    expect(await chat).toMatchObject({ code: 0, out: "Two orders\n", err: expect.stringContaining("code is wrong") });
  });

  test("--workflow takes the name, as it does in the other commands", async () => {
    const world = await reins.world();
    const step = { id: "one", agent: "agent", input: "${input.text} ${input.order}" };
    await world.api.put("/v1/workflows/flow", { steps: [step], output: "${steps.one.output}" });
    const run = await cli(world, [
      "run",
      '{"text": "你好", "order": 7351902846150283917}',
      "--json-input",
      "--workflow=flow",
    ]);
    expect(run).toMatchObject({ code: 0, out: "Done\n" });
    expect(JSON.stringify(world.requests[0].messages)).toContain("你好 7351902846150283917");
  });

  test("Ctrl+C cancels the run", async () => {
    const held = gate();
    const world = await reins.world({ script: steps(call("act"), held.hold("Late")), tools: { act: {} } });
    const run = cli(world, ["run", "agent", "Go"]);
    await new Promise((seen) => run.child.stderr.on("data", (text) => text.includes("<-") && seen()));
    run.child.kill("SIGINT");
    expect(await run).toMatchObject({ code: 4, err: expect.stringContaining("cancelled") });
    held.open();
  });

  test("a Ctrl+C that npx passes on as well does not end the command, and a later one does", async () => {
    // A server that never answers the cancel, so that the command is still there for each signal.
    const cancelling = Promise.withResolvers();
    const following = Promise.withResolvers();
    const server = await serve(async (request, response) => {
      if (request.url.includes("/cancel")) return cancelling.resolve();
      if (request.url.includes("/events")) return following.resolve();
      sendJson(response, 202, { id: "task_1", run: 1, status: "running" });
    });
    const run = cli(null, ["run", "agent", "Go", "--url", server.url], { key: "key" });
    await following.promise;
    run.child.stderr.on("data", (text) => text.includes("Cancelling") && run.child.kill("SIGINT"));
    run.child.kill("SIGINT");
    await cancelling.promise;
    expect(await Promise.race([run, sleep(1500, "still there")])).toBe("still there");
    run.child.kill("SIGINT");
    expect((await run).code).toBe(130);
    await server.close();
  });
});

describe("long jobs", () => {
  const GBK = Buffer.from([0xb7, 0xa2, 0xc6, 0xb1]);

  test("a run has its checklist and files at its first step, is signalled, and its files are fetched", async () => {
    const script = steps(
      call("reins_read_file", { path: "发票.csv" }),
      call("wait", { signal: "paid" }),
      call("reins_write_file", { path: "out/report.md", content: "Paid" }),
      call("reins_checklist", { done: [1, 2] }),
      "Done",
    );
    const world = await reins.world({ script, agent: { files: true, tools: ["wait"] } });
    const cwd = folderOf({ "发票.csv": GBK, "todo.md": "\uFEFFMay\r\n\r\n1. Read\r\n\r\n2. Report\r\n" });
    const given = ["--checklist", "todo.md", "--file", "发票.csv", "--charset", "gbk", "--idempotency-key", "k"];
    const run = await cli(world, ["run", "agent", "Go", ...given, "--json"], { cwd });
    expect(run).toMatchObject({ code: 3, err: expect.stringMatching(/left out.*May.*signal paid.*reins signal/s) });
    const { id, checklist } = JSON.parse(run.out);
    expect(checklist.map(({ text }) => text)).toEqual(["Read", "Report"]);
    expect(results(world.requests[1])[0]).toContain("发票");

    await cli(world, ["signal", id, "paid", "--value", '{"cents": 120}']);
    const again = await cli(world, ["run", "agent", "Go", ...given], { cwd });
    expect(again).toMatchObject({ code: 0, err: expect.stringContaining(`2 files. Download with: reins files ${id}`) });
    expect(results(world.requests.at(-1))[1]).toMatch(/"cents": ?120/);

    expect((await cli(world, ["files", id])).out).toMatch(/out\/report.md +4 +1\n发票.csv +4 +1/);
    await cli(world, ["files", id, "--to", "got"], { cwd });
    expect(readFileSync(join(cwd, "got/发票.csv"))).toEqual(GBK);
    writeFileSync(join(cwd, "got/out/report.md"), "Mine");
    const refused = { code: 1, err: expect.stringContaining("--force") };
    expect(await cli(world, ["files", id, "out/report.md", "--to", "got"], { cwd })).toMatchObject(refused);
    const put = ["files", id, "out/report.md", "--put", "got/out/report.md"];
    expect(await cli(world, put, { cwd })).toMatchObject(refused);
    expect((await cli(world, [...put, "--force"], { cwd })).out).toContain("version 2");
    await cli(world, ["files", id, "out/report.md"], { cwd });
    expect(readFileSync(join(cwd, "out/report.md"), "utf8")).toBe("Mine");

    const [outside, linked] = [folderOf(), folderOf()];
    symlinkSync(outside, join(linked, "out"));
    expect((await cli(world, ["files", id, "--to", linked, "--force"])).err).toContain("is a link");
    expect([readdirSync(outside), readdirSync(linked)]).toEqual([[], ["out"]]);
  });

  test("a key that cannot wake a task makes none with files, unless it names the start", async () => {
    const world = await reins.world();
    const { key } = await world.keyWith("run", "read");
    const [cwd, args] = [folderOf({ "a.txt": "A" }), ["run", "agent", "Go", "--file", "a.txt"]];
    expect(await cli(world, args, { cwd, key })).toMatchObject({ code: 5, err: expect.stringContaining("approve") });
    const at = new Date(Date.now() + 86_400_000).toISOString();
    const run = await cli(world, [...args, "--start-at", at], { cwd, key });
    expect(run).toMatchObject({ code: 3, err: expect.stringContaining(`asleep until ${at}`) });
    const { data } = await world.api.get(`/v1/tasks/${/task_\w+/.exec(run.err)[0]}/files`);
    expect([data.length, world.requests.length]).toEqual([1, 0]);
  });

  test("a task whose file is refused is cancelled, and is never woken", async () => {
    const asked = [];
    const server = await serve(async ({ method, url }, response) => {
      asked.push(url);
      if (method === "PUT") return sendJson(response, 413, { error: { code: "body_too_large", message: "Full." } });
      sendJson(response, 200, { id: "task_1", scopes: ["approve"], pending: [{ id: "p", kind: "timer" }] });
    });
    const cwd = folderOf({ "a.txt": "A" });
    const run = await cli(null, ["run", "agent", "Go", "--file", "a.txt", "--url", server.url], { cwd, key: "key" });
    await server.close();
    expect(run).toMatchObject({ code: 1, err: expect.stringContaining("Full. It was cancelled") });
    expect(asked.slice(2)).toEqual(["/v1/tasks/task_1/files/a.txt", "/v1/tasks/task_1/cancel"]);
  });

  test("a run says which rule stopped a call or an answer, and why a draft went back", async () => {
    const checks = (rule, message) => ({ checks: [{ rule, message }] });
    const world = await teamOn(reins)({
      agents: {
        payer: {
          tools: ["pay"],
          answer: checks("output == 'Sorry'", "Apologise."),
          reply: steps(call("pay", { amount: 5 }), "No", "Sorry"),
        },
        writer: steps("It is 777.", "It is 888."),
      },
      tools: { pay: checks("args.amount > 9", "Too little.") },
      workflow: { steps: [{ id: "write", agent: "writer", verify: { grounded: true, max_rounds: 2 } }] },
    });
    expect((await cli(world, ["run", "payer", "Go"])).err).toMatch(
      /a rule stopped pay: Too little.*a rule stopped the answer: Apologise/s,
    );
    expect((await cli(world, ["run", "--workflow", "flow", "Go"])).err).toMatch(
      /write: the draft was sent back\n +- No claim.*"777".*write: failed: No draft passed.*"888"/s,
    );
  });

  test.each([
    ["A\nB\n\nC", ["A", "B", "C"], []],
    ["A\n\nB\n\nC\n", ["A", "B", "C"], []],
    ["Title\n\nA\nB", ["A", "B"], ["Title"]],
    ["Title\n=====\nA\nB", ["A", "B"], ["Title"]],
    [
      "# Title\nDo these.\n\n- [ ] A\n  and more\n- [x] B\n* C\n-\n---\nD",
      ["A and more", "C", "D"],
      ["Title", "Do these.", "B"],
    ],
    ["# T\n## Acme\n- Bill\n## Globex\n- Bill", ["Acme: Bill", "Globex: Bill"], ["T"]],
    ["Acme:\n- Bill\nGlobex:\n- Bill", ["Acme: Bill", "Globex: Bill"], []],
    ["待办：\r1、甲\r（2）乙\r三、丙\r4.丁\r•戊", ["甲", "乙", "丙", "丁", "戊"], ["待办"]],
    ["1.5 kg of tea\n-5% for Ada\n2027 plan", ["1.5 kg of tea", "-5% for Ada", "2027 plan"], []],
    ["A\nB\nC\n- D", ["A", "B", "C", "D"], []],
  ])("the checklist %j is read", (text, items, left) => {
    expect(parseChecklist(text)).toEqual({ items, left });
  });

  test.each([
    [["../a"], "cannot be a file's path"],
    [["/a"], "cannot be a file's path"],
    [["a.md", "A.md"], "can clash"],
    [["a", "a/b"], "can clash"],
    [["taken/b"], "in the way"],
    [["页".repeat(90)], "too long"],
  ])("the files %j are not written", (paths, why) => {
    expect(() => checkDestinations(folderOf({ taken: "" }), paths)).toThrow(why);
  });
});

test("keys, secrets and labels are managed, and a new value keeps a secret's hosts", async () => {
  const world = await reins.world({ secrets: { PAY: { value: "old", hosts: ["pay.example.com"] } } });
  expect((await cli(world, ["secrets", "set", "PAY"], { input: "new\n" })).out).toBe(
    "Stored PAY, for pay.example.com.\n",
  );
  expect((await cli(world, ["promote", "agent/agent"])).out).toMatch(
    /^agents\/agent@production is now version 1\n {2}with models\/default@1/,
  );
  const key = (await cli(world, ["keys", "create", "reader", "--scopes", "read"])).out.trim();
  expect(await cli(world, ["secrets"], { key })).toMatchObject({ code: 5, err: expect.stringContaining("manage") });
});

test("a canary keeps its set as its percent changes, and its task is searched for and accounted", async () => {
  const world = await reins.world();
  const promote = (...more) => cli(world, ["promote", ...more]);
  await world.api.put("/v1/agents/agent/labels/production", { version: 1 });
  await world.api.put("/v1/agents/agent", { ...world.agent, description: "Second" });
  expect((await promote("agents/agent", "--canary", "10")).out).toMatch(
    /^10% of agents\/agent@production get version 2/,
  );
  await world.api.put("/v1/agents/agent", { ...world.agent, description: "Untried" });
  expect((await promote("agents/agent", "--canary", "100")).out).toMatch(/^100% .* get version 2/);
  const { id } = await world.run({ agent: "agent@production", user: "李雷", input: "订单 ORD-1042" });
  await world.run({ input: "Another" });
  await eventually(async () => (await world.api.get("/v1/metrics")).metrics.runs).toBe(2);
  const [shown, wrong, found, usage, csv] = await Promise.all([
    promote("agents/agent", "--canary", "show"),
    promote("agents/agent@3", "--canary", "promote"),
    cli(world, ["tasks", "--search", "ord-1042", "--json"]),
    cli(world, ["usage", "--by", "user"]),
    cli(world, ["usage", "--by", "user", "--csv"]),
  ]);
  expect(shown.out).toMatch(/stable +0 +- .*\ncanary +1 +100% of 1/);
  expect(wrong).toMatchObject({ code: 1, err: expect.stringContaining("is version 2, not 3") });
  expect(JSON.parse(found.out)).toMatchObject([{ id, side: "canary" }]);
  expect(usage.out).toMatch(/李雷 +1 [\s\S]*TOTAL +2 /);
  expect(csv.out).toMatch(/^\uFEFFuser,runs,[\s\S]*李雷,1,/);
  expect((await promote("agents/agent", "--canary", "promote")).out).toContain("is now version 2");
});

test.each([
  [["promote", "agents/a", "--canary", ""], 2, "takes a percent"],
  [["aply"], 2, "Did you mean 'apply'"],
  [["tasks", "--stats", "x"], 2, "Did you mean --status"],
  [["secrets", "set", "PAY=hunter2"], 2, /^(?!.*hunter2).*standard input/],
  [["run", "agent"], 2, "Give the input"],
  [["tasks", "task_1", "--status", "failed"], 2, "narrow the list"],
  [["chat", "--task", "task_1", "--user", "li"], 2, "Leave out --user"],
  [["tasks", "--url", "localhost:8787"], 2, "must begin with https://"],
  [["tasks"], 5, "REINS_KEY"],
])("reins %j is refused with a reason", async (args, code, reason) => {
  expect(await cli({ api: {} }, args)).toMatchObject({ code, err: expect.stringMatching(reason) });
});

test("--version is the package's", async () => {
  const { version } = JSON.parse(readFileSync("package.json", "utf8"));
  expect(await cli({ api: {} }, ["--version"])).toEqual({ code: 0, out: `${version}\n`, err: "" });
});

test("an empty argument is refused, and not taken for the current folder", async () => {
  expect(await cli({ api: {} }, ["init", ""])).toMatchObject({ code: 2, err: expect.stringContaining("is empty") });
});

test("init from a clone leaves out the clone's own build step", async () => {
  const cwd = folderOf();
  await cli({ api: {} }, ["init"], { cwd });
  const written = readFileSync(join(cwd, "wrangler.toml"), "utf8");
  expect(written).toContain("[triggers]");
  expect(written).not.toMatch(/\[build\]|scripts\//);
  // A key below a table's header would belong to that table.
  expect(written).toMatch(/^keep_vars = true\n[\s\S]*^\[observability\]\nenabled = true\nredact_query_string = true$/m);
  expect(written).not.toContain("ALLOW_PRIVATE_URLS");
  expect(readFileSync(join(cwd, ".dev.vars"), "utf8")).toMatch(/^ALLOW_PRIVATE_URLS=true$/m);
});

test.each([
  ["is not installed yet", {}, "node_modules/reins/dist/worker"],
  [
    "is at the root of a workspace",
    { "node_modules/reins/package.json": "{}" },
    "../../node_modules/reins/dist/worker",
  ],
])("init names the parts of a package that %s", async (_where, files, parts) => {
  const cwd = folderOf(files);
  await cli({ api: {} }, ["init", "apps/agents"], { cwd });
  const written = readFileSync(join(cwd, "apps/agents/wrangler.toml"), "utf8");
  expect(written).toContain('main = "src/index.ts"');
  expect(written).toContain(`find_additional_modules = true\nbase_dir = "${parts}"\nrules =`);
  expect(written).not.toContain(".cache");
});

test("init names no parts behind a link, which wrangler would upload twice", async () => {
  const cwd = folderOf({ "node_modules/.store/reins/package.json": "{}" });
  symlinkSync(".store/reins", join(cwd, "node_modules/reins"));
  await cli({ api: {} }, ["init"], { cwd });
  expect(readFileSync(join(cwd, "wrangler.toml"), "utf8")).not.toMatch(/base_dir|find_additional_modules|rules/);
});

test("init shadows none of a project's settings", async () => {
  for (const name of ["wrangler.jsonc", ".env"]) {
    const refused = await cli({ api: {} }, ["init"], { cwd: folderOf({ [name]: "" }) });
    expect(refused).toMatchObject({ code: 1, err: expect.stringContaining(`its own ${name}`) });
  }
  const { out } = await cli({ api: {} }, ["init"], { cwd: folderOf({ "vite.config.ts": "" }) });
  expect(out).toContain("Wrote tsconfig.json");
  expect(out).not.toContain("vitest.config");
});

test("init never replaces a file", async () => {
  const cwd = folderOf({ ".dev.vars": "SECRETS_KEY=mine" });
  expect(await cli({ api: {} }, ["init"], { cwd })).toMatchObject({
    code: 1,
    err: expect.stringContaining(".dev.vars"),
  });
  expect(readFileSync(join(cwd, ".dev.vars"), "utf8")).toBe("SECRETS_KEY=mine");
});
