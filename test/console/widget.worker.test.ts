import { request as forward } from "node:http";
import { gzipSync } from "node:zlib";
import axe from "axe-core";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { ReinsClient } from "../../client/index.ts";
import { sendJson, serve } from "../../testing/stand-in/loopback.ts";
import { needGrant } from "../support/grants.ts";
import { call, eventually, inTurn, results, steps, useReins } from "../support/reins.ts";
import { button, click, field, inChromium, loseReply, PHONE, panel, shows, useConsole } from "./browser.ts";

const reins = useReins({ vars: { USER_MESSAGES_PER_DAY: "8" } });
const said = (request) => request.messages.findLast(({ text }) => text.includes("Now: ")).text.split("\n")[0];
const echo = (request) => `Re ${said(request)}`;

const GIF = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7";

/** A reply that stops after its first words until it is let go. */
function held(first, rest) {
  const gate = Promise.withResolvers();
  const chunk = (delta, finish_reason) => JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] });
  async function* live() {
    yield chunk({ content: first });
    await gate.promise;
    yield* [chunk({ content: rest }, "stop"), "[DONE]"];
  }
  return { release: gate.resolve, reply: { live: live() } };
}

test("the widget is at most 40 KB gzipped, and any site may load it", async () => {
  const response = await fetch(`${reins.url}/widget.js`);
  const script = await response.text();
  expect(script).toContain("reins-chat");
  expect(gzipSync(script).length).toBeLessThanOrEqual(40_000);
  expect(response.headers.get("access-control-allow-origin")).toBe("*");
  expect(response.headers.get("cache-control")).not.toContain("immutable");
});

