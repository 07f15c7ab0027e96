import { expect, test } from "vitest";
import { call, eventually, steps, useReins } from "../support/reins.ts";
import {
  button,
  click,
  confirm,
  field,
  holdRequest,
  inChromium,
  loseReply,
  panel,
  pressTwice,
  shows,
  useConsole,
} from "./browser.ts";

const reins = useReins();

inChromium("in Chromium", () => {
  const open = useConsole(reins);

  test("a definition shows its fault on its line, and is saved, compared, promoted and restored", async () => {
    const world = await reins.world();
    const page = await open(world, "definitions/agents/agent");
    const stored = await page.getByLabel("YAML").inputValue();
    await page.getByLabel("YAML").fill(`${stored}# A comment\n`);
    await click(page, "Save");
    await eventually(() => page.getByLabel("YAML").inputValue()).toBe(stored);
    await page.getByLabel("YAML").fill("instructions: [a\n");
    await shows(page.getByRole("alert"), /^Line 1/);
    await page.getByLabel("YAML").fill("instructions: Be brief.\nlimits:\n  max_step: 3\n");
    await click(page, "Save");
    await shows(page.getByRole("alert"), /^Line 3: .*Did you mean 'max_steps'/);
    await page.getByLabel("YAML").fill("instructions: Be brief.\n");
    await page.getByRole("link", { name: "All agents" }).click();
    await shows(page.locator("tbody"), /unsaved/);
    page.on("dialog", (dialog) => dialog.accept());
    await page.reload();
    await page.goBack();
    expect(await page.getByLabel("YAML").inputValue()).toBe("instructions: Be brief.\n");
    await click(page, "Save");
    await page.getByRole("link", { name: "Changes" }).click();
    await shows(page.locator(".diff"), /− instructions: Help the user\.[\s\S]*\+ instructions: Be brief\./);
    await confirm(page, "Promote…", "Promote");
    await confirm(page, "Restore");
    await eventually(() => world.api.get("/v1/agents/agent")).toMatchObject({
      version: 3,
      instructions: "Help the user.",
      labels: { production: 2 },
    });
  });

  test("an unsaved rule is backtested, and a change opens its task at the call", async () => {
    const script = steps(call("refund", { amount: 20 }), call("refund", { amount: 90 }), "Sent as RF-77777");
    const world = await reins.world({ tools: { refund: {} }, script });
    await world.run();
    const page = await open(world, "definitions/tools/refund");
    const found = panel(page, "Backtest");
    const stored = await field(page, "YAML").inputValue();
    const withRule = (rule) =>
      field(page, "YAML").fill(`checks:\n  - {rule: ${rule}, message: <b>Too much}\n${stored}`);
    await withRule("args.amount <");
    await click(page, "Backtest");
    await shows(found.getByRole("alert"), /^Line 2: checks\.0\.rule/);
    await withRule("args.amount < 50");
    await click(page, "Backtest");
    await shows(
      found.locator("tbody"),
      /^refund 2\.0\s+allowed\s+refused\s+<b>Too much \(you sent amount = 90\)\s+args\.amount < 50$/,
    );
    await found.getByRole("link", { name: "refund 2.0" }).click();
    await shows(page.locator(".chosen-details"), /Arguments\s+\{\s+"amount": 90/i);
    await page.goBack();
    await shows(found, /refund 2\.0/);
    await withRule("args.amount < 100");
    await shows(found, /has changed since/);
    await click(page, "Backtest");
    await shows(found.getByRole("status"), /No call or answer/);
    expect((await world.api.get("/v1/tools/refund")).version).toBe(1);

    await page.goto("/#/definitions/agents/agent");
    await shows(page.locator("h1"), /^agent$/);
    await field(page, "YAML").fill("instructions: Hi\nanswer: {grounded: true}\n");
    await click(page, "Backtest");
    await found.getByRole("link", { name: "Answer of step 3" }).click();
    await shows(page.locator(".chosen-details"), /RF-77777/);
  });

  test("a save over a colleague's is refused with the difference, and a merge keeps both", async () => {
    const world = await reins.world({ tools: { refund: {} } });
    const page = await open(world, "definitions/tools/refund");
    const stored = await field(page, "YAML").inputValue();
    const mine = stored.replace("The refund tool", "退款工具").replace("timeout_s: 30", "timeout_s: 5");
    await field(page, "YAML").fill(mine);
    // The colleague saves while this save is on its way, so only the server can refuse it.
    const release = await holdRequest(page, "**/v1/tools/refund");
    await click(page, "Save");
    await world.tool("refund", { approval: true, timeout_s: 9 });
    release();
    await shows(
      page.locator(".conflict"),
      /Version 2 was saved after you began[\s\S]*\+ approval: true[\s\S]*both changed timeout_s/,
    );
    expect(await field(page, "YAML").inputValue()).toBe(mine);
    expect(await button(page, "Save").isDisabled()).toBe(true);
    await click(page, "Merge, and keep mine");
    await click(page, "Save");
    await eventually(() => world.api.get("/v1/tools/refund")).toMatchObject({
      version: 3,
      approval: true,
      description: "退款工具",
      timeout_s: 5,
    });
  });

  test("a promotion shows the tool that changed, and two presses on Roll back go back one release", async () => {
    const world = await reins.world({ tools: { refund: {} } });
    const label = "/v1/agents/agent/labels/production";
    for (const timeout_s of [1, 2]) {
      await world.tool("refund", { timeout_s });
      await world.api.put(label, { version: 1 });
    }
    await world.tool("refund", { timeout_s: 2, approval: true });
    const page = await open(world, "definitions/agents/agent");
    const dialog = page.getByRole("dialog");
    await click(page, "Promote…");
    await shows(dialog, /tool refund: version 3 → 4[\s\S]*\+ approval: true/);
    await click(dialog, "Promote");
    await shows(panel(page, "Labels"), /tools\/refund@4/);
    await click(page, "Roll back");
    await shows(dialog, /version 4 → 3[\s\S]*− approval: true/);
    await pressTwice(button(dialog, "Roll back"), () => dialog.waitFor({ state: "detached" }));
    await shows(panel(page, "Labels"), /tools\/refund@3/);
    expect((await world.api.get(label)).frozen).toContain("tools/refund@3");
  });

  test("a connection is made from its template, once the secret that it names exists", async () => {
    const world = await reins.world();
    const page = await open(world, "definitions/connections?new=1");
    await field(page, "Name").fill("shop");
    await click(page, "Save");
    await shows(page.getByRole("alert"), /CLIENT_SECRET/);
    await world.api.put("/v1/secrets/CLIENT_SECRET", { value: "the-clients-own-secret" });
    await click(page, "Save");
    await button(page, "Archive").waitFor();
    expect((await world.api.get("/v1/connections/shop")).type).toBe("client_credentials");
  });

  test("a new definition's name is blamed on no line and overwrites nothing, and one is archived and brought back", async () => {
    const world = await reins.world();
    const page = await open(world, "definitions/agents?new=1");
    for (const [name, refusal] of [
      ["my agent", /^name: Use 1 to 128/],
      ["agent", /'agent' exists already/],
    ]) {
      await field(page, "Name").fill(name);
      await click(page, "Save");
      await shows(page.getByRole("alert"), refusal);
    }
    await field(page, "Name").fill("mine");
    await click(page, "Save");
    await confirm(page, "Archive");
    expect((await world.api.get("/v1/agents/mine")).archived).toBe(true);
    await page.goto("/#/definitions/agents?show=archived");
    await page.getByRole("link", { name: "mine" }).click();
    await confirm(page, "Bring back");
    expect(await world.api.get("/v1/agents/mine")).toMatchObject({ archived: false, version: 1 });
  });

  test("the oldest version and the oldest change of memory are reached through their pages", async () => {
    const world = await reins.world();
    const each = (count, make) => Promise.all(Array.from({ length: count }, (_, n) => make(n)));
    await world.api.post("/v1/memories", { user: "u", items: [{ text: "The first of all" }] });
    await each(30, (n) => world.api.post("/v1/memories", { user: "u", items: [{ text: `Fact ${n}` }] }));
    await each(20, (n) => world.api.put("/v1/agents/agent", { instructions: `Draft ${n}` }));
    const page = await open(world, "definitions/agents/agent");
    await page.getByRole("link", { name: "Next page" }).click();
    await page.getByRole("link", { name: "Version 1", exact: true }).click();
    await shows(panel(page, "Version 1, as it was saved"), /Help the user/);
    await page.goto("/#/memory?user=u");
    await panel(page, "Changes").getByRole("link", { name: "Next page" }).click();
    await eventually(() => panel(page, "Changes").locator("li").count()).toBe(1);
    await panel(page, "Changes").getByRole("link", { name: "add +1" }).click();
    await shows(panel(page, "Changes"), /The first of all/);
  });

  test("a large dataset is listed in part, and is edited only on request", async () => {
    const world = await reins.world();
    await world.api.put(
      "/v1/datasets/large",
      Array.from({ length: 301 }, (_, index) => ({ input: `Case ${index}` })),
    );
    const page = await open(world, "definitions/datasets/large");
    await shows(panel(page, "Version 1"), /The first 50 of 301 cases[\s\S]*Case 49$/);
    await page.getByRole("link", { name: "edit it here" }).click();
    expect(await page.getByLabel("YAML").inputValue()).toContain("Case 300");
  });

  test("a memory is added, corrected, found, removed and brought back, and another user shows none of it", async () => {
    const world = await reins.world();
    const page = await open(world, `memory?user=${encodeURIComponent("李")}`);
    const dialog = page.getByRole("dialog");
    const write = async (opener, text) => {
      await click(page, opener);
      await dialog.locator("textarea").fill(text);
      await click(dialog, "Save");
      await dialog.waitFor({ state: "detached" });
    };
    const texts = async () => (await world.api.get("/v1/memories?kind=fact&user=李")).data.map(({ text }) => text);
    await write("Add", "我住在东京");
    await write("Correct", "我住在利马");
    expect(await texts()).toEqual(["我住在利马"]);
    await field(page, "search").fill("住在");
    await page.keyboard.press("Enter");
    await shows(panel(page, "Best matches"), /利马[\s\S]*words \d\.\d\d/);
    await panel(page, "Best matches").getByText("History").click();
    await shows(panel(page, "History"), /东京[\s\S]*superseded/);
    await confirm(page, "Remove");
    expect(await texts()).toEqual([]);
    await confirm(page, "Revert");
    expect(await texts()).toEqual(["我住在利马"]);
    await write("Edit", "喜欢喝茶");
    await shows(panel(page, "Profile"), /喜欢喝茶/);

    const withHistory = page.url();
    await field(page, "user").fill("bob");
    await page.keyboard.press("Enter");
    await shows(panel(page, "Profile"), /None yet/);
    expect(await page.locator("main").innerText()).not.toMatch(/利马|东京|History/);
    await page.goto(withHistory.replace(encodeURIComponent("李"), "bob"));
    await shows(panel(page, "History"), /no such memory/);

    await page.goto("/#/memory?pool=manuals");
    await click(page, "Add a document");
    await field(dialog, "Name").fill("水壶/说明");
    await dialog.locator("textarea").fill("每月除垢一次。");
    await click(dialog, "Save");
    await shows(panel(page, "Memories"), /每月除垢/);
    await confirm(panel(page, "Documents"), "Remove");
    expect((await world.api.get("/v1/pools/manuals/documents")).data).toEqual([]);
    await click(page, "Upload files");
    await dialog.locator("input[type=file]").setInputFiles([
      { name: "broken.pdf", mimeType: "application/pdf", buffer: Buffer.from("%PDF-") },
      { name: "prices.csv", mimeType: "application/vnd.ms-excel", buffer: Buffer.from("Item;Price\n水壶;39,9") },
    ]);
    await click(dialog, "Upload");
    await shows(dialog, /The PDF is damaged[\s\S]*1 chunk/);
    await page.keyboard.press("Escape");
    await shows(panel(page, "Memories"), /水壶 \| 39,9/);
    await write("Edit", "水壶保修两年");
    await shows(panel(page, "Profile"), /水壶保修两年/);
    expect((await world.api.get("/v1/pools/manuals/profile")).text).toBe("水壶保修两年");
  });

  test("an eval that fails says so, and a comparison lists its regressions with the versions that ran", async () => {
    const world = await reins.world({ tools: { pay: {} } });
    await world.api.put("/v1/datasets/basics", [{ id: "hello", input: "Hi", expected: "Done" }]);
    const first = await world.api.post("/v1/evals?wait=60", { dataset: "basics", agent: "agent", trials: 2 });
    await world.run();
    await world.tool("pay", { approval: true });
    world.script = () => "Worse";
    const page = await open(world, "evals");
    await field(page, "Dataset").fill("basics");
    await field(page, "Name").fill("agent");
    await loseReply(page, "**/v1/evals");
    await click(page, "Run");
    await shows(page.getByRole("alert"), /No answer came/);
    await click(page, "Run");
    await shows(page.locator("main"), /agent@1 on basics@1\s+failed[\s\S]*No trial passed[\s\S]*may be wrong/);
    expect((await world.api.get("/v1/evals")).data).toHaveLength(2);
    await field(page, "Compare with").selectOption(first.id);
    await shows(
      panel(page, "Comparison"),
      /Against agent@1 on basics@1[\s\S]*Regressed: 1\s+hello\s+100% → 0%[\s\S]*tool pay: version 1 → 2/,
    );
    await shows(panel(page, "Figures"), /Pass rate\s+0%\s+100%/);
    expect(await page.locator("main").innerText()).not.toContain("may be wrong");
    await page.getByRole("link", { name: "overview" }).click();
    await eventually(() => page.locator("canvas").count()).toBe(4);
  });
});
