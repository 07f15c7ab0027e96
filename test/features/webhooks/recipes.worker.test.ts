// The recipes' own files, against stand-ins for Slack, Feishu and GitHub.
import { execFile } from "node:child_process";
import { cpSync, globSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { sign } from "@octokit/webhooks-methods";
import { describe, expect, inject, onTestFinished, test } from "vitest";
import { runDeliveries } from "../../../harness/scenarios/deliveries.ts";
import { BOT, FEISHU_SECRETS, feishuStandIn } from "../../support/feishu.ts";
import { deliveries } from "../../support/hooks.ts";
import { call, client, eventually, inTurn, lastText, results, useReins } from "../../support/reins.ts";
import { SLACK_SECRET, STAFF, slackStandIn } from "../../support/slack.ts";

const reins = useReins();
const SECRET = "signing-secret";
const secrets = (values) => Object.fromEntries(Object.entries(values).map(([name, value]) => [name, { value }]));

/** Loads a copy with the CLI, the service's address replaced by its stand-in's. */
async function apply(world, recipe, host) {
  const folder = mkdtempSync(join(tmpdir(), "reins-recipe-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  cpSync(join("examples/recipes", recipe), folder, { recursive: true });
  for (const file of globSync(join(folder, "*/*.yaml")))
    writeFileSync(
      file,
      readFileSync(file, "utf8")
        .replaceAll(host, `${reins.backend.url}/${world.tenant}`)
        .replace(`hosts: [${new URL(host).host}]`, "hosts: [127.0.0.1]"),
    );
  const env = { REINS_URL: reins.url, REINS_KEY: world.api.key };
  const { stdout } = await promisify(execFile)(process.execPath, ["cli/main.ts", "apply", folder, "--json"], { env });
  expect(JSON.parse(stdout)).toMatchObject({ errors: [], warnings: [] });
  return async (body, headers) =>
    (await client(reins.url).send("POST", `/hooks/${world.tenant}/${recipe}`, body, headers)).body;
}

/** A model that gives these replies to the conversation, and finds nothing to remember. */
function replying(...replies) {
  const next = inTurn(...replies);
  return (request) => (request.model.endsWith("fast") ? '{"memories": []}' : next(request));
}

describe("the Feishu recipe, against a stand-in for Feishu", () => {
  async function start(...replies) {
    const world = await reins.world({ script: replying(...replies), secrets: secrets(FEISHU_SECRETS) });
    await apply(world, "feishu-support", "https://open.feishu.cn");
    const feishu = feishuStandIn(reins, world);
    const posted = (count) => eventually(() => feishu.posts.length).toBe(count);
    return { world, feishu, posted };
  }

  test("reads direct messages and mentions, answers each in its place, and keeps a group's user apart", async () => {
    const { world, feishu, posted } = await start((request) => lastText(request).split("\n\n<reins_context>")[0]);
    const direct = await feishu.emit({ text: "你好" }, { message_id: "om_once" });
    expect(await feishu.emit({ text: "你好" }, { message_id: "om_once" })).toEqual(direct);
    await posted(1);
    expect(await feishu.emit({ file_name: "账单.pdf" }, { message_type: "file" })).toEqual(direct);
    await posted(2);
    const wang = { key: "@_user_10", name: "王", mentioned_type: "user" };
    const asked = { message_id: "om_root", mentions: [BOT, wang] };
    const group = await feishu.inGroup({ text: "@_user_1 问 @_user_10 吧" }, asked);
    await posted(3);
    const line = [
      { tag: "at", user_id: BOT.key },
      { tag: "text", text: " 看图" },
    ];
    const rich = { title: "", content: [line, [{ tag: "img" }]] };
    expect(await feishu.inGroup(rich, { root_id: "om_root", message_type: "post" })).toEqual(group);
    await posted(4);
    expect(feishu.posts.map(({ to, text }) => [to, text])).toEqual([
      ["oc_direct", "你好"],
      ["oc_direct", "[Attached, but not readable here: 账单.pdf]"],
      ["om_root", "问 @王 吧"],
      ["om_root", "看图\n[Not readable here: img]"],
    ]);
    const users = await Promise.all([direct, group].map(async ({ task_id }) => (await world.rest(task_id)).user));
    expect(users).toEqual(["feishu:ou_li", "feishu:ou_li:oc_group"]);
    for (const ignored of [
      feishu.inGroup({ text: "午饭？" }, { mentions: undefined }),
      feishu.inGroup({ text: "@_user_10 午饭？" }, { mentions: [wang] }),
      feishu.inGroup({ text: "@_all 开会" }, { mentions: [{ key: "@_all", name: "所有人" }] }),
      feishu.inGroup({ text: "@_user_1 ping" }, {}, { sender_type: "bot" }),
    ])
      expect(await ignored).toEqual({ skipped: true });
    expect((await deliveries(world, "status=skipped")).filter(({ error }) => error)).toEqual([]);
  });

  test("notifies nobody, and posts once through an error in a 200, a lost answer and a token that died early", async () => {
    const text = '<at user_id="all"></at> <AT id=all> @_all "}, a < 2\\\nList<String>';
    const { world, feishu } = await start(text, "Second", "Third");
    const troubles = [
      () => feishu.faults.push(230020),
      () => feishu.faults.push("reset"),
      () => Object.assign(feishu, { token: "t-the-second-token" }),
    ];
    for (const [index, trouble] of troubles.entries()) {
      trouble();
      await feishu.emit({ text: "Call everyone" });
      const delivered = Array(index + 1).fill({ status: "delivered", attempts: 2 });
      await eventually(() => deliveries(world, "direction=outbound")).toMatchObject(delivered);
    }
    expect(feishu.posts.map((post) => post.text)).toEqual([
      '＜at user_id="all">＜/at> ＜AT id=all> ＠_all "}, a < 2\\\nList<String>',
      "Second",
      "Third",
    ]);
  });
});

describe("the Slack recipe, against a stand-in for Slack", () => {
  const SKIPPED = { skipped: true };
  const WAITS = "This is waiting for a member of staff. I will reply once they have decided.";
  const heard = (world) => JSON.stringify(world.requests.findLast(({ model }) => model.endsWith("main")).messages);
  /** Every webhook's delivery has ended, and the task has nothing left to send. */
  const quiet = (world, id) =>
    eventually(async () => {
      await world.rest(id);
      return JSON.stringify(await world.object(id, "kv")).match(/"kind":"(?:announce|webhook)"/);
    }).toBe(null);
  let applied = "";

  /** The CLI loads the files once. Later worlds get the same definitions, with a tool that needs approval. */
  async function start(...replies) {
    const world = await reins.world({
      script: replying(...replies),
      tools: { refund: { approval: true } },
      secrets: secrets({ SLACK_SIGNING_SECRET: SLACK_SECRET, SLACK_BOT_TOKEN: "xoxb-token" }),
    });
    if (!applied) {
      await apply(world, "slack-support", "https://slack.com");
      const kinds = ["agents", "triggers", "webhooks"];
      const lists = await Promise.all(kinds.map(async (kind) => [kind, (await world.api.get(`/v1/${kind}`)).data]));
      applied = JSON.stringify(lists).replaceAll(`/${world.tenant}/`, "/TENANT/");
    }
    for (const [kind, list] of JSON.parse(applied.replaceAll("/TENANT/", `/${world.tenant}/`)))
      for (const body of list.filter(({ name }) => name.startsWith("slack")))
        await world.api.put(`/v1/${kind}/${body.name}`, { ...body, tools: body.tools?.concat("refund") });
    const buttons = await world.api.get("/v1/triggers/slack-buttons");
    const allow = (...approvers) =>
      world.api.put("/v1/triggers/slack-buttons", { ...buttons, settle: { ...buttons.settle, approvers } });
    return { world, slack: slackStandIn(reins, world), allow, buttons };
  }

  test("answers in the thread in Markdown, notifies nobody, ignores itself and owns up to a failure", async () => {
    const long = "word ".repeat(2500).trim();
    const { world, slack } = await start("**重启** [a](https://a.example/?b&c) <!channel>", long, { status: 401 });
    slack.errors.push("service_unavailable");
    const first = await slack.mention("打不开", { ts: "1.1" });
    await eventually(() => slack.posts.length).toBe(1);
    for (const [index, text] of ["Still broken", "还是不行"].entries()) {
      expect((await slack.mention(text, { thread_ts: "1.1" })).body).toEqual(first.body);
      await eventually(() => slack.posts.length).toBe(index + 2);
    }
    const texts = [
      { markdown_text: "**重启** [a](https://a.example/?b&c) &lt;!channel>" },
      { text: long },
      { markdown_text: "抱歉，我们这边出了点问题，请再试一次。" },
    ];
    expect(slack.posts).toMatchObject(texts.map((text) => ({ channel: "C1", thread_ts: "1.1", ...text })));
    expect(slack.echoes).toEqual(texts.map(() => SKIPPED));
    expect((await deliveries(world, "status=skipped")).map(({ error }) => error)).toEqual([null, null, null]);
  });

  test("direct messages in a row are one task, and those with a file or sent to the channel too are answered", async () => {
    const { world, slack } = await start("Noted");
    const [one, two] = await Promise.all([slack.direct("Hello"), slack.direct("Anyone there?")]);
    expect(two.body).toEqual({ task_id: one.body.task_id });
    await quiet(world, one.body.task_id);
    for (const [text, more, seen] of [
      ["", { subtype: "file_share", files: [{ name: "bill.pdf" }] }, "not readable here: bill.pdf"],
      ["Also here", { subtype: "thread_broadcast", thread_ts: "1.1" }, "Also here"],
    ]) {
      const before = slack.posts.length;
      expect((await slack.direct(text, more)).body).toEqual(one.body);
      await eventually(() => slack.posts.length).toBe(before + 1);
      expect(heard(world)).toContain(seen);
    }
    expect(slack.posts.map(({ channel, thread_ts }) => [channel, thread_ts])).toEqual(
      slack.posts.map(() => ["D1", undefined]),
    );
  });

  test("a question is posted and a reply answers it, while edits, twins and other people's talk are skipped", async () => {
    const { world, slack } = await start(
      call("ask_user", { question: "Which order?" }),
      (request) => `${results(request)} ships`,
    );
    const { body } = await slack.mention("Where is it?", { ts: "1.1" });
    await eventually(() => slack.said("C1")).toEqual(["Which order?"]);
    for (const ignored of [
      slack.mention("Where is it now?", { ts: "1.1", edited: { user: "U1" } }),
      slack.inChannel("<@UBOT> Twice", { thread_ts: "1.1" }),
      slack.inChannel("Lunch?"),
      slack.inChannel("Another thread", { thread_ts: "2.2" }),
      slack.inChannel("Another person", { thread_ts: "1.1", user: "U2" }),
    ])
      expect((await ignored).body).toEqual(SKIPPED);
    expect((await slack.inChannel("A7", { thread_ts: "1.1", subtype: "thread_broadcast" })).body).toEqual(body);
    await eventually(() => slack.said("C1")).toEqual(["Which order?", "A7 ships"]);
    expect((await world.api.get("/v1/tasks")).data).toMatchObject([{ run: 1 }]);
    expect((await deliveries(world, "status=skipped")).filter(({ error }) => error)).toEqual([]);
  });

  test("an approval goes to staff once, the talk goes on, and only the first click of a named approver counts", async () => {
    const { world, slack, allow } = await start(call("refund", { cents: 4711 }), "Still waiting", "Refunded");
    const { task_id } = (await slack.direct("Refund me")).body;
    await eventually(() => [slack.said("D1"), slack.cards().length]).toEqual([[WAITS], 1]);
    await slack.direct("Any news?");
    await eventually(() => slack.said("D1")).toEqual([WAITS, "Still waiting"]);
    const [card] = slack.cards();
    expect([card.channel, card.blocks[1].text.text]).toEqual([STAFF, expect.stringMatching(/^refund.*"cents":4711/s)]);
    const click = async (action, user) => {
      const before = slack.answers.length;
      expect(await slack.click(card, action, user)).toMatchObject({ status: 200, text: "" });
      await eventually(() => slack.answers.length).toBe(before + 1);
      return slack.answers.at(-1);
    };
    const aside = (text) => ({
      response_type: "ephemeral",
      replace_original: false,
      text: expect.stringContaining(text),
    });

    expect(await click("approve", "UANN"), "an empty list").toEqual(aside("not one of the approvers"));
    await allow("slack:UANN", "slack:UBO");
    expect(await click("approve", "U1")).toEqual(aside("not one of the approvers"));
    const refused = (await deliveries(world, "name=slack-buttons"))[0];
    expect(refused).toMatchObject({ status: "skipped", error: expect.stringContaining("slack:U1") });
    expect((await world.api.send("POST", `/v1/deliveries/${refused.id}/retry`)).status).toBe(409);
    expect([(await world.rest(task_id)).status, world.sent("refund")]).toEqual(["waiting", []]);

    const replaced = await click("approve", "UANN");
    expect(replaced).toMatchObject({ replace_original: true, text: "Approved by <@UANN>" });
    expect(replaced.blocks.map(({ type }) => type)).toEqual(["context", "section", "context"]);
    for (const [action, user] of [
      ["approve", "UANN"],
      ["approve", "UBO"],
      ["reject", "UBO"],
    ])
      expect(await click(action, user)).toEqual(aside("no longer open"));
    await quiet(world, task_id);
    expect([slack.said("D1"), slack.cards().length]).toEqual([[WAITS, "Still waiting", "Refunded"], 1]);
    expect(world.sent("refund").map(({ args }) => args)).toEqual([{ cents: 4711 }]);
    expect((await world.events(task_id)).filter(({ type }) => type === "pending.settled")).toMatchObject([
      { action: "approve", by: { key_id: "trigger", name: "slack-buttons", actor: "slack:UANN" } },
    ]);
  });

  test("each of a child's items has its own card, which a retry repeats, and one too long to read has no buttons", async () => {
    const calls = [{ note: "x".repeat(3000) }, { to: "a\u202eb" }].map((args) => ({ name: "refund", args }));
    const { world, slack, allow } = await start({ calls: calls.toReversed() }, "Done");
    await allow("slack:UANN");
    await world.api.put("/v1/workflows/flow", { steps: [{ id: "a", agent: "agent", input: "Go" }] });
    const { id } = await world.start({ agent: undefined, workflow: "flow", metadata: { slack_channel: "D1" } });
    await eventually(() => slack.cards().length).toBe(2);
    const [short, long] = slack.cards().toSorted((a, b) => a.blocks[2].type.localeCompare(b.blocks[2].type));
    expect([short.blocks[1].text.text, long.blocks[2].type]).toEqual([
      expect.stringContaining("a\\u{202e}b"),
      "context",
    ]);
    await eventually(() => deliveries(world, "name=slack-decide&status=delivered")).toHaveLength(2);
    for (const each of await deliveries(world, "name=slack-decide"))
      await world.api.post(`/v1/deliveries/${each.id}/retry`);
    await eventually(() => slack.cards().slice(2)).toEqual(expect.arrayContaining([short, long]));
    await slack.click(short, "reject", "UANN");
    await quiet(world, id);
    expect([slack.said("D1"), world.sent("refund")]).toEqual([[WAITS, expect.stringContaining("Done")], []]);
  });

  test("staff take over by a button, their replies reach the customer, and only webhooks that ask hear of it", async () => {
    const { world, slack, allow } = await start(call("transfer_to_human", { reason: "Angry" }));
    await allow("slack:UANN");
    await world.api.put("/v1/webhooks/plain", { url: world.url("plain") });
    await world.api.put("/v1/webhooks/talk", { url: world.url("talk"), events: ["message.to_staff"] });
    const { task_id } = (await slack.direct("A person, please")).body;
    await eventually(() => slack.cards().length).toBe(1);
    await slack.click(slack.cards()[0], "approve", "UANN");
    expect(await world.rest(task_id)).toMatchObject({ stop_reason: "takeover", takeover: { by: "slack:UANN" } });
    await slack.direct("Hello <!here>");
    await world.api.post(`/v1/tasks/${task_id}/replies`, { text: "Ann here" });
    await quiet(world, task_id);
    expect(slack.said("D1")).toEqual(["I have asked a member of staff to join this conversation.", "Ann here"]);
    expect(slack.said(STAFF).at(-1)).toBe(`slack:T1:U1 wrote in ${task_id}:\nHello &lt;!here>`);
    expect(world.sent("plain").map(({ args }) => args.type)).toEqual(["task.waiting", "task.stopped"]);
    expect(world.sent("talk")).toMatchObject([
      { args: { type: "message.to_staff", text: "Hello <!here>", by: "user", data: { id: task_id } } },
    ]);

    const own = await world.run({ agent: "slack-support", webhook_url: world.url("own") });
    await world.api.post(`/v1/tasks/${own.id}/takeover`, {});
    await world.api.post(`/v1/tasks/${own.id}/replies`, { text: "Hi" });
    await quiet(world, own.id);
    expect(world.sent("own").map(({ args }) => args.type)).toEqual(["task.waiting", "task.stopped"]);
  });

  test("a key that only manages can neither name approvers nor change the secret that proves them", async () => {
    const { world, buttons } = await start();
    const [manager, both] = [await world.keyWith("manage"), await world.keyWith("manage", "approve")];
    const changes = [
      ["PUT", "/v1/triggers/mine", { ...buttons, name: "mine" }],
      ["POST", "/v1/triggers/slack-buttons/rollback", { version: 1 }],
      ["PUT", "/v1/secrets/SLACK_SIGNING_SECRET", { value: "mine" }],
    ];
    for (const change of changes)
      expect([(await manager.send(...change)).status, (await both.send(...change)).status]).toEqual([403, 200]);
    await manager.put("/v1/secrets/SLACK_BOT_TOKEN", { value: "another" });
    for (const [path, fault] of [
      ["agent", { agent: "agent" }],
      ["settle", { verify: undefined, when: undefined, cron: "@daily" }],
      ["settle.approvers", { settle: { ...buttons.settle, approvers: ["${body.user.id}"] } }],
      ["start_when", { start_when: "true" }],
    ]) {
      const { body } = await both.send("PUT", "/v1/triggers/slack-buttons", { ...buttons, ...fault });
      expect(body.error.details.map((detail) => detail.path)).toContain(path);
    }
  });

  test("the unsigned probe and a modal get an empty 200, and nothing starts", async () => {
    const { world, slack } = await start();
    const form = { "content-type": "application/x-www-form-urlencoded" };
    for (const name of ["slack-support", "slack-buttons"])
      expect(await slack.hook(name, "token=x&ssl_check=1", form)).toMatchObject({ status: 200, text: "" });
    expect((await slack.hook("slack-support", { text: "a&ssl_check=1&b" })).status).toBe(401);
    expect(await slack.interact({ type: "view_submission" })).toMatchObject({ status: 200, text: "" });
    expect((await world.api.get("/v1/tasks")).data).toEqual([]);
  });

  test("an event's first three reads go together, and it is acknowledged only once D1 has its task", async () => {
    const { world, slack } = await start("Noted");
    await reins.set({ d1: { match: "FROM (heads JOIN|secrets|deliveries)", hang: true } });
    const sent = slack.direct("Hello", {}, "EvA");
    await eventually(() => reins.control({ op: "held" })).toBeGreaterThanOrEqual(3);
    await reins.set({ d1: null });
    await sent;
    // The reply comes back as an event, which has a look-up of its own.
    await eventually(() => slack.posts.length).toBe(1);
    // Only the guessed look-up may read the log.
    await reins.set({ d1: { match: "SELECT \\* FROM deliveries", allow: 1 } });
    const { task_id } = (await slack.direct("Hello", {}, "EvA")).body;
    expect(task_id).toBe((await sent).body.task_id);
    await reins.set({ d1: { match: "INSERT INTO deliveries" } });
    expect((await slack.direct("More", {}, "EvB")).status).toBe(503);
    await reins.set({ d1: null });
    expect((await slack.direct("More", {}, "EvB")).body).toEqual({ task_id });
    expect((await world.events(task_id)).filter(({ type }) => type === "message.received")).toHaveLength(2);
  });

  test("recalls what a person said only in the direct messages or the channel where it was said", async () => {
    const { world, slack } = await start("Noted");
    let count = 0;
    const tell = async (channel, text) => {
      await (channel.startsWith("D") ? slack.direct : slack.mention)(text, { channel });
      await eventually(async () => (await world.api.get("/v1/memory-changes")).data).toHaveLength(++count);
      return [...new Set(heard(world).match(/salary is \w+/g))];
    };
    await tell("D1", "My salary is secret");
    await tell("G1", "My salary is frozen");
    const recalled = [];
    for (const channel of ["C1", "D2", "G1"]) recalled.push(await tell(channel, "My salary?"));
    expect(recalled).toEqual([[], ["salary is secret"], ["salary is frozen"]]);
  });
});

test("GitHub triage labels and comments, follows the issue, and ignores its own comments and pull requests", async () => {
  const world = await reins.world({
    script: replying(call("add_labels", { labels: ["bug"] }), "Which version?", "Thanks"),
    secrets: secrets({ GITHUB_WEBHOOK_SECRET: SECRET, GITHUB_TOKEN: "github-token" }),
  });
  const post = await apply(world, "github-triage", "https://api.github.com");
  const issue = { number: 7, title: "It crashes", body: null };
  const emit = async (event, fields) => {
    const repository = { name: "shop", full_name: "acme/shop", owner: { login: "acme" } };
    const body = JSON.stringify({ repository, issue, sender: { login: "mei", type: "User" }, ...fields });
    return post(body, {
      "x-github-event": event,
      "x-github-delivery": crypto.randomUUID(),
      "x-hub-signature-256": await sign(SECRET, body),
    });
  };
  const echoes = [];
  world.handlers.repos = async ({ url, args, headers }) => {
    if (headers.authorization !== "Bearer github-token" || !headers["user-agent"])
      return new Response("", { status: 403 });
    if (url.pathname.endsWith("/comments"))
      echoes.push(await emit("issue_comment", { action: "created", comment: args }));
    return {};
  };

  const first = await emit("issues", { action: "opened" });
  await eventually(() => echoes.length).toBe(1);
  expect(await emit("issue_comment", { action: "created", comment: { body: "2.1" } })).toEqual(first);
  await eventually(() => echoes).toEqual([{ skipped: true }, { skipped: true }]);
  const onPull = { action: "created", comment: { body: "Hi" }, issue: { ...issue, pull_request: {} } };
  expect(await emit("issue_comment", onPull)).toEqual({ skipped: true });
  const unseen = { ...onPull, issue: { ...issue, number: 8, state: "closed" } };
  expect(await emit("issue_comment", unseen)).toEqual({ skipped: true });
  expect(world.sent("repos").map(({ url, args }) => [url.pathname.split("/repos/")[1], args])).toEqual([
    ["acme/shop/issues/7/labels", { labels: ["bug"] }],
    ["acme/shop/issues/7/comments", { body: "<!-- reins-triage -->\nWhich version?" }],
    ["acme/shop/issues/7/comments", { body: "<!-- reins-triage -->\nThanks" }],
  ]);
  expect((await world.api.get("/v1/memory-changes")).data, "nothing is carried to another issue").toEqual([]);
});

test("twelve deliveries, each sent three times around a server kill, give twelve tasks and twelve results", async () => {
  const counts = await runDeliveries(inject("bundle"), 12);
  expect(counts).toMatchObject({ tasks: 12, agreed: 12, logged: 12, delivered: 12, ids: 12, unverified: 0 });
  expect(counts.unfinishedAtKill).toBeGreaterThan(0);
});
