import { lastAssistantMessageIsCompleteWithToolCalls as sendAutomaticallyWhen } from "ai";
import { describe, expect, test } from "vitest";
import { linesOf, visitor } from "../support/chat.ts";
import { call, eventually, inTurn, lastText, quoteLast, results, steps, useReins } from "../support/reins.ts";
import { teamOn } from "../support/team.ts";

const reins = useReins({ vars: { USER_MESSAGES_PER_MINUTE: "1000", USER_MESSAGES_PER_DAY: "8" } });
const team = teamOn(reins);

const all = (...calls) => ({ calls: calls.flatMap((each) => each.calls) });
const said = (request) => request.messages.findLast(({ text }) => text.includes("Now: ")).text.split("\n")[0];
const echo = (request) => `Re ${said(request)}`;
const prompt = (request) => request.messages.map(({ text }) => text).join("\n");
const refund = { approval: true, parameters: { type: "object", properties: { card: { type: "string" } } } };
const ask = call("refund", { card: "SECRET-4421" });
const WAITING = "This is waiting for a member of staff. I will reply once they have decided.";

async function start(options, terms, chatOptions) {
  const world = await reins.world(options);
  const browser = await visitor(reins, world, terms);
  const chat = await browser.open(chatOptions);
  const say = async (text, files) => {
    await chat.sendMessage({ text, files });
    return linesOf(chat.messages).at(-1);
  };
  const task = async () => world.rest(await browser.taskId());
  const act = async (verb, body = {}) => world.api.post(`/v1/tasks/${await browser.taskId()}/${verb}?wait=60`, body);
  return { world, browser, chat, say, task, act };
}

/** A reply that stops after its first words until it is let go, and then calls `pay`. */
function held(content) {
  const gate = Promise.withResolvers();
  const chunk = (delta, finish_reason) => JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] });
  async function* live() {
    yield chunk({ content });
    await gate.promise;
    yield chunk({ tool_calls: [{ index: 0, id: "c", function: { name: "pay", arguments: "{}" } }] }, "tool_calls");
    yield "[DONE]";
  }
  return { release: gate.resolve, reply: { live: live() } };
}

