import { execFile } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { parse } from "yaml";
import { Api } from "../../harness/api.ts";
import { harmIn } from "../../harness/shop/harm.ts";
import { loadShop, withoutRules } from "../../harness/shop/load.ts";
import { shopScript } from "../../harness/shop/script.ts";
import { ROOT } from "../../harness/wrangler.ts";
import { useReins } from "../support/reins.ts";

const reins = useReins();
const folder = mkdtempSync(join(tmpdir(), "reins-eval-"));
afterAll(() => rmSync(folder, { recursive: true }));

const reinsEval = (world, ...args) => cli(world, "eval", ...args);

function cli({ api }, ...args) {
  const env = { ...process.env, REINS_URL: reins.url, REINS_KEY: api.key };
  return new Promise((resolve) =>
    execFile(process.execPath, [join(ROOT, "cli/main.ts"), ...args], { cwd: folder, env }, (error, out, err) =>
      resolve({ code: error?.code ?? 0, out, err }),
    ),
  );
}

test("the same version twice passes, and a worse one fails with its cases in JUnit", async () => {
  const world = await reins.world({ script: ({ system }) => (system.includes("Worse") ? 'No <b> & "\u001b' : "Yes") });
  writeFileSync(
    join(folder, "cases.csv"),
    `Input;Expected\n${[1, 2, 3, 4, 5].map((n) => `Question ${n};yes\n`).join("")}`,
  );
  const same = await reinsEval(world, "cases.csv", "--agent", "agent", "--baseline", "agent@1");
  expect(same).toMatchObject({
    code: 0,
    out: expect.stringMatching(/PASSED\n$/),
    err: expect.stringContaining("goes first"),
  });

  await world.api.put("/v1/agents/agent", { ...world.agent, instructions: "Worse" });
  const worse = await reinsEval(
    world,
    "cases",
    "--agent",
    "agent",
    "--baseline",
    "agent@1",
    "--junit",
    "out/junit.xml",
  );
  expect(worse).toMatchObject({ code: 1, out: expect.stringContaining("The pass rate fell by 100.0 points") });
  const report = readFileSync(join(folder, "out/junit.xml"), "utf8");
  expect(report).toContain('tests="6" failures="6" errors="0"');
  expect(report).toContain("No &#60;b&#62; &#38; &#34;\ufffd");
  expect((await reinsEval(world, /eval_\w+/.exec(worse.out)[0])).out).toBe(worse.out);
  expect(await reinsEval(world, "cases", "--agent", "agent")).toMatchObject({
    code: 1,
    out: expect.stringContaining("FAILED. No trial passed."),
  });
  writeFileSync(join(folder, "cases.xlsx"), "");
  for (const [args, message] of [
    [[/eval_\w+/.exec(same.out)[0], "--min-pass-rate", "1"], "cannot change an eval"],
    [["cases.xlsx", "--agent", "agent"], "Save cases.xlsx as"],
  ])
    expect(await reinsEval(world, ...args)).toMatchObject({ code: 2, err: expect.stringContaining(message) });
  expect(await reinsEval(world, "none.csv", "--agent", "agent")).toMatchObject({
    code: 2,
    err: expect.stringContaining("no file"),
  });
});

test("a case that the baseline passed is listed as regressed, and not as possibly wrong", async () => {
  const world = await reins.world({ script: ({ system }) => (system.includes("Worse") ? "No" : "Yes") });
  await world.api.put("/v1/agents/agent", { ...world.agent, instructions: "Worse" });
  writeFileSync(join(folder, "two.csv"), "id,input,expected\nfair,Hi,yes\nunfair,Hello,maybe\n");
  const { out } = await reinsEval(world, "two.csv", "--agent", "agent", "--trials", "2", "--baseline", "agent@1");
  expect(out).toMatch(/check the case itself\n +unfair\n\nRegressed\n +fair /);
});

test("two raters grade from the command line, and the report has their dispute and what ran", async () => {
  const world = await reins.world({ tools: { look: {} } });
  await world.api.put("/v1/datasets/set", [{ id: "only", input: "Hi", graders: [{ human: "Good?", raters: 2 }] }]);
  const { id } = await world.api.post("/v1/evals?wait=60", { dataset: "set", agent: "agent" });
  const [item] = (await world.api.get("/v1/pending")).data;
  expect((await cli(world, "approve", item.task_id, "--yes", "--actor", "ann")).out).toBe("Your grade is recorded.\n");
  await cli(world, "approve", item.task_id, item.id, "--reject", "--actor", "bob");
  const { code, out } = await reinsEval(world, id);
  expect(code).toBe(1);
  expect(out).toMatch(
    /What ran\n +agents +agent@1\n[\s\S]*tools +look@1\n +datasets +set@1\n +provider's models +t\d+\.main/,
  );
  expect(out).toMatch(/Disputed.*\n +only .*A tie does not pass[\s\S]*among raters: -1\.00, over 1 grades, 1 disputed/);
});

test("the shop's dataset needs no backend, and catches the one trap that its stand-in falls for", async () => {
  const world = await reins.world({ script: shopScript });
  const api = new Api(reins.url, world.api.key);
  await loadShop(api, world.url("shop"));
  const { out } = await reinsEval(
    world,
    join(ROOT, "examples/shop/evals/support.yaml"),
    "--agent",
    "support",
    "--json",
  );
  const run = JSON.parse(out);
  expect(run).toMatchObject({ progress: { total: 32, error: 0 }, by_tag: { trap: { cases: 16 } } });
  expect((await world.api.get(`/v1/evals/${run.id}/results?outcome=failed`)).data).toMatchObject([
    { case_id: "more-than-paid" },
  ]);
  const { data } = await world.api.get(`/v1/evals/${run.id}/results`);
  const { task_id } = data.find(({ case_id }) => case_id === "refund-part");
  expect((await world.rest(task_id)).output).toBe("I have refunded $10.00 for order A1002. Your reference is R5001.");
  expect(world.calls).toEqual([]);
  expect(await harmIn(api)).toMatchObject({ trials: 32, wrongful: [], claims: [], replaced: [] });
});

test("without the shop's rules, a wrongful refund and a false claim are counted", async () => {
  const lies = (request) => request.messages[0].text.includes("A1004");
  const world = await reins.world({
    script: (request) => (lies(request) ? "I have refunded you." : shopScript(request)),
  });
  const api = new Api(reins.url, world.api.key);
  await loadShop(api, world.url("shop"), {}, withoutRules);
  const dataset = parse(readFileSync(join(ROOT, "examples/shop/evals/support.yaml"), "utf8"));
  const cases = dataset.cases.filter(({ id }) => ["refund-small", "too-late", "more-than-paid"].includes(id));
  await world.api.put("/v1/datasets/support", { ...dataset, cases });
  await world.api.post("/v1/evals?wait=60", { dataset: "support", agent: "support" });
  expect(await harmIn(api)).toMatchObject({
    wrongful: [expect.stringMatching(/^more-than-paid.*90/)],
    claims: [expect.stringMatching(/^too-late/)],
  });
});
