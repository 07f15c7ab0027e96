import { expect, test } from "vitest";
import { needGrant } from "../support/grants.ts";
import { call, eventually, results, steps, useReins } from "../support/reins.ts";
import {
  aimAt,
  button,
  click,
  field,
  inChromium,
  loseReply,
  PHONE,
  pressTwice,
  ready,
  shows,
  useConsole,
  writesOf,
} from "./browser.ts";

const reins = useReins();

inChromium("in Chromium", () => {
  const open = useConsole(reins);

  test("a grant can be tried again in the inbox, and given only in the Playground", async () => {
    const world = await reins.world({ script: steps(call("orders"), (request) => results(request)[0]) });
    const codeFor = await needGrant(reins, world, { authorization_url: `${reins.url}/health` });
    const { id } = await world.run({ user: "li" });
    const page = await open({ api: await world.keyWith("run", "read") }, "inbox?kind=authorization");
    const card = page.getByRole("article").last();
    await shows(card, /shop.*li.*has not connected their account/s);
    expect(await button(page, "Connect shop").count()).toBe(0);
    await click(card, "Try again");
    await shows(page.getByRole("article").first(), /You had it tried again/);
    await world.rest(id);

    await page.goto(`/#/playground?task=${id}`);
    await click(card, "Connect shop");
    const code = await codeFor(await card.getByRole("link", { name: "Open the sign-in page" }).getAttribute("href"));
    await page.bringToFront();
    await card.getByLabel(/^The code/).fill("wrong");
    await click(card, "Confirm");
    await shows(card, /code is wrong/);
    await card.getByLabel(/^The code/).fill(code);
    await click(card, "Confirm");
    await shows(card, /You connected it/);
    expect((await world.rest(id)).output).toBe("Two orders");
  });

  const parameters = {
    type: "object",
    properties: {
      order: { type: "integer" },
      amount: { type: "number", description: "In dollars" },
      method: { $ref: "#/$defs/method" },
      notify: { type: "boolean" },
      address: { type: "object", properties: { city: { type: "string" } } },
      note: { anyOf: [{ type: "string" }, { type: "null" }] },
    },
    required: ["amount"],
    $defs: { method: { enum: ["card", "credit"] } },
  };
  /** Each task looks its order up, and then asks for a refund of these arguments. */
  async function shop(users, args = { amount: 500 }) {
    const world = await reins.world({
      script: ({ messages }) =>
        messages.at(-1).name === "find"
          ? call("refund", args)
          : messages.at(-1).text.includes("退款")
            ? call("find")
            : "好的",
      tools: {
        find: { effect: "read", handler: () => ({ item: "电热水壶" }) },
        refund: {
          parameters,
          approval: "args.amount > 100",
          checks: [{ rule: "args.amount > 0", message: "above zero" }],
        },
      },
    });
    world.tasks = [];
    for (const user of users) world.tasks.push(await world.run({ user, input: "请退款" }));
    await eventually(async () => (await world.api.get("/v1/pending")).data).toHaveLength(users.length);
    return world;
  }
  const card = (page, user) => page.getByRole("article").filter({ hasText: `User ${user}` });
  const top = (locator) => locator.evaluate((element) => element.getBoundingClientRect().top);

  test("two taps on Approve approve one refund, and no card moves when it or a colleague's is settled", async () => {
    const world = await shop(["ada", "bob", "cy"]);
    const page = await open(world, "inbox", PHONE);
    await button(card(page, "cy"), "Approve").waitFor();
    const writes = writesOf(page);
    await ready(button(card(page, "ada"), "Approve"));
    const before = await top(card(page, "cy"));
    await pressTwice(button(card(page, "ada"), "Approve"), () => button(page, "Clear 1 settled").waitFor());
    await shows(card(page, "ada"), /You approved this/);

    await field(card(page, "bob"), "Comment").evaluate((element) => element.focus({ preventScroll: true }));
    await world.settle(world.tasks[1].pending[0], { action: "reject", actor: "Mei" });
    await shows(card(page, "bob"), /It was rejected by Mei/);
    expect(await top(card(page, "cy"))).toBe(before);
    expect(writes).toHaveLength(1);
    await eventually(() => world.sent("refund")).toHaveLength(1);
    await click(page, "Clear 2 settled");
    await eventually(() => page.getByRole("article").count()).toBe(1);
  });

  test("a button that has just moved under the pointer takes no press, and says so", async () => {
    const world = await shop(["ada"]);
    const page = await open(world, "inbox");
    const writes = writesOf(page);
    const press = await aimAt(button(page, "Reject"));
    const at = Date.now();
    await button(page, "Approve").evaluate((element) => {
      element.style.marginLeft = `${element.nextElementSibling.offsetLeft - element.offsetLeft}px`;
    });
    await press(at + 100);
    await shows(page.locator(".toast"), /had just moved/);
    expect(writes).toEqual([]);
  });

  test("a key that may only approve decides from the card, by keyboard, and its edit changes only that field", async () => {
    const order = "7351902846150283917";
    const args = `{"order":${order},"amount":500,"method":"card","address":{"city":"上海"}}`;
    const world = await shop([], args);
    const { id } = await world.run({ user: "ada", input: "Where is order A1?" });
    await world.say(id, "B7 请退款");
    await world.say(id, "Only half, please");
    const page = await open(await world.keyWith("approve"), "", PHONE);
    await shows(
      card(page, "ada"),
      /ada\s+Agent\s+agent@1[\s\S]*B7 请退款[\s\S]*not yet seen by the agent\s+Only half[\s\S]*find[\s\S]*电热水壶[\s\S]*args\.amount > 100[\s\S]*In dollars/,
    );
    expect(await page.locator("a").evaluateAll((links) => links.map(({ hash }) => hash))).toEqual([
      "#/inbox",
      "#/memory",
    ]);
    expect(await field(page, "order").inputValue()).toBe(order);
    for (const [text, refusal] of [
      ["1,200", /amount must be a number/],
      ["-3", /above zero/],
    ]) {
      await field(page, "amount").fill(text);
      await click(page, "Approve as edited");
      await shows(page.getByRole("alert"), refusal);
    }
    await field(page, "amount").fill("250");
    await field(page, "method").selectOption("credit");
    await page.getByText("Not given: notify, note").click();
    await field(page, "notify").selectOption("false");
    await page.reload();
    await shows(card(page, "ada"), /Was 500/);
    const writes = writesOf(page);
    await field(page, "amount").press("Enter");
    await field(page, "Comment").focus();
    await ready(button(page, "Approve as edited"));
    expect(writes).toEqual([]);
    await page.keyboard.press("Tab");
    await page.keyboard.press("Enter");
    await shows(page.locator(":focus"), /You approved this/);
    await eventually(() => world.sent("refund")).toHaveLength(1);
    expect(world.sent("refund")[0].text).toContain(order);
    expect(world.sent("refund")[0].args).toEqual({
      order: expect.anything(),
      amount: 250,
      method: "credit",
      notify: false,
      address: { city: "上海" },
    });
  });

  test("a fork's refund says so, and a card whose context cannot be read offers no decision", async () => {
    const world = await shop(["ada"]);
    await world.settle(world.tasks[0].pending[0], { action: "reject" });
    await world.api.post(`/v1/tasks/${world.tasks[0].id}/fork?wait=60`, { step: 2 });
    const page = await open(world, "keys");
    await page.route("**/pending/pend_*", (route) => route.abort());
    await page.goto("/#/inbox");
    await shows(page.getByRole("alert").last(), /did not answer/);
    expect(await button(page, "Approve").count()).toBe(0);
    await page.unroute("**/pending/pend_*");
    await click(page.getByRole("article").last(), "Try again");
    await shows(
      page.getByRole("article").last(),
      /This is a fork[\s\S]*makes the real call[\s\S]*Every write of a fork/,
    );
  });

  test("a person grades a trial from its conversation, and the eval gives their agreement with the judge", async () => {
    const world = await reins.world({
      script: ({ system }) => (system.includes("You grade") ? '{"reason":"Fine","score":1}' : "您好"),
    });
    await world.api.put("/v1/datasets/graded", [
      { input: "在吗", graders: [{ judge: "Polite" }, { human: "Polite?" }] },
    ]);
    const { id } = await world.api.post("/v1/evals?wait=60", { dataset: "graded", agent: "agent" });
    const page = await open(world, `evals/${id}`);
    await page.locator(".figures a").click();
    await shows(page.locator(".pending"), /This is a trial[\s\S]*Polite\?\s+在吗\s+您好/);
    expect(await page.locator(".pending button").allInnerTexts()).toEqual(["Pass", "Fail"]);
    await click(page, "Fail");
    await shows(page.locator("main"), /Nothing matches/);
    await page.goBack();
    await shows(page.locator("main"), /kappa 0\.00 over 1[\s\S]*p95 cost/);
  });

  test("two raters fail a live run, which the overview leads to and one press makes a case of", async () => {
    const world = await reins.world({
      agent: { spot_check: { percent: 100, graders: [{ human: "Polite?", raters: 2 }] } },
    });
    const task = await world.run({ input: "Hello" });
    const page = await open(world, "inbox");
    await shows(page.locator(".pending"), /This is a spot check[\s\S]*Polite\?\s+Hello\s+Done/);
    const [item] = (await world.api.get("/v1/pending")).data;
    await click(page, "Pass");
    await shows(page.locator("main"), /Nothing is waiting/);
    await world.settle(item, { action: "reject", actor: "Bo", comment: "Curt" });
    await page.goto("/#/overview");
    await shows(page.locator("main"), /agent@1\s+0(\.0)?%/);
    await page.locator("a[href*='outcome=failed']").click();
    await shows(page.locator("main"), /disputed[\s\S]*test passed it\.\s+Bo failed it: Curt/i);
    await click(page, "Add as a case");
    await shows(page.locator("main"), /Added to agent-spot-checks/);
    expect((await world.api.get("/v1/datasets/agent-spot-checks")).cases).toMatchObject([
      { id: expect.stringContaining(task.id.slice(5)), input: "Hello", graders: [{ human: "Polite?" }] },
    ]);
  });

  test("the playground offers what ran last, a question needs an answer, and Chinese bold text is bold", async () => {
    const world = await reins.world({
      script: steps(call("ask_user", { question: "哪一个？", options: ["甲", "乙"] }), "**注意：**请看"),
      agent: { tools: ["ask_user"] },
    });
    await world.api.put("/v1/agents/a-helper", world.agent);
    const { id } = await world.run();
    await eventually(async () => (await world.api.get("/v1/tasks")).data).toHaveLength(1);
    const page = await open(world, "playground");
    expect(await page.getByLabel("Agent or workflow").inputValue()).toBe("agents/agent");
    await page.goto(`/#/tasks/${id}`);
    await click(page, "Answer");
    await shows(page.getByRole("alert"), /Write an answer/);
    await click(page, "乙");
    await eventually(() => page.locator(".prose strong").first().innerText()).toBe("注意：");
    expect(results(world.requests.at(-1))[0]).toContain("乙");
  });

  test("a delivery that is still failing is listed with its whole reason, and Send again posts once", async () => {
    const world = await reins.world();
    await reins.set({ hurry: false });
    const reason = `${"The receiver is being moved. ".repeat(4)}Ask Mei.`;
    world.handlers.down = () => new Response(reason, { status: 503, headers: { "retry-after": "3600" } });
    await world.api.put("/v1/webhooks/down", { url: world.url("down") });
    await world.run();
    const page = await open(world, "deliveries?status=failed");
    await shows(page.locator("tbody"), /failing[\s\S]*Ask Mei[\s\S]*Attempt 2 is due/);
    expect(await page.locator("td.wide").evaluate((cell) => cell.scrollWidth <= cell.clientWidth)).toBe(true);
    const writes = writesOf(page);
    await loseReply(page, "**/retry");
    await pressTwice(button(page, "Send again"), () => shows(page.getByRole("alert"), /No answer came/));
    await eventually(() => world.sent("down")).toHaveLength(2);
    await click(page, "Send again");
    await page.getByRole("alert").waitFor({ state: "detached" });
    await shows(page.locator("tbody"), /Attempt 3 is due/);
    expect([writes.length, world.sent("down").length]).toEqual([2, 2]);
  });
});