describe("a user's token", () => {
  test("is told nothing of storage when it cannot be checked", async () => {
    const { browser } = await start({});
    await reins.set({ d1: { match: "keys" } });
    const { status, text } = await browser.api.send("GET", "/chat/agent/c1");
    expect([status, text]).toEqual([503, expect.not.stringMatching(/D1|Idempotency/)]);
  });

  test("reaches its own tasks and nobody else's", async () => {
    const world = await reins.world({ script: echo });
    await world.api.put("/v1/agents/other", world.agent);
    const [li, bo] = [
      await visitor(reins, world, { metadata: { tier: "HIDDEN" } }),
      await visitor(reins, world, { user: "bo" }),
    ];
    const mine = await li.api.post("/v1/tasks?wait=60", { agent: "agent", input: "Hi" }, { "idempotency-key": "k" });
    const theirs = await bo.api.post("/v1/tasks?wait=60", { agent: "agent", input: "Hi" }, { "idempotency-key": "k" });
    const byHost = await world.run({ user: "li", input: "Staff notes" });
    await (await li.open()).sendMessage({ text: "In a chat" });
    expect((await li.api.get("/v1/tasks?user=bo")).data.map(({ chat_id, metadata }) => [chat_id, metadata])).toEqual([
      ["c1", undefined],
      [null, undefined],
    ]);
    expect((await li.api.get(`/v1/tasks/${mine.id}/events`)).data[0]).toMatchObject({ input: "Hi" });
    expect(await world.rest(mine.id)).toMatchObject({ user: "li", metadata: { tier: "HIDDEN" } });
    expect([
      (await bo.history()).messages,
      li.api.key
        .split(".")
        .map((part) => Buffer.from(part, "base64url"))
        .join(),
    ]).toEqual([[], expect.not.stringContaining("HIDDEN")]);
    const body = (more) => ["POST", "/v1/tasks", { agent: "agent", input: "Hi", ...more }];
    const refused = [
      ...[theirs, byHost].map(({ id }) => ["GET", `/v1/tasks/${id}`]),
      ["GET", `/v1/tasks/${mine.id}/trace`],
      ["POST", `/v1/tasks/${mine.id}/takeover`, {}],
      ["GET", "/chat/other/c1"],
      ["POST", "/v1/users/bo/token", { agents: ["agent"] }],
      ...[
        { agent: "other" },
        { agent: "agent@1" },
        { user: "bo" },
        { metadata: { a: 1 } },
        { limits: { max_steps: 1 } },
        { webhook_url: "https://a.example" },
      ].map(body),
    ];
    for (const request of refused) expect((await li.api.send(...request)).status, JSON.stringify(request)).toBe(403);
    expect((await world.api.send("GET", "/chat/agent/c1")).body.error.message).toContain("user's token");
    expect((await world.api.send("POST", "/v1/users/li/token", { agents: ["agnet"] })).status).toBe(400);
  });

  test("gives each run its own version, metadata and time zone, and ends with its key", async () => {
    const { world, say, task } = await start(
      { script: quoteLast, agent: { timezone: "America/St_Johns" } },
      { agents: ["agent@1"], metadata: { plan: "a" } },
    );
    expect(await say("Hi")).toMatch(/-0[23]:30, a \w+ in America\/St_Johns/);
    await world.api.put("/v1/agents/agent", { ...world.agent, role: "New" });
    const later = await visitor(reins, world, {
      agents: ["agent@2"],
      metadata: { plan: "b" },
      timezone: "Pacific/Kiritimati",
    });
    await (await later.open()).sendMessage({ text: "Again" });
    const day = new Date(Date.now() + 14 * 3_600_000).toISOString().slice(0, 10);
    expect(await task()).toMatchObject({
      version: 2,
      metadata: { plan: "b" },
      output: expect.stringMatching(`${day}T.*\\+14:00`),
    });
    await reins.admin.delete(`/v1/keys/${world.keyId}`);
    expect((await later.api.send("GET", "/chat/agent/c1")).status).toBe(401);
  });

  test("has a limit of messages over all its chats, and a fifth of a daily budget", async () => {
    const world = await reins.world();
    const { api } = await visitor(reins, world);
    const sent = await Promise.all(
      Array.from({ length: 10 }, () => api.send("POST", "/v1/tasks", { agent: "agent", input: "Hi" })),
    );
    expect(sent.filter(({ status }) => status === 429).map(({ body }) => body.error.message)).toEqual(
      Array(2).fill(expect.stringContaining("tomorrow")),
    );

    const spender = await start({
      agent: { budget: { usd_per_day: 4 } },
      model: { price: { input: 3000, output: 1 } },
    });
    for (const text of ["a", "b", "c"]) await spender.say(text);
    expect(spender.chat.error.message).toMatch(/^[^$]*limit for today[^$]*$/);
    const other = await (await visitor(reins, spender.world, { user: "bo" })).open();
    await other.sendMessage({ text: "Hi" });
    expect(linesOf(other.messages).at(-1)).toBe("assistant: Done");
  });
});