inChromium("in Chromium", () => {
  const openConsole = useConsole(reins);
  const open = new Set();
  const visits = [];
  let [proxy, site, nextToken] = [];

  // Reins is behind a proxy under a path prefix, and the site is on another origin with a strict policy.
  beforeAll(async () => {
    proxy = await serve(async (incoming, outgoing) => {
      const { url, method, headers } = incoming;
      if (!url.startsWith("/ai/")) return void outgoing.writeHead(404).end();
      open.add(outgoing);
      const onward = forward(reins.url + url.slice(3), { method, headers, agent: false }, (reply) => {
        outgoing.writeHead(reply.statusCode, reply.headers).flushHeaders();
        reply.pipe(outgoing);
      });
      outgoing.on("close", () => open.delete(outgoing) && onward.destroy());
      incoming.pipe(onward.on("error", () => outgoing.destroy()));
    });
    site = await serve(async ({ url }, outgoing) => {
      if (url === "/token") return sendJson(outgoing, ...(await nextToken()));
      const { token, lang = "en", type = "" } = Object.fromEntries(new URL(url, site.url).searchParams);
      outgoing.writeHead(200, {
        "content-type": "text/html; charset=utf-8",
        "content-security-policy": `default-src 'none'; script-src ${proxy.url}; connect-src 'self' ${proxy.url}; require-trusted-types-for 'script'`,
      });
      outgoing.end(`<!doctype html><html lang="${lang}"><title>Shop</title><meta name="viewport" content="width=device-width">
        <script src="${proxy.url}/ai/widget.js" type="${type}"></script><reins-chat agent="agent" token="${token}"></reins-chat>`);
    });
  });
  afterEach(async () => {
    for (const { context, faults } of visits.splice(0)) {
      await context.close();
      expect(faults).toEqual([]);
    }
  });
  afterAll(() => Promise.all([proxy.close(), site.close()]));

  const clientOf = ({ api }) => new ReinsClient({ url: reins.url, key: api.key });
  const tokenFor = async (world, user = "li") => (await clientOf(world).users.token(user, { agents: ["agent"] })).token;
  const cut = () => open.forEach((outgoing) => void outgoing.destroy());

  async function visit(options, { query = "", user, ...device } = {}) {
    const world = await reins.world(options);
    const context = await openConsole.browser().newContext(device);
    context.setDefaultTimeout(20_000);
    const faults = [];
    visits.push({ context, faults });
    context.on("weberror", (error) => faults.push(error.error().stack));
    context.on("console", (message) => /Content Security|Trusted/i.test(message.text()) && faults.push(message.text()));
    const page = await context.newPage();
    await page.goto(`${site.url}/?token=${await tokenFor(world, user)}${query}`);
    const box = page.getByRole("textbox");
    return {
      world,
      page,
      box,
      alert: page.getByRole("alert"),
      reads: (...lines) =>
        eventually(() => page.locator(".messages :is(.text, .status, .file)").allInnerTexts()).toEqual(lines),
      async say(text) {
        await page.locator("button[type=submit]").waitFor();
        await box.fill(text);
        await box.press("Enter");
      },
      setToken: (token) =>
        page.locator("reins-chat").evaluate((chat, value) => void Object.assign(chat, { token: value }), token),
      task: async () => world.rest((await world.api.get("/v1/tasks")).data[0].id),
    };
  }

  test("an answer streams through a reload, a cut and a reset, with no text lost or repeated", async () => {
    const [first, second] = [held("One, ", "two"), held("Uno, ", "dos")];
    const { world, page, box, say, reads } = await visit({ script: inTurn(first.reply, second.reply, echo) });
    await say("Count");
    await reads("Count", "One, ");
    await box.fill("Half typed");
    await page.reload();
    await reads("Count", "One, ");
    expect(await box.inputValue()).toBe("Half typed");
    await Promise.all([page.waitForResponse(/\/stream$/), cut()]);
    await reads("Count", "One, ");
    await world.object((await world.api.get("/v1/tasks")).data[0].id, "crash");
    await reads("Count", "Uno, ");
    for (const { release } of [first, second]) release();
    await reads("Count", "Uno, dos");
    await shows(page.locator("[aria-live]"), /^Uno, dos$/);

    await loseReply(page, "**/chat/agent");
    await say("Lost reply");
    await reads("Count", "Uno, dos", "Lost reply", "Re Lost reply");
    await page.route("**/chat/agent", (route) => route.abort());
    await say("Never left");
    await shows(page.getByRole("alert"), /connection was lost/);
    await page.goto(`${site.url}/?token=`);
    await page.unrouteAll();
    await page.goBack();
    await reads("Count", "Uno, dos", "Lost reply", "Re Lost reply", "Never left", "Re Never left");
    expect(world.requests).toHaveLength(4);
  });

  test("Stop cancels, a failed answer is tried again, and a refused message comes back to be edited", async () => {
    const { release, reply } = held("Long ", "story");
    const script = inTurn(reply, { status: 400, error: "INTERNAL" }, "Short", echo);
    const { world, page, box, alert, say, reads, task } = await visit({ script }, { query: "&type=module" });
    await say("Tell");
    await reads("Tell", "Long ");
    await button(page, "Stop").click();
    await button(page, "Try again").waitFor();
    release();
    expect((await task()).status).toBe("cancelled");
    await button(page, "Try again").click();
    await reads("Tell", "Something went wrong on our side.");
    await button(page, "Try again").click();
    await reads("Tell", "Short");
    const staff = await openConsole(world, `tasks/${(await task()).id}`);
    await shows(panel(staff, "Conversation"), /Short/);
    expect(await staff.locator(".said").allInnerTexts()).toEqual(["Tell"]);

    await button(page, "New chat").click();
    await page.reload();
    await say("Afresh");
    await reads("Afresh", "Re Afresh");
    const same = new ReinsClient({ url: reins.url, key: await tokenFor(world) });
    for (let sent = 4; sent < 8; sent++) await same.tasks.create({ agent: "agent", input: "Hi" });
    await say("One too many");
    await shows(alert, /too many messages/);
    expect(await box.inputValue()).toBe("One too many");
    await reads("Afresh", "Re Afresh");
  });

  test("an expired token is renewed with nothing lost, and the next person sees nothing", async () => {
    const { world, page, box, alert, say, reads, setToken } = await visit({ script: echo });
    await say("Mine");
    await reads("Mine", "Re Mine");
    // The text shows before the widget has read that the run is over, which it cannot do with an expired token.
    await page.locator("button[type=submit]").waitFor();
    await page.evaluate(() => addEventListener("reins-token", () => Object.assign(window, { wasAsked: true })));
    await setToken("expired");
    await eventually(() => page.evaluate("window.wasAsked")).toBe(true);
    await say("Kept");
    await box.fill("Private draft");
    nextToken = () => [403, {}];
    await page.locator("reins-chat").evaluate((chat) => chat.setAttribute("token-url", "/token"));
    await shows(alert, /sign in again/);
    const outage = [[502, {}]];
    nextToken = async () => outage.pop() ?? [200, { token: await tokenFor(world) }];
    await button(page, "Try again").click();
    await reads("Mine", "Re Mine", "Kept", "Re Kept");
    expect([await box.inputValue(), await alert.innerText()]).toEqual(["Private draft", ""]);

    await setToken(await tokenFor(world, "bo"));
    await reads();
    expect(await box.inputValue()).toBe("");
    await say("Bo's");
    await reads("Bo's", "Re Bo's");
    await button(page, "New chat").click();
    await page.reload();
    await reads("Mine", "Re Mine", "Kept", "Re Kept");
  });

  test("on a phone in Chinese: the input method, files, safe Markdown, a client tool and a question", async () => {
    const markdown = `**注意：**请看 [帮助](https://example.com/help) [坏](javascript:alert(1)) ![x](https://example.com/pixel) <img src=x>\n\n\`\`\`\n${"wide ".repeat(40)}\n\`\`\``;
    const script = steps(
      call("locate", { hint: 1 }),
      call("ask_user", { question: "哪个门？", options: ["前门", "后门"] }),
      (request) => `${results(request).join(" ")}\n\n${markdown}`,
    );
    const locate = { client: true, effect: "read", parameters: { type: "object" } };
    const { world, page, box, alert, reads, task } = await visit(
      { script, tools: { locate }, agent: { tools: ["locate", "ask_user"] } },
      { ...PHONE, query: "&lang=zh-CN", timezoneId: "Asia/Shanghai" },
    );
    await page.evaluate(() => {
      window.asked = [];
      addEventListener("reins-tool", ({ detail: { name, args, respond } }) => {
        window.asked.push([name, args]);
        respond(Promise.resolve("苏州"));
      });
    });
    await box.fill("送货");
    for (const init of [{ isComposing: true }, { keyCode: 229 }])
      await box.dispatchEvent("keydown", { key: "Enter", ...init });
    expect(await box.inputValue()).toBe("送货");

    const paste = (sizes) =>
      box.evaluate((element, megabytes) => {
        const clipboardData = new DataTransfer();
        for (const [index, size] of megabytes.entries())
          clipboardData.items.add(new File([new Uint8Array(size * 2 ** 20)], `${index}.bin`));
        element.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
      }, sizes);
    await paste([9, 7, 7, 7]);
    await shows(alert, /“0.bin”超过了 8 MB.*20 MB，请单独发送“3.bin”/s);
    for (const name of ["1.bin", "2.bin"]) await button(page, `移除“${name}”`).tap();
    const file = { name: "地址.txt", mimeType: "text/plain", buffer: Buffer.from("观前街 7 号") };
    const picture = { name: "门.gif", mimeType: "image/gif", buffer: Buffer.from(GIF, "base64") };
    await page.locator("input[type=file]").setInputFiles([file, picture]);
    await button(page, "发送").tap();
    await button(page, "后门").tap();
    await reads(
      "地址.txt",
      "图片",
      "送货",
      "哪个门？",
      "后门",
      expect.stringMatching(/^苏州 后门.*!\[x\].*<img src=x>/s),
    );
    await button(page, "有帮助").waitFor();

    expect(await page.evaluate("window.asked")).toEqual([["locate", { hint: 1 }]]);
    expect([(await task()).timezone, JSON.stringify(world.requests[0].messages)]).toEqual([
      "Asia/Shanghai",
      expect.stringContaining("观前街 7 号"),
    ]);
    expect(await page.locator(".prose :is(a, img, strong)").allInnerTexts()).toEqual(["注意：", "帮助"]);
    await page.evaluate(axe.source);
    const faults = await page.evaluate(async () => {
      const { violations } = await window.axe.run({ preload: false, runOnly: ["wcag2a", "wcag2aa", "wcag22aa"] });
      const { scrollWidth, clientWidth } = document.querySelector("reins-chat").shadowRoot.querySelector(".pane");
      return [violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`), scrollWidth - clientWidth];
    });
    expect(faults).toEqual([[], 0]);
    await shows(
      panel(await openConsole(world, `tasks/${(await task()).id}`), "Conversation"),
      /送货 \[an image\] \[地址.txt\]/,
    );
  });

  test("an approval, a handover, staff's replies and a thumb pass between the widget and the console", async () => {
    const script = inTurn(
      call("refund", { card: "SECRET" }),
      "Refunded",
      call("transfer_to_human", { reason: "Angry" }),
      echo,
    );
    const refund = { approval: true, parameters: { type: "object" } };
    const { world, page, say, task } = await visit({
      script,
      tools: { refund },
      agent: { tools: ["refund", "transfer_to_human"] },
    });
    const talk = panel(page, "Conversation");
    // The approval below is found by polling. After it, the page gets the focus, which spares the pause.
    const soon = (text) =>
      eventually(() => page.evaluate(() => dispatchEvent(new Event("focus"))).then(() => talk.innerText())).toMatch(
        text,
      );
    await say("Refund");
    await shows(talk, /Waiting for approval/);
    await world.settle((await task()).pending[0], { action: "approve" });
    await shows(talk, /have decided\.\s+Approved\s+Refunded/);
    await say("A person!");
    await shows(talk, /Waiting for a member of staff/);

    const staff = await openConsole(world, "inbox");
    await shows(staff.getByRole("article"), /asks for a person\s+Angry/i);
    await click(staff.getByRole("article"), "Take over");
    await field(staff, "Reply").fill("Mei here. {How} can I help?");
    await field(staff, "Reply").press("Enter");
    await soon(/has joined\s+Staff\s+Mei here. \{How\}/);
    await say("A voucher");
    await shows(panel(staff, "Conversation"), /Staff: test\s+Mei here.*A voucher.*unanswered/s);
    await staff.goto("/#/inbox");
    await shows(panel(staff, "Held by people"), /li\s+Refund\s+test\s+unanswered/);
    await staff.getByRole("link", { name: "Refund" }).click();
    await click(staff, "Hand back");
    await soon(/assistant is back.*Re A voucher/s);
    expect(await talk.innerText()).not.toMatch(/SECRET|Angry/);

    await button(page, "Not helpful").click();
    await shows(panel(staff, "Feedback"), /not helpful/);
    const { id } = await task();
    const { tasks } = clientOf(world);
    await tasks.feedback(id, { run: 1, score: 1 });
    await click(staff, "Take over");
    await shows(panel(staff, "Conversation"), /Taken over by test,/);
    await tasks.reply(id, { text: "Bye", actor: "Mei" });
    await tasks.release(id);
    expect((await tasks.takeover(id, { actor: "Bo" })).takeover.by).toBe("Bo");
    await eventually(async () => (await world.api.get("/v1/metrics")).metrics.feedback_count).toBe(2);
    await staff.goto("/#/overview");
    await shows(panel(staff, "Feedback by version"), /agent@1\s+3\s+2\s+50/);
    await page.reload();
    await shows(talk, /Staff\s+Bye/);
  });

  const ordering = (request) => (request.messages.at(-1).role === "tool" ? results(request).at(-1) : call("orders"));

  test("a grant is declined, and then given with a pasted code though the browser blocks the new tab", async () => {
    const { world, page, alert, say, reads } = await visit({ script: ordering }, { ...PHONE, query: "&lang=zh" });
    const codeFor = await needGrant(reins, world);
    await page.evaluate(() => {
      Object.assign(window, { open: () => null, tools: 0 });
      addEventListener("reins-tool", () => window.tools++);
    });
    await say("订单");
    await button(page, "暂不连接").tap();
    const asked = "需要您先授权连接账号，我才能继续。";
    const declined = ["订单", asked, expect.stringContaining("declined to connect")];
    await reads(...declined);
    await say("还是查吧");
    await button(page, "连接“shop”").waitFor();
    expect(await reins.d1("SELECT 1 FROM grant_requests WHERE tenant = ?", world.tenant)).toEqual([]);
    await button(page, "连接“shop”").tap();
    const code = await codeFor(await page.getByRole("link", { name: "打开登录页面" }).getAttribute("href"));
    await say(`g${"0".repeat(20)}`);
    await shows(alert, /确认码有误/);
    await loseReply(page, "**/v1/grants");
    await say(`确认码是${code}`);
    await reads(...declined, "还是查吧", asked, "Two orders");
    expect([await alert.innerText(), await page.evaluate("window.tools")]).toEqual(["", 0]);
    expect(JSON.stringify(world.requests)).not.toContain(code);
  });

  test("the tab that a grant returns to confirms it and drops its code, unless another user has that tab", async () => {
    const { world, page, say, reads } = await visit({ script: ordering });
    const returnTo = async (return_url) => {
      await needGrant(reins, world, { return_url, redirect_url: `${reins.url}/oauth/callback` });
      if (world.requests.length === 0) await say("Orders");
      const [tab] = await Promise.all([page.context().waitForEvent("page"), button(page, "Connect “shop”").click()]);
      return tab;
    };
    const other = await returnTo(`${site.url}/?token=${await tokenFor(world, "bo")}`);
    await shows(other.getByRole("alert"), /for another user/);
    expect(world.sent("orders")).toEqual([]);
    const own = await returnTo(page.url());
    await shows(panel(own, "Conversation"), /Two orders/);
    expect([own.url(), await own.evaluate("window.opener")]).toEqual([page.url(), null]);
    await page.evaluate(() => dispatchEvent(new Event("focus")));
    await reads("Orders", "To go on, I need you to connect your account.", "Two orders");
    expect(await button(page, "Not now").count()).toBe(0);
  });

  test("a hidden page asks for nothing, and a page catches up when it is shown or gets the focus", async () => {
    const { world, page, say, reads, task } = await visit({ script: echo });
    await shows(panel(page, "Conversation"), /How can I help/);
    const beside = await page.context().newPage();
    await beside.goto(page.url());
    await shows(panel(beside, "Conversation"), /How can I help/);
    await page.clock.install();
    await say("Hi");
    await button(page, "Helpful").waitFor();
    // An empty chat is not polled, so only the focus can bring this.
    await beside.evaluate(() => dispatchEvent(new Event("focus")));
    await shows(panel(beside, "Conversation"), /Re Hi/);
    await beside.close();
    const setHidden = (value) =>
      page.evaluate((hidden) => {
        Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
      }, value);
    await setHidden(true);
    const asked = [];
    page.on("request", (request) => asked.push(request.url()));
    await page.clock.runFor(600_000);
    await clientOf(world).tasks.takeover((await task()).id);
    expect(asked).toEqual([]);
    await setHidden(false);
    await reads("Hi", "Re Hi", "A member of staff has joined");
    expect(asked[0]).toMatch(/\?after=\d+$/);
  });
});
