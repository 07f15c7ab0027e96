import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { ReinsClient } from "../../client/index.ts";
import { call, eventually, inTurn, results, steps, useReins } from "../support/reins.ts";
import { teamOn } from "../support/team.ts";
import {
  button,
  click,
  field,
  holdRequest,
  inChromium,
  loseReply,
  panel,
  pressTwice,
  shows,
  useConsole,
  writesOf,
} from "./browser.ts";

const reins = useReins();

inChromium("in Chromium", () => {
  const open = useConsole(reins);

  const refunding = () =>
    reins.world({
      model: { profile: "openai" },
      script: steps(call("refund", { amount: 500 }), (request) => ({
        text: `已退款 **${JSON.parse(results(request)[0].split("\n").at(-1)).paid}**`,
        chunkDelayMs: 5,
      })),
      tools: {
        refund: {
          approval: true,
          checks: [{ rule: "args.amount > 0", message: "above zero" }],
          handler: ({ args }) => ({ paid: args.amount }),
        },
      },
    });

  test("a task is run, its refund approved, its trace opened, and it is forked and added to a dataset", async () => {
    const world = await refunding();
    const page = await open(world, "playground");
    await page.getByLabel("Message").fill("请退款");
    await page.keyboard.press("Enter");
    await click(page, "Approve");
    await shows(panel(page, "Conversation"), /请退款[\s\S]*approve, by test[\s\S]*已退款 500/);
    await eventually(() => page.locator(".box:not(.idle) text").textContent()).toBe("completed");

    await panel(page, "Trace").getByText("refund", { exact: true }).click();
    await shows(panel(page, "refund"), /Arguments[\s\S]*"amount": 500[\s\S]*Result[\s\S]*"paid":\s?500/);
    await panel(page, "Trace").getByText("Step 2").click();
    await shows(panel(page, "Step 2"), /Cache miss\. The prompt is shorter[\s\S]*"paid":500[\s\S]*Reply\s+已退款/);
    await click(page, "Add to a dataset");
    for (const [rubric, said] of [
      ["Polite", /Added to refunds/],
      ["", /there already/],
    ]) {
      await field(page, "Dataset").fill("refunds");
      await field(page, "Rubric").fill(rubric);
      await click(page, "Add");
      await shows(page.getByRole("dialog"), said);
    }
    await click(page, "Close");
    expect((await world.api.get("/v1/datasets/refunds")).cases).toMatchObject([
      { input: "请退款", graders: [{ judge: "Polite" }] },
    ]);

    await click(page, "Fork from here");
    await shows(page.locator("main"), /Forked from[\s\S]*Forked here[\s\S]*已退款 500/);
    expect([world.sent("refund").length, await page.locator(".said del").count()]).toEqual([1, 0]);
  });

  test("two calls with one step's number each show their own prompt", async () => {
    const world = await reins.world({ script: inTurn({ status: 400, error: { message: "Refused" } }, "Answered") });
    const { id } = await world.run({ input: "First words" });
    await world.say(id, "Second words");
    const page = await open(world, `tasks/${id}`);
    const links = panel(page, "Conversation").getByRole("link", { name: "Step 1" });
    await links.first().click();
    await shows(panel(page, "Step 1"), /^(?![\s\S]*Second words)[\s\S]*Refused[\s\S]*First words/);
    await links.last().click();
    await shows(panel(page, "Step 1"), /Second words[\s\S]*Reply\s+Answered/);
  });

  test("a long task is drawn in part, and any step of it is reached by link, key, search or scrolling", async () => {
    const world = await reins.world({
      script: (request) => {
        const step = results(request).length + 1;
        return step === 80 ? "The end" : { text: `Page ${step} is next.`, ...call("read", { step }) };
      },
      tools: {
        read: {
          effect: "read",
          handler: ({ args }) => (args.step === 33 ? new Response("torn", { status: 404 }) : args),
        },
      },
      agent: { limits: { max_steps: 80 } },
    });
    const { id } = await world.run();
    const page = await open(world, `tasks/${id}`);
    const seen = async (text) => {
      const [line, pane] = await Promise.all(
        [panel(page, "Conversation").getByText(text, { exact: true }), page.locator(".conversation")].map((each) =>
          each.boundingBox(),
        ),
      );
      return line !== null && line.y >= pane.y && line.y < pane.y + pane.height;
    };
    await eventually(() => seen("The end")).toBe(true);
    expect(await page.locator(".call").count()).toBeLessThan(40);
    expect(await page.locator(".span").count()).toBeLessThan(40);

    await page.goto(`/#/tasks/${id}?step=50`);
    await eventually(() => seen("Page 50 is next.")).toBe(true);
    await shows(page.locator(".span [aria-current]"), /^Step 50/);
    await page.keyboard.press("j");
    await shows(panel(page, "read"), /"step": 50/);
    await page.keyboard.press("Escape");
    await panel(page, "read").waitFor({ state: "detached" });

    await page.getByRole("link", { name: "1 error" }).click();
    await eventually(() => page.locator(".span").count()).toBe(1);
    await page.locator(".span a").click();
    await shows(panel(page, "read"), /"step": 33[\s\S]*torn/);
    await page.locator(".conversation").evaluate((pane) => pane.scrollTo(0, 0));
    await eventually(() => seen("Page 1 is next.")).toBe(true);
  });

  test("markup from a model, a tool or a memory stays text, and an image is not fetched", async () => {
    const markup = `<img src=x onerror="window.ran=1"><script>window.ran=1</script>`;
    const answer = `${markup}\n\nSee ![pixel](${reins.url}/pixel) and [this](javascript:window.ran=1)`;
    const world = await reins.world({
      script: steps(call("look"), answer),
      tools: { look: { effect: "read", handler: () => ({ markup }) } },
    });
    const { id } = await world.run({ input: markup });
    await world.api.post("/v1/memories", { user: "u", items: [{ text: markup }] });
    const page = await open(world, `tasks/${id}?step=2`);
    await page.locator(".call summary").click();
    await shows(
      panel(page, "Conversation"),
      /<img src=x[\s\S]*"markup": "<img[\s\S]*<script>[\s\S]*!\[pixel\].*\[this\]\(javascript/,
    );
    expect(await page.locator("main :is(img, script, a[href^=javascript])").count()).toBe(0);
    await page.goto(`/#/memory?user=u`);
    await shows(panel(page, "Memories"), /<img src=x/);
    expect(await page.evaluate(() => [window.ran, document.images.length])).toEqual([undefined, 0]);
  });

  test("a workflow shows its graph, and a claim links to its source", async () => {
    const claim = (result) => ({
      claim: "Sales were 1200",
      source_id: /\[source (\S+)\]/.exec(result)[1],
      quote: "sold 1,200 units",
      confidence: 0.9,
    });
    const reply = (request) =>
      results(request).length
        ? JSON.stringify({ claims: results(request).map(claim), missing_info: [] })
        : call("search");
    const world = await teamOn(reins)({
      agents: { researcher: { tools: ["search"], reply } },
      tools: { search: { effect: "read", handler: () => ({ text: "We sold 1,200 units in May." }) } },
      workflow: { steps: [{ id: "research", agent: "researcher", verify: { sources: true } }] },
    });
    const page = await open(world, `tasks/${(await world.flow()).id}`);
    await panel(page, "Workflow")
      .locator("rect")
      .click({ position: { x: 5, y: 10 } });
    await panel(page, "Workflow").locator(".claims a").click();
    await shows(page.locator("mark"), /^sold 1,200 units$/);

    await panel(page, "Trace").getByText("search", { exact: true }).click();
    await shows(panel(page, "search"), /Open its task[\s\S]*Result[\s\S]*units in May/);
    await click(page, "Fold research");
    await eventually(() => page.locator(".span .name").allInnerTexts()).toEqual([expect.any(String), "research"]);
  });

  test("a file is previewed only as text, and downloaded as it is", async () => {
    const world = await reins.world();
    const { id } = await world.run();
    const { tasks } = new ReinsClient({ url: reins.url, key: world.api.key });
    const image = Buffer.from([0x89, 0x50, 0x4e, 0x47, 0, 0xff]);
    const files = {
      "a.html": ['<img src=x onerror="window.ran=1">', /<img src=x/],
      "图/b.png": [image, /not UTF-8 text/],
      "big.txt": ["页".repeat(50_000), /页页\s+This is only its start/],
      "excel.csv": [Buffer.from("\uFEFF名称", "utf16le"), /名称/],
      empty: ["", /is empty/],
    };
    for (const [path, [content]] of Object.entries(files)) await tasks.putFile(id, path, content);
    const page = await open(world, `tasks/${id}`);
    const rowOf = (path) => panel(page, "Files").getByRole("listitem").filter({ hasText: path });
    for (const [path, [, shown]] of Object.entries(files)) {
      await button(page, path).click();
      await shows(rowOf(path), shown);
    }
    expect(await page.evaluate(() => [window.ran, document.images.length])).toEqual([undefined, 0]);
    const [download] = await Promise.all([page.waitForEvent("download"), click(rowOf("b.png"), "Download")]);
    expect([download.suggestedFilename(), readFileSync(await download.path())]).toEqual(["b.png", image]);
  });

  test("a reviewer sees the author's files, and a source id in prose opens at the passage of its sentence", async () => {
    const idIn = (text) => /s\d+-\d+/.exec(text)[0];
    const found = (request) =>
      JSON.stringify({
        claims: [
          ["Sales were 1200", "Sold 1200 units"],
          ["There are 31 shops", "Has 31 SHOPS"],
        ].map(([claim, quote]) => ({
          claim,
          quote: quote.replace("1200", "1,200"),
          confidence: 1,
          source_id: idIn(results(request)[0]),
        })),
        missing_info: [],
      });
    const report = ({ input }) => `Sales were **1,200** [${idIn(input)}]. It has 31 shops.[${idIn(input)}]\n\nYes, 31.`;
    const write = (request) => call("reins_write_file", { path: "report.md", content: report(request) });
    const world = await teamOn(reins)({
      agents: {
        researcher: { tools: ["search"], reply: steps(call("search"), found) },
        writer: { files: true, reply: steps(write, report, report) },
        critic: () => JSON.stringify({ score: 0.5, issues: ["Dull", "Short"], met: [1] }),
      },
      tools: { search: { effect: "read", handler: () => ({ text: "It sold 1,200 units, and has 31 shops." }) } },
      workflow: {
        steps: [
          { id: "research", agent: "researcher", verify: { sources: true } },
          {
            id: "write",
            agent: "writer",
            input: "${steps.research.output}",
            verify: { grounded: true },
            review: { agent: "critic", max_rounds: 2 },
          },
        ],
      },
    });
    const { id } = await world.flow();
    await shows((await open(await world.keyWith("approve"), "inbox")).getByRole("article"), /needs the scope read/);
    const page = await open(world, `tasks/${(await world.children(id))[1]}`);
    await shows(panel(page, "Files"), /report.md\s+not accepted/);

    await page.goto("/#/inbox");
    await shows(page.getByRole("article"), /author's files\s+report.md\s+not accepted/);
    await button(page, "report.md").click();
    await page.locator(".file a").last().click();
    await shows(page.locator("mark"), /^has 31 shops$/);
    expect(await panel(page, "Files").count()).toBe(0);
    await click(page, "Approve");
    await shows(panel(page, "Files"), /report.md\s+\d+ B/);

    await page.goto(`/#/tasks/${id}?node=write`);
    await shows(
      panel(page, "Workflow"),
      /Grounded figures: 6, cited: 4\. Review: 0.5 after 2 rounds. Issues met: 1 of 2/,
    );
    await panel(page, "Workflow").locator(".cite").first().click();
    await shows(page.locator("mark"), /^sold 1,200 units$/);
    await page.goto(`/#/tasks/${id}?node=research`);
    await panel(page, "Workflow").locator(".claims a").last().click();
    await shows(page.locator("mark"), /^has 31 shops$/);
  });

  test("a task of 1,000 items shows what it waits for and until when, is woken, and shows its progress", async () => {
    const script = steps(
      call("reins_checklist", { done: [1, 2] }),
      call("wait", { signal: "paid:7", for_s: 172_800 }),
      call("wait", { for_s: 3600 }),
      call("reins_checklist", { done: [3] }),
      call("wait", { for_s: 7200 }),
    );
    const world = await reins.world({ script, agent: { tools: ["wait"] } });
    const checklist = Array.from({ length: 1000 }, (_, index) => `Remind INV-${index + 1}`);
    const start = new Date(Date.now() + 3 * 86_400_000);
    const { id } = await world.run({ checklist, start_at: start.toISOString() });
    const page = await open(world, `tasks/${id}`, { timezoneId: "UTC" });
    const card = page.locator(".pending:not(.settled)");
    const day = start.toLocaleDateString("en", { dateStyle: "medium", timeZone: "UTC" });
    for (const shown of [
      new RegExp(`wakes in 3d[^]*It starts on ${day}.*UTC`),
      /wakes in 2d[\s\S]*paid:7\s+It waits for this signal until/,
      /It sleeps until/,
    ]) {
      await shows(card, shown);
      await click(card, "Wake now");
    }
    const list = panel(page, "Checklist");
    await shows(list, /3 of 1,000 done/);
    expect(
      results(world.requests.at(-1))
        .join()
        .match(/"woken_by": ?"person"/g),
    ).toHaveLength(2);
    expect(await list.locator("li").count()).toBe(10);
    await field(list, "items").selectOption("open");
    await button(list, "Show all 997").click();
    await eventually(() => list.locator("li").count()).toBe(997);
    await field(list, "item").fill("inv-1000");
    await page.keyboard.press("Enter");
    await eventually(() => list.locator("li .text").allInnerTexts()).toEqual(["Remind INV-1000"]);
  });

  test("a double click on Resume does not cancel, and a later click does", async () => {
    const world = await reins.world({ script: () => ({ status: 401 }) });
    const page = await open(world, `tasks/${(await world.run()).id}`);
    await shows(panel(page, "Conversation"), /Failed: provider auth/);
    world.script = () => new Promise(() => {});
    const writes = writesOf(page);
    await pressTwice(button(page, "Resume"), () => button(page, "Cancel").waitFor());
    await shows(panel(page, "Conversation"), /Resumed\s+Step 1/);
    expect(writes).toEqual([expect.stringMatching(/resume$/)]);
    await click(page, "Cancel");
    await shows(panel(page, "Conversation"), /Cancelled/);
    expect(await page.locator(".live").count()).toBe(0);
  });

  test("the playground makes one task after a lost reply and a reload, and keeps what is typed during a send", async () => {
    const world = await reins.world();
    const page = await open(world, "playground");
    await loseReply(page, "**/v1/tasks");
    await field(page, "Message").fill("First");
    await page.keyboard.press("Enter");
    await shows(page.getByRole("alert"), /No answer came/);
    await page.reload();
    expect(await field(page, "Message").inputValue()).toBe("First");
    let release = await holdRequest(page, "**/v1/tasks");
    await field(page, "Message").press("End");
    await page.keyboard.press("Enter");
    await page.keyboard.insertText("第二句");
    release();
    await shows(panel(page, "Conversation"), /First[\s\S]*Done/);
    expect((await world.api.get("/v1/tasks")).data).toHaveLength(1);
    expect(await field(page, "Message").inputValue()).toBe("第二句");

    release = await holdRequest(page, "**/messages");
    await click(page, "Send");
    await field(page, "Message").press("End");
    await page.keyboard.insertText("Third");
    release();
    await shows(panel(page, "Conversation"), /第二句/);
    await eventually(() => field(page, "Message").inputValue()).toBe("Third");
  });

  test("the playground runs no other agent than the one named, names a fault in JSON, and rounds no id", async () => {
    const world = await reins.world();
    const page = await open(world, "playground?of=agents/suport");
    await shows(page.locator("main"), /There is no agents\/suport/);
    expect(await field(page, "Message").count()).toBe(0);
    await page.getByRole("link", { name: "Choose another" }).click();
    await field(page, "Message").fill('{"ticket": 1,}');
    await page.keyboard.press("Enter");
    await shows(page.getByRole("alert"), /not valid JSON. It has a comma before a closing bracket/);
    await field(page, "Message").fill('{"ticket": 1234567890123456789}');
    await page.keyboard.press("Enter");
    await shows(panel(page, "Conversation"), /1234567890123456789[\s\S]*Done/);
    expect(world.requests[0].messages[0].text).toContain("1234567890123456789");
  });

  test("a cancelled approval is no error, a held or repeated call says so, and a replaced message is marked", async () => {
    const calls = ["pay", "pay", "refund", "mail"].map((name) => ({ name, args: {} }));
    const world = await reins.world({
      script: () => ({ calls }),
      tools: { pay: {}, refund: { approval: true }, mail: {} },
    });
    const { id } = await world.run({ input: "Old words" });
    const page = await open(world, `tasks/${id}`);
    await shows(
      panel(page, "Conversation"),
      /repeat, not sent[\s\S]*refund[\s\S]*waiting[\s\S]*mail[\s\S]*held for an earlier call/,
    );
    await click(page, "Cancel");
    await shows(panel(page, "Trace"), /refund cancelled/);
    await shows(page.getByRole("article"), /It was closed, because its run ended/);
    expect(await page.locator(".span.error").count()).toBe(0);
    expect(await page.locator("main").innerText()).not.toMatch(/error/i);

    const fork = await world.api.post(`/v1/tasks/${id}/fork?wait=60`, { step: 1, input: "New words" });
    await page.goto(`/#/tasks/${fork.id}`);
    await shows(panel(page, "Conversation"), /Replaced by the fork's input.*\s+Old words[\s\S]*New words/);
    expect(await page.locator(".said del").allInnerTexts()).toEqual(["Old words"]);
  });

  test("a skipped step says so, and a value that came by reference is read on request", async () => {
    const world = await teamOn(reins)({
      tools: { read: { effect: "read", handler: () => ({ text: "页".repeat(900_000) }) } },
      workflow: {
        steps: [
          { id: "never", when: "false", tool: "read", input: {} },
          { id: "all", for_each: [1, 2, 3, 4, 5], tool: "read", input: {} },
        ],
      },
    });
    const page = await open(world, `tasks/${(await world.flow()).id}?node=all`);
    await shows(panel(page, "Conversation"), /Step never was skipped/);
    await page.getByRole("link", { name: "never: skipped" }).waitFor();
    await panel(page, "Workflow").getByText("A large value, of about 4.5M characters").click();
    await panel(page, "Workflow")
      .getByRole("button", { name: /^Show all 4,500/ })
      .waitFor();
  });

  test("a task whose call failed is found and is not green, a user is found in any case, and rows hold under a pointer", async () => {
    const world = await reins.world({
      script: ({ messages }) => (messages.at(-1).text.startsWith("Refund") ? call("refund") : "Done"),
      tools: { refund: { handler: () => new Response("No such order", { status: 422 }) } },
    });
    await world.run({ input: "Hello", user: "bob" });
    await world.run({ input: "Refund it", user: "ada" });
    const page = await open(world, "tasks");
    const rows = page.locator("tbody tr");
    await shows(rows.first(), /completed[\s\S]*Unsuccessful call: refund/);
    expect(await rows.locator(".badge").evaluateAll((all) => all.map(({ className }) => className))).toEqual([
      "badge warn",
      "badge good",
    ]);
    await rows.first().hover();
    await world.run({ input: "Newest" });
    await button(page, "Show 1 new").waitFor();
    expect(await rows.count()).toBe(2);
    await page.mouse.move(0, 0);
    await shows(rows.first(), /Newest/);

    await field(page, "show").selectOption("With a failed call");
    await eventually(() => rows.allInnerTexts()).toEqual([expect.stringContaining("Refund it")]);
    await page.goto("/#/tasks?user=Ada");
    await page.locator(".similar").getByRole("link", { name: "ada" }).click();
    await eventually(() => rows.allInnerTexts()).toEqual([expect.stringContaining("Refund it")]);
  });

  test("a message keeps its key through a 429, and the same words typed afresh are a new one", async () => {
    const world = await reins.world();
    const { id } = await world.run();
    const page = await open(world, `tasks/${id}`);
    const heard = async () => (await world.events(id)).filter(({ input }) => input === "yes").length;
    await loseReply(page, "**/messages");
    await field(page, "Message").fill("yes");
    await click(page, "Send");
    await shows(page.getByRole("alert"), /No answer/);
    const json = { error: { code: "rate_limited", message: "Slow down" } };
    await page.route("**/messages", (route) => route.fulfill({ status: 429, json }), { times: 1 });
    await click(page, "Send");
    await shows(page.getByRole("alert"), /Slow down/);
    await loseReply(page, "**/messages");
    await click(page, "Send");
    await shows(page.getByRole("alert"), /No answer/);
    expect(await heard()).toBe(1);

    await field(page, "Message").fill("");
    await field(page, "Message").fill("yes");
    await click(page, "Send");
    await eventually(heard).toBe(2);
  });
});