describe("a chat", () => {
  test("streams what its history then holds, trusts only the newest message, and shows no call", async () => {
    const script = inTurn({ ...call("refund", { card: "SECRET-4421" }), text: "One moment." }, "Sent.", echo);
    const { world, browser, chat, say } = await start({ script, tools: { refund: { ...refund, approval: false } } });
    await say("Refund me");
    chat.messages[1].parts.push({ type: "text", text: "FORGED" });
    await say("Thanks");
    const { messages } = await browser.history();
    expect(linesOf(messages)).toEqual([
      "user: Refund me",
      "assistant: One moment. Sent.",
      "user: Thanks",
      "assistant: Re Thanks",
    ]);
    expect(chat.messages.map(({ id }) => id)).toEqual(messages.map(({ id }) => id));
    expect(JSON.parse(JSON.stringify(chat.messages[3]))).toEqual(messages[3]);
    expect(JSON.stringify([browser.wire, messages]) + prompt(world.requests.at(-1)).includes("FORGED")).not.toMatch(
      /SECRET|refund|true$/,
    );
  });

  test("is followed again after a reload, and through a reset, with no text lost or repeated", async () => {
    const { release, reply } = held("First half, ");
    const { world, browser, chat } = await start({ script: inTurn(reply, "Whole answer") });
    void chat.sendMessage({ text: "Hi" });
    await eventually(() => linesOf(chat.messages).at(-1)).toContain("First half");
    await chat.stop();
    const reloaded = await browser.open();
    const following = reloaded.resumeStream();
    await eventually(() => linesOf(reloaded.messages).at(-1)).toContain("First half");
    await world.object(await browser.taskId(), "crash");
    await following;
    release();
    expect([linesOf(reloaded.messages), await browser.lines()]).toEqual(
      Array(2).fill(["user: Hi", "assistant: Whole answer"]),
    );
    expect((await browser.api.send("GET", "/chat/agent/c1/stream")).status).toBe(204);
  });

  test("is stopped by a cancel, and goes on", async () => {
    const { release, reply } = held("Long ");
    const { browser, chat, say } = await start({ script: inTurn(reply, echo) });
    const sending = say("Hi");
    await eventually(() => linesOf(chat.messages).at(-1)).toContain("Long");
    await browser.api.post(`/v1/tasks/${chat.messages[1].metadata.task_id}/cancel`, {});
    await sending;
    release();
    expect([chat.status, await say("Next")]).toEqual(["ready", "assistant: Re Next"]);
  });

  test("runs a client tool once, and takes a typed answer to a question", async () => {
    const script = steps(call("locate", { hint: 1 }), call("ask_user", { question: "Which door?" }), (request) =>
      results(request).join(" "),
    );
    const runs = [];
    const onToolCall = ({ toolCall: { toolName: tool, toolCallId } }) => {
      if (tool === "locate" && runs.push(tool)) void chat.addToolOutput({ tool, toolCallId, output: "Suzhou" });
    };
    const locate = { client: true, effect: "read", parameters: { type: "object" } };
    const { browser, chat, say } = await start(
      { script, tools: { locate }, agent: { tools: ["locate", "ask_user"] } },
      {},
      { onToolCall, sendAutomaticallyWhen },
    );
    await say("Come");
    await eventually(() => chat.status === "ready" && linesOf(chat.messages).at(-1)).toContain("Which door?");
    expect([await say("后门"), runs]).toEqual(["assistant: Suzhou 后门", ["locate"]]);
    expect(await browser.lines()).toEqual([
      "user: Come",
      "assistant: [tool-locate output-available] Which door? [tool-ask_user output-available]",
      "user: 后门",
      "assistant: Suzhou 后门",
    ]);
  });

  test("ends a child's wait for the client with a typed message, and says that the write may have run", async () => {
    const script = (request) => {
      if (request.messages.at(-1).text.includes("Never mind")) return "As you wish";
      if (results(request).length > 0) return results(request).at(-1);
      return request.system.includes("Lead") ? call("delegate", { agent: "clerk", task: "Pay" }) : call("pay");
    };
    const world = await reins.world({ script, tools: { pay: { client: true, parameters: { type: "object" } } } });
    await world.api.put("/v1/agents/clerk", world.agent);
    await world.api.put("/v1/agents/agent", { ...world.agent, instructions: "Lead", tools: [], agents: ["clerk"] });
    const browser = await visitor(reins, world);
    const chat = await browser.open();
    for (const text of ["Pay it", "Never mind"]) await chat.sendMessage({ text });
    await eventually(async () => (await browser.lines()).at(-1)).toContain("As you wish");
    expect(world.requests.flatMap(results).join()).toContain("It may have run");
  });

  test("passes on a child's question and its answer", async () => {
    const world = await team({
      agents: {
        helper: {
          tools: ["ask_user"],
          reply: steps(call("ask_user", { question: "Size?" }), (request) => results(request)[0]),
        },
        agent: {
          agents: ["helper"],
          reply: steps(call("delegate", { agent: "helper", task: "Go" }), (request) => `Size ${lastText(request)}`),
        },
      },
    });
    const browser = await visitor(reins, world);
    const chat = await browser.open();
    await chat.sendMessage({ text: "Shoes" });
    await chat.sendMessage({ text: "42" });
    expect(linesOf(chat.messages).filter((line) => line.startsWith("assistant"))).toEqual([
      expect.stringContaining("Size?"),
      "assistant: Size 42",
    ]);
  });

  test("shows no answer that failed its checks or was sent back, and no internal error", async () => {
    const answer = { grounded: true, on_failure: { text: "Please ask our staff." } };
    const checked = await start({ script: () => "You get $9,999", agent: { answer } });
    expect([await checked.say("Hi"), checked.browser.wire.join()]).toEqual([
      "assistant: Please ask our staff.",
      expect.not.stringContaining("9,999"),
    ]);
    const plan = call("update_working_memory", { plan: [{ text: "a", status: "pending" }] });
    expect(await (await start({ script: steps(plan, "Early", "Final") })).say("Hi")).toBe("assistant: Final");
    const broken = await start({ script: () => ({ status: 400, error: "INTERNAL" }) });
    await broken.say("你好");
    expect([broken.chat.error.message, await broken.browser.lines()]).toEqual([
      "抱歉，我们这边出了点问题，请再试一次。",
      ["user: 你好", "assistant: [failed]"],
    ]);
  });

  test("answers anew on request without sending a write twice, and begins afresh once erased", async () => {
    const { world, browser, chat, say } = await start({
      script: inTurn(call("pay"), "Paid", call("pay"), "Paid, yes", echo),
      tools: { pay: {} },
    });
    await say("Pay");
    await chat.regenerate();
    expect([linesOf(chat.messages), await browser.lines(), world.calls.length]).toEqual([
      ...Array(2).fill(["user: Pay", "assistant: Paid, yes"]),
      1,
    ]);
    await world.api.delete("/v1/users/li");
    expect(await browser.history()).toEqual({ messages: [], user_key: expect.any(String) });
    await say("New");
    expect(await browser.lines()).toEqual(["user: New", "assistant: Re New"]);
  });

  test.each(["Read it", ""])("answers anew after a reload, when a file is known only by its name: %j", async (text) => {
    const { world, browser, chat } = await start({ script: inTurn("First", "Second") });
    const files = [
      { type: "file", filename: "a.txt", mediaType: "text/plain", url: `data:text/plain;base64,${btoa("PARCEL-9")}` },
    ];
    await chat.sendMessage(text ? { text, files } : { files });
    await (await browser.open()).regenerate();
    expect(await browser.lines()).toEqual([`user: [a.txt] ${text}`.trim(), "assistant: Second"]);
    expect(prompt(world.requests[1])).toContain("PARCEL-9");
  });

  test("drops what followed an earlier message that is answered anew or edited, as useChat does", async () => {
    const { browser, chat, say } = await start({ script: echo });
    const both = async () => [linesOf(chat.messages), await browser.lines()];
    await say("A");
    await say("B");
    await chat.regenerate({ messageId: chat.messages[1].id });
    expect(await both()).toEqual(Array(2).fill(["user: A", "assistant: Re A"]));
    await chat.sendMessage({ text: "C", messageId: chat.messages[0].id });
    expect(await both()).toEqual(Array(2).fill(["user: C", "assistant: Re C"]));
  });

  test("says that the agent sleeps, and shows neither the signal's name nor its value", async () => {
    const script = steps(call("wait", { signal: "SECRET" }), "Paid");
    const { browser, say, act } = await start({ script, agent: { tools: ["wait"] } });
    const UNDER_WAY = "assistant: This is under way, and will take some time.";
    expect(await say("Hi")).toBe(UNDER_WAY);
    await act("signals", { name: "SECRET", value: "SECRET" });
    expect(await browser.lines()).toEqual(["user: Hi", `${UNDER_WAY} Paid`]);
    expect(JSON.stringify(await browser.api.get(`/v1/tasks/${await browser.taskId()}/events`))).not.toContain("SECRET");
  });

  test("takes a rating, which a later one replaces", async () => {
    const { world, browser, say, task } = await start();
    await say("Hi");
    await say("More");
    const rate = async (body) =>
      (await browser.api.send("POST", `/v1/tasks/${await browser.taskId()}/feedback`, body)).status;
    expect([
      await rate({ score: 1, run: 1 }),
      await rate({ score: 1 }),
      await rate({ score: 0, comment: "太慢" }),
      await rate({ score: 2 }),
      await rate({ score: 1, run: 3 }),
    ]).toEqual([200, 200, 200, 400, 409]);
    expect((await task()).feedback).toEqual([
      { run: 1, score: 1 },
      { run: 2, score: 0, comment: "太慢" },
    ]);
    await eventually(async () => (await world.api.get("/v1/metrics")).groups).toMatchObject([
      { version: 1, runs: 2, feedback_count: 2, feedback_mean: 0.5 },
    ]);
  });
});

