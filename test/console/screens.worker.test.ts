import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import axe from "axe-core";
import { expect, test } from "vitest";
import { call, eventually, steps, useReins } from "../support/reins.ts";
import { button, click, confirm, field, inChromium, panel, ready, shows, useConsole } from "./browser.ts";

const reins = useReins();

test("the first load is under 200 KB gzipped, needs no key, and has a strict policy", async () => {
  const page = await fetch(reins.url);
  expect(page.headers.get("content-security-policy")).toMatch(/^default-src 'none'; script-src 'self';/);
  expect(page.headers.get("content-security-policy")).not.toContain("unsafe");
  const html = await page.text();
  const paths = [...html.matchAll(/"(\/console\/[^"]+)"/g)].map(([, path]) => path);
  let bytes = gzipSync(html).length;
  for (const path of paths) {
    const text = await (await fetch(reins.url + path)).text();
    bytes += gzipSync(text).length;
    for (const [, part] of text.matchAll(/(?:from|import)"\.\/([^"]+)"/g)) paths.push(`/console/${part}`);
  }
  expect(bytes).toBeGreaterThan(20_000);
  expect(bytes).toBeLessThan(200_000);
  expect((await fetch(`${reins.url}/console/constructor`)).status).toBe(404);
});

inChromium("in Chromium", () => {
  const open = useConsole(reins);

  const LONG = "customer-support-agent-for-the-european-and-east-asian-online-stores-second-edition";
  const USER = `欧阳娜娜.${"very.long.address.".repeat(5)}@example.com`;
  const TOOL = "refund_an_order_to_the_original_payment_method_of_the_customer";

  /** A tenant with one of everything, in Chinese and with long names. Gives each screen's link, and what it must show. */
  async function furnished() {
    const args = {
      order_id: "B7-20261229",
      amount: 459.9,
      reason: "damaged",
      note: "水壶底座漏水，客户已提供照片，包装完好。",
    };
    const replies = {
      find_order: { text: "我查到了订单，现在为您申请退款。", ...call(TOOL, args) },
      [TOOL]: "**抱歉**，这次未能退款。\n\n| 订单 | 金额 |\n|-|-|\n| B7 | 459.90 |",
    };
    const world = await reins.world({
      script: ({ messages }) =>
        replies[messages.at(-1).name] ??
        (messages.at(-1).text.includes("漏水")
          ? call("find_order", { order_id: args.order_id })
          : "您好，请问有什么可以帮您？"),
      tools: {
        find_order: {
          effect: "read",
          parameters: { type: "object", properties: { order_id: { type: "string" } } },
          handler: () => ({ item: "电热水壶 1.7L", total: 459.9, status: "已送达", delivered_days_ago: 3 }),
        },
        [TOOL]: {
          description: "把订单金额退回到客户的原支付方式。",
          approval: "args.amount > 100",
          parameters: {
            type: "object",
            properties: {
              order_id: { type: "string", description: "订单号" },
              amount: { type: "number", description: "金额（元）" },
              reason: { enum: ["damaged", "late"] },
              note: { type: "string" },
              notify: { type: "boolean" },
            },
          },
          handler: () => new Response("该订单已退款", { status: 422 }),
        },
      },
    });
    const { api } = world;
    await reins.set({ hurry: false });
    world.handlers.hook = () => new Response(`服务暂停 ${LONG}`, { status: 503, headers: { "retry-after": "3600" } });
    await api.put(`/v1/agents/${LONG}`, {
      ...world.agent,
      description: "处理退款与订单查询",
      spot_check: { percent: 100, graders: [{ contains: "您好" }] },
    });
    await api.put("/v1/workflows/flow", {
      steps: [
        { id: "draft", agent: LONG, input: "你好" },
        { id: "never", when: "false", agent: LONG },
        { id: "signoff", needs: ["draft"], approval: { message: "可以发布吗？", value: "${steps.draft.output}" } },
      ],
    });
    await api.put("/v1/datasets/basics", [{ id: LONG, input: "你好", expected: "您好", tags: [LONG.slice(0, 64)] }]);
    const evaluate = (more) => api.post("/v1/evals?wait=60", { dataset: "basics", agent: LONG, ...more });
    const baseline = await evaluate();
    await api.put("/v1/datasets/basics", [{ id: LONG, input: "你好", expected: "再见", tags: [LONG.slice(0, 64)] }]);
    const worse = await evaluate({ baseline: baseline.id });
    await api.put(`/v1/webhooks/${LONG}`, { url: world.url("hook"), events: ["task.completed"] });
    const ask = async () =>
      world.say(
        (await world.run({ agent: LONG, user: USER, input: "你好" })).id,
        "我上周买的电热水壶漏水，订单号 B7-20261229，请帮我退款。",
      );
    const done = await ask();
    await world.settle(done.pending[0], { action: "approve", actor: "梅" });
    const waiting = await ask();
    await api.post(`/v1/tasks/${done.id}/fork?wait=60`, { step: 3 });
    const flow = await world.run({ agent: undefined, workflow: "flow" });
    const job = await world.run({
      start_at: new Date(Date.now() + 86_400_000).toISOString(),
      checklist: Array.from({ length: 1000 }, (_, index) => `催收发票 ${index % 4 === 0 ? LONG : index}`),
    });
    for (const name of [`报告/${LONG}.md`, "a.csv"])
      await api.put(`/v1/tasks/${job.id}/files/${name}`, "销量上升 [s1-7]。");
    for (const timeout_s of [1, 2]) {
      await world.tool("find_order", { effect: "read", timeout_s });
      await api.put(`/v1/agents/${LONG}/labels/production`, { version: 1 });
    }
    await world.tool("find_order", { effect: "read", timeout_s: 3 });
    await api.put(`/v1/agents/${LONG}/labels/production/canary`, { version: 1, percent: 100 });
    await world.run({ agent: `${LONG}@production`, user: USER, input: "你好" });
    await api.put(`/v1/alerts/${LONG}`, { description: "退款接口出错", when: "tool_error_rate > 0", agent: LONG });
    await api.put("/v1/alerts/unrated", { when: "feedback_mean < 0.5" });
    await reins.control({ op: "sweep" });
    await api.post("/v1/keys", { name: LONG, scopes: ["read"] });
    const { data } = await api.post("/v1/memories", { user: USER, items: [{ text: `住在上海，${LONG}${LONG}` }] });
    await api.put(`/v1/pools/manuals/documents/${LONG}`, { text: "每月除垢一次。" });
    const user = `user=${encodeURIComponent(USER)}`;
    const conflict = async (page) => {
      await field(page, "YAML").fill(
        (await field(page, "YAML").inputValue()).replace("The find_order tool", "按订单号查找订单"),
      );
      await world.tool("find_order", { effect: "read", timeout_s: 2, approval: true });
      await click(page, "Save");
    };
    const backtest = async (page) => {
      await shows(page.locator("h1"), /^find_order$/);
      const checks = `checks: [{rule: "args.order_id == '${LONG}'", message: 先核对订单号}]`;
      await field(page, "YAML").fill(`description: 查找订单\nclient: true\n${checks}\n`);
      await field(page, "Agent").selectOption(LONG);
      await click(page, "Backtest");
    };
    const screens = {
      tasks: ["tasks", /Unsuccessful call/],
      task: [`tasks/${done.id}?step=3`, /未能退款[\s\S]*exact body/],
      "waiting-task": [`tasks/${waiting.id}`, /Why it needs approval/],
      workflow: [`tasks/${flow.id}?node=draft`, /To be approved/],
      job: [`tasks/${job.id}`, /Wake now[\s\S]*销量上升[\s\S]*0 of 1,000/, (page) => button(page, "a.csv").click()],
      inbox: ["inbox", /Arguments[\s\S]*This is a fork[\s\S]*To be approved/],
      overview: ["overview", /is firing[\s\S]*Tool errors/],
      usage: ["usage?by=user&period=Choose_days", /Cost by day[\s\S]*欧阳娜娜/],
      traces: ["traces", /100% 1 of 1[\s\S]*HTTP 422/],
      spans: [`traces?cause=tool:${TOOL}:http_422`, /该订单已退款/],
      alerts: ["alerts", /Nobody is told[\s\S]*firing[\s\S]*退款接口出错[\s\S]*cannot fire/],
      playground: [`playground?of=agents/${LONG}`, /处理退款/],
      definitions: ["definitions", /production/],
      "new-definition": ["definitions/tools?new=1", /New tool/],
      definition: [
        `definitions/agents/${LONG}?to=1`,
        /as it was saved[\s\S]*Undo the canary[\s\S]*Roll back[\s\S]*Saved/,
      ],
      "roll-back": [`definitions/agents/${LONG}`, /\+ timeout_s: 1/, (page) => click(page, "Roll back")],
      conflict: ["definitions/tools/find_order", /\+ approval: true/, conflict],
      backtest: ["definitions/tools/find_order", /Now refused[\s\S]*先核对订单号/, backtest],
      memory: [`memory?${user}&history=${data[0].id}`, /住在上海[\s\S]*住在上海[\s\S]*Revert/],
      correction: [`memory?${user}`, /Confidence/, (page) => click(page, "Correct")],
      pool: ["memory?pool=manuals", /1 chunk/],
      changes: ["memory", /Some users[\s\S]*Revert/],
      evals: ["evals", /failed/],
      eval: [`evals/${worse.id}`, /Regressed: 1[\s\S]*#1[\s\S]*What ran[\s\S]*find_order@1/],
      "spot-checks": ["evals/spot-checks", /The output lacks/],
      deliveries: ["deliveries", /服务暂停/],
      keys: ["keys", /Revoke/],
      backup: ["backup", /Download a backup/],
    };
    return { world, screens };
  }

  /** Runs in the page. What is wider than the window or than its table, and what axe-core holds to be serious. */
  async function faultsOnScreen(rules) {
    const { violations } = await window.axe.run({ preload: false, resultTypes: ["violations"], runOnly: rules });
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    const tooWide = [...document.querySelectorAll("html, .table, dialog, .details, .conversation")].filter(
      (each) => each.scrollWidth > each.clientWidth + 1,
    );
    return [
      ...serious.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html.slice(0, 150)}`)),
      ...tooWide.map((each) => `too wide: ${each.tagName} ${each.className}`),
    ];
  }

  test("no screen is too wide or has a serious fault of accessibility, at 390 and 1,280 px in both themes", {
    timeout: 300_000,
  }, async () => {
    const { world, screens } = await furnished();
    const page = await open(world, "keys");
    page.on("dialog", (dialog) => dialog.accept());
    const faults = [];
    const check = async (name) => {
      if (!(await page.evaluate("'axe' in window"))) await page.evaluate(axe.source);
      for (const [width, height] of [
        [390, 844],
        [1280, 800],
      ]) {
        await page.setViewportSize({ width, height });
        for (const colorScheme of ["dark", "light"]) {
          await page.emulateMedia({ colorScheme });
          await page.locator(`[data-theme=${colorScheme}]`).waitFor();
          // A theme changes only colours.
          const found = await page.evaluate(
            faultsOnScreen,
            colorScheme === "dark" ? ["color-contrast", "link-in-text-block"] : undefined,
          );
          faults.push(...found.map((fault) => `${name} ${width} ${colorScheme}: ${fault}`));
          const folder = process.env.CONSOLE_SHOTS;
          if (folder)
            await page.screenshot({ path: join(folder, `${name}-${width}-${colorScheme}.png`), fullPage: true });
        }
      }
    };
    for (const [name, [view, text, act]] of Object.entries(screens)) {
      await page.goto(`/#/${view}`);
      await act?.(page);
      await shows(page.locator("main"), text);
      await check(name);
      await page.keyboard.press("Escape");
    }
    await click(page, "Sign out");
    await field(page, "Key").waitFor();
    await check("sign-in");
    expect(faults).toEqual([]);
  });

  test("a key that only reads is offered no change on any screen, and no view that it cannot open", async () => {
    const world = await reins.world({ script: steps(call("refund")), tools: { refund: { approval: true } } });
    const { id } = await world.run();
    await world.api.put("/v1/agents/agent", { instructions: "Second" });
    for (const version of [1, 2]) await world.api.put("/v1/agents/agent/labels/live", { version });
    await world.api.post("/v1/memories", { user: "u", items: [{ text: "Likes tea" }] });
    const page = await open(await world.keyWith("read"), "keys");
    await shows(page.locator("main"), /needs the scope manage, and the key has read/);
    expect(await page.locator(".menu a").allTextContents()).not.toEqual(
      expect.arrayContaining([expect.stringMatching(/keys|playground/)]),
    );
    for (const [view, text] of [
      [`tasks/${id}?step=1`, /cannot decide it[\s\S]*exact body/],
      ["inbox", /cannot decide it/],
      ["definitions", /Second/],
      ["definitions/agents/agent", /cannot change it[\s\S]*live[\s\S]*To latest/],
      ["memory?user=u", /Likes tea[\s\S]*None yet[\s\S]*applied/],
      ["alerts", /No alerts yet/],
      ["evals", /No evals yet/],
    ]) {
      await page.goto(`/#/${view}`);
      await shows(page.locator("main"), text);
      expect(
        await page.locator("main :is(button:not(.span *), a.button, textarea:not([readonly]))").allInnerTexts(),
        view,
      ).toEqual([]);
    }
  });

  test("a task opens signed in in a new tab, a sign-out ends every tab and its drafts, and a broken link says so", async () => {
    const world = await reins.world();
    await world.run();
    const page = await open(world, "tasks");
    const [tab] = await Promise.all([
      page.context().waitForEvent("page"),
      page.locator("tbody a").click({ modifiers: ["ControlOrMeta"] }),
    ]);
    await field(tab, "Message").fill("Private words");
    await click(page, "Sign out");
    for (const each of [page, tab]) {
      await field(each, "Key").waitFor();
      expect(await each.evaluate(() => JSON.stringify([sessionStorage, localStorage]))).not.toMatch(/reins_|Private/);
    }
    for (const [key, refusal] of [
      ["abc%", /unknown, revoked or expired/],
      ["密钥", /not plain ASCII/],
    ]) {
      await page.goto(`/#key=${key}`);
      await shows(page.getByRole("alert"), refusal);
    }
    await field(page, "Key").fill(world.api.key);
    await page.keyboard.press("Enter");
    await page.getByRole("heading", { name: "Tasks" }).waitFor();
  });

  test("a filter keeps the focus and follows the URL, and a key is made and revoked by keyboard", async () => {
    const world = await reins.world();
    const page = await open(world, "overview");
    const filter = page.getByLabel("workflow", { exact: true });
    await filter.fill("none");
    await page.keyboard.press("Enter");
    await shows(page.locator("main"), /Nothing matches/);
    expect(await filter.evaluate((element) => element === document.activeElement)).toBe(true);
    await page.getByRole("link", { name: "Clear the filters" }).click();
    await eventually(() => filter.inputValue()).toBe("");
    await page.goto(`/#/keys`);
    await field(page, "Name").fill("Till");
    await page.keyboard.press("Enter");
    await shows(panel(page, "New key"), /Copy “Till” now[\s\S]*reins_/);
    await button(page.getByRole("row", { name: "Till" }), "Revoke").press("Enter");
    await ready(button(page.getByRole("dialog"), "Revoke"));
    for (const key of ["Tab", "Enter"]) await page.keyboard.press(key);
    await eventually(async () => (await world.api.get("/v1/keys")).data).toMatchObject([{ name: "test" }]);
  });

  test("a backup is downloaded, refused when it is cut, and restored into another tenant", async () => {
    const from = await open(await reins.world({ secrets: { SHOP: { value: "s".repeat(20) } } }), "backup");
    const [download] = await Promise.all([from.waitForEvent("download"), click(from, "Download a backup")]);
    await shows(panel(from, "Back up"), /definitions: 3[\s\S]*Not carried/);
    const buffer = readFileSync(await download.path());
    const { key } = await reins.admin.post("/v1/keys", { name: "new", tenant: "restored" });
    const page = await open({ key }, "backup");
    for (const [bytes, outcome] of [
      [buffer.subarray(0, -20), /cut short/],
      [buffer, /Restored \(definitions: 3[\s\S]*must be set: SHOP/],
    ]) {
      await field(page, "Backup file").setInputFiles({ name: "b.gz", mimeType: "application/gzip", buffer: bytes });
      await click(page, "Restore");
      await shows(panel(page, "Restore"), outcome);
    }
    await page.goto("/#/definitions");
    await shows(page.locator("main"), /\bagent\b/);
  });

  test("a failure leads to its span and its tasks, a search is in the address, and usage leads to a user's tasks", async () => {
    const world = await reins.world({
      script: (request) =>
        request.messages[0].text.includes("退款") ? steps(call("refund"), "Sorry")(request) : "Hello",
      tools: { refund: { cost_usd: 0.5, handler: () => new Response("Card expired", { status: 422 }) } },
    });
    await world.run({ user: "ada", input: "Good morning" });
    const failed = await world.run({ user: "李雷 & co", input: "订单 ORD-1042 要退款" });
    await eventually(async () => (await world.api.get("/v1/metrics")).metrics.runs).toBe(2);
    const page = await open(world, "traces");
    const [rows, link] = [page.locator("tbody tr"), (name) => page.getByRole("link", { name }).first().click()];
    const listsOnlyFailed = () => eventually(() => rows.allInnerTexts()).toEqual([expect.stringContaining("要退款")]);
    await link("Tool refund: It answered with HTTP 422.");
    await shows(page.locator("main"), /Card expired/);
    expect(await rows.locator("a").getAttribute("href")).toMatch(`#/tasks/${failed.id}?call=`);
    await link("Find the tasks");
    await listsOnlyFailed();
    await link("Clear");
    await eventually(() => rows.count()).toBe(2);
    const search = async (words) => {
      await field(page, "search").fill(words);
      await page.keyboard.press("Enter");
    };
    await search("the");
    await shows(page.getByRole("alert"), /nothing to search for/);
    await search("ord1042 退款");
    await page.reload();
    await listsOnlyFailed();
    await field(page, "period").selectOption("Choose_days");
    await field(page, "Last day, UTC").fill("2020-01-01");
    await shows(page.locator("main"), /Nothing matches/);

    await page.goto("/#/usage?by=user");
    await shows(page.locator("tbody").last(), /李雷 & co[\s\S]*\$0\.50[\s\S]*ada/);
    const [download] = await Promise.all([page.waitForEvent("download"), click(page, "Download CSV")]);
    expect(readFileSync(await download.path(), "utf8")).toMatch(/^\uFEFFuser,runs,[\s\S]*李雷 & co,1,/);
    await link("李雷 & co");
    await listsOnlyFailed();
    await page.goto("/#/usage?by=model");
    await link(`${world.tenant}.main`);
    await shows(page.locator("main"), /Only tasks that called[\s\S]*要退款[\s\S]*Good morning/);

    const row = { runs: 1, input_tokens: 0, cached_tokens: 0, output_tokens: 0, cost_usd: 1, unpriced_tokens: 0 };
    const data = Array.from({ length: 10_001 }, (_, index) => ({ ...row, user: `u${index}` }));
    await page.route(/group_by=user/, (route) => route.fulfill({ json: { data, next_cursor: null } }));
    await page.goto("/#/usage?by=user");
    await shows(page.locator("main"), /more than the 10,000 that were read/);
  });

  test("a canary starts only as it was shown, no change reaches a colleague's, and its label is deleted", async () => {
    const world = await reins.world({ tools: { find: { description: "Old" } } });
    const label = "/v1/agents/agent/labels/production";
    await world.api.put(label, { version: 1 });
    await world.tool("find", { description: "New" });
    const page = await open(world, "definitions/agents/agent");
    const [dialog, canary] = [page.getByRole("dialog"), panel(page, "Canary of production")];
    await click(page, "Start a canary");
    await shows(dialog, /\+ description: New/);
    await world.tool("find", { description: "Newer" });
    await click(dialog, "Start");
    await shows(dialog, /\+ description: Newer[\s\S]*another set would be frozen/);
    await click(dialog, "Start");
    await shows(canary, /goes to 10%[\s\S]*no runs yet/);
    await field(canary, "Percent of users").fill("100");
    await click(canary, "Change");
    await shows(canary, /goes to 100%/);

    await click(canary, "Promote the canary");
    await world.api.put("/v1/agents/agent", { ...world.agent, description: "Second" });
    await world.api.put(`${label}/canary`, { version: 2, percent: 100 });
    const late = async (number) =>
      (await world.api.send("PUT", `${label}/canary`, { version: 1, percent: 5, number })).status;
    expect([await late(0), await late(1)]).toEqual([412, 412]);
    await click(dialog, "Promote the canary");
    await shows(dialog, /another canary now/);
    await page.keyboard.press("Escape");
    await shows(canary, /Version 2 goes to 100%/);
    const { id } = await world.run({ agent: "agent@production" });
    await confirm(canary, "Promote the canary");
    expect((await world.api.get(label)).frozen).toContain("tools/find@3");
    expect(await late(2)).toBe(404);
    await confirm(panel(page, "Labels"), "Delete");
    expect((await world.api.get("/v1/agents/agent")).labels).toEqual({});
    await page.goto(`/#/tasks/${id}`);
    await shows(page.locator("main header").first(), /canary side/);
  });

  test("the template makes an alert, and a spent budget shows on the overview and in the log of deliveries", async () => {
    const world = await reins.world({ agent: { budget: { usd_per_day: 1e-9 } } });
    await world.api.put("/v1/webhooks/pager", { url: world.url("pager"), events: ["alert.fired"] });
    await world.api.put("/v1/alerts/late", { when: "oldest_approval_s > 3600" });
    // The day's first run spends the budget. Once it is erased, the refusal is all that the overview has.
    const { id } = await world.run();
    await eventually(async () => (await world.api.get("/v1/metrics")).metrics.runs).toBe(1);
    expect((await world.api.send("POST", "/v1/tasks", { agent: "agent", input: "Go" })).status).toBe(429);
    await world.api.delete(`/v1/tasks/${id}`);
    const page = await open(world, "definitions/alerts?new=1");
    await field(page, "Name").fill("failing");
    await click(page, "Save");
    await shows(page.locator("h1"), /^failing$/);
    await reins.control({ op: "sweep" });
    for (const [view, text] of [
      ["overview", /failing is firing[\s\S]*refused or ended: 1/],
      ["alerts", /firing\s+failing[\s\S]*quiet\s+late[\s\S]*Sent to pager/],
      ["deliveries", /To pager alert.fired[\s\S]*failing/],
    ]) {
      await page.goto(`/#/${view}`);
      await shows(page.locator("main"), text);
    }
  });

  test("every view says what to do when it is empty, and what is wrong when it fails", async () => {
    const tenant = await reins.admin.post("/v1/keys", { name: "empty", tenant: "empty" });
    const page = await open({ api: tenant }, "tasks");
    for (const view of [
      "tasks",
      "overview",
      "traces",
      "usage",
      "alerts",
      "inbox",
      "playground",
      "definitions",
      "memory",
      "evals",
      "deliveries",
      "nowhere",
    ]) {
      await page.goto(`/#/${view}`);
      await shows(page.locator(".empty p").first(), /\w+ \w+.*\.$/);
    }
    await page.goto(`/#/tasks/task_${"0".repeat(32)}`);
    await shows(page.getByRole("alert"), /no such task/);
    await reins.admin.delete(`/v1/keys/${tenant.id}`);
    await page.goto(`/#/keys`);
    await click(page, "Sign in again");
    await page.getByLabel("Key", { exact: true }).fill("wrong");
    await page.keyboard.press("Enter");
    await shows(page.getByRole("alert"), /unknown, revoked or expired/);
  });
});