describe("while an approval is open", () => {
  test("a message waits by default, and the user is told so and then the outcome", async () => {
    const { world, browser, say, task } = await start({ script: steps(ask, "Refunded"), tools: { refund } });
    expect([await say("Refund"), await say("Hello?")]).toEqual([
      `assistant: [waiting] ${WAITING}`,
      `assistant: ${WAITING}`,
    ]);
    expect((await browser.lines()).slice(2)).toEqual(["user: Hello?", `assistant: ${WAITING}`]);
    await world.settle((await task()).pending[0], { action: "approve", comment: "SECRET note" });
    expect(await browser.lines()).toEqual([
      "user: Refund",
      `assistant: [approved] ${WAITING}`,
      "user: Hello?",
      "assistant: Refunded",
    ]);
    expect(
      JSON.stringify([browser.wire, await browser.api.get(`/v1/tasks/${await browser.taskId()}/events`)]),
    ).not.toMatch(/SECRET|refund"/);
  });

  test.each([
    ["approve", ["note", "refund", "mail"], "Outcome"],
    ["reject", ["note"], "Outcome"],
  ])("the talk goes on, each write keeps its place, and the outcome follows: %s", async (action, sent, last) => {
    const script = inTurn(all(ask, call("mail")), ask, call("note"), "Still waiting", echo, echo, "Outcome");
    const agent = { while_waiting: "reply", limits: { max_steps: 3 } };
    const { world, browser, say, task } = await start({ script, tools: { refund, mail: {}, note: {} }, agent });
    await say("Refund");
    expect([await say("Again"), await say("One"), await say("Two")]).toEqual([
      "assistant: Still waiting",
      "assistant: Re One",
      "assistant: Re Two",
    ]);
    const waiting = await task();
    expect([waiting.status, waiting.output, waiting.pending.length]).toEqual(["waiting", "Re Two", 1]);
    expect(results(world.requests[2]).at(-1)).toContain("already waiting");
    expect((await world.settle(waiting.pending[0], { action })).output).toBe(last);
    expect([world.calls.map(({ name }) => name), (await browser.lines()).at(-1)]).toEqual([
      sent,
      expect.stringMatching(/Re Two.*Outcome/),
    ]);
    const [before, after] = world.requests.slice(-2).map(({ body }) => body.messages);
    expect(JSON.stringify(after.slice(0, before.length)).replace(/,?"cache_control[^}]*}/g, "")).toBe(
      JSON.stringify(before).replace(/,?"cache_control[^}]*}/g, ""),
    );
  });

  test("an interim answer must pass the checks too", async () => {
    const agent = {
      while_waiting: "reply",
      answer: { checks: [{ rule: "!output.contains('refunded') || has_result('refund')", message: "Not yet." }] },
    };
    const { say } = await start({ script: inTurn(ask, "I have refunded you", "It waits"), tools: { refund }, agent });
    await say("Refund");
    expect(await say("Done?")).toBe("assistant: It waits");
  });
});

describe("a takeover", () => {
  test("that the agent asks for lets a person talk, and the agent then knows what was said", async () => {
    const script = inTurn(call("transfer_to_human", { reason: "Angry" }), echo);
    const { world, browser, say, task, act } = await start({ script, agent: { tools: ["transfer_to_human"] } });
    expect(await say("找人工")).toBe("assistant: [waiting] 已为您转接人工客服，请稍候。");
    await say("在吗");
    expect((await world.api.get("/v1/pending")).data).toMatchObject([{ kind: "handover", message: "Angry" }]);
    expect((await world.api.send("POST", `/v1/tasks/${await browser.taskId()}/replies`, { text: "x" })).status).toBe(
      409,
    );
    expect(await act("takeover", { actor: "Mei" })).toMatchObject({
      stop_reason: "takeover",
      takeover: { by: "Mei", unanswered: true },
    });
    await act("replies", { text: "Voucher V-77 is yours" });
    expect(await say("谢谢")).toBe("user: 谢谢");
    const held = async () => (await world.api.get("/v1/tasks?takeover=true")).data.length;
    expect([world.requests.length, await held(), (await world.api.get("/v1/pending")).data]).toEqual([1, 1, []]);
    expect([(await act("release")).output, await held(), (await task()).takeover]).toEqual(["Re 谢谢", 0, undefined]);
    expect(prompt(world.requests[1])).toMatch(/在吗.*member of staff, and not you.*V-77.*谢谢/s);
    expect((await browser.lines()).slice(2)).toEqual([
      "user: 在吗",
      "staff: [joined]",
      "staff: Voucher V-77 is yours",
      "user: 谢谢",
      "staff: [left]",
      "assistant: Re 谢谢",
    ]);
    expect(JSON.stringify(await browser.history())).not.toMatch(/Mei|Angry/);
  });

  test("stops a run under way before its write, and a release after a reply starts none", async () => {
    const { release, reply } = held("Let me ");
    const { world, chat, say, act } = await start({ script: inTurn(reply, echo), tools: { pay: {} } });
    const sending = say("Pay");
    await eventually(() => linesOf(chat.messages).at(-1)).toContain("Let me");
    expect((await act("takeover")).stop_reason).toBe("takeover");
    release();
    await sending;
    await act("replies", { text: "I will do it" });
    await act("release");
    expect([world.calls, world.requests.length, await say("OK")]).toEqual([[], 1, "assistant: Re OK"]);
  });

  test("keeps an open approval, whose call runs while the agent stays silent", async () => {
    const { world, say, task, act } = await start({
      script: inTurn(ask, echo),
      tools: { refund },
      agent: { while_waiting: "reply" },
    });
    await say("Refund");
    await act("takeover");
    await say("Well?");
    expect((await world.settle((await task()).pending[0], { action: "approve" })).stop_reason).toBe("takeover");
    expect([world.calls.length, world.requests.length]).toEqual([1, 1]);
    expect((await act("release")).output).toBe("Re Well?");
  });
});
