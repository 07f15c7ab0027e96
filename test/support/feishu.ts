// A stand-in for Feishu on loopback, written from its SDK's types and its documentation. It is not the real service.
import { createCipheriv, createHash, randomBytes } from "node:crypto";
import { client } from "./reins.ts";

export const FEISHU_SECRETS = { FEISHU_ENCRYPT_KEY: "the-encrypt-key", FEISHU_APP_SECRET: "the-apps-own-secret" };
export const BOT = { key: "@_user_1", id: { open_id: "ou_bot" }, name: "Helper", mentioned_type: "bot" };

const sha256 = (text) => createHash("sha256").update(text).digest();

/** An event's body and headers, encrypted and signed. */
export function feishuRequest(event, key) {
  const iv = randomBytes(16);
  const cipher = createCipheriv("aes-256-cbc", sha256(key), iv);
  const encrypt = Buffer.concat([iv, cipher.update(JSON.stringify(event)), cipher.final()]).toString("base64");
  const body = JSON.stringify({ encrypt });
  return [body, feishuHeaders(body, key)];
}

export const feishuHeaders = (body, key) => ({
  "x-lark-request-timestamp": "17",
  "x-lark-request-nonce": "n",
  "x-lark-signature": sha256(`17n${key}${body}`).toString("hex"),
});

/** Serves the app's token and both routes that post a message. */
export function feishuStandIn(reins, world) {
  let count = 0;
  const feishu = {
    token: "t-the-first-token",
    posts: [],
    /** For the next posts: a code that comes with a 200, or "reset" for one that is made and whose answer is lost. */
    faults: [],
    async emit(content, message = {}, sender = {}) {
      const event = {
        sender: { sender_id: { open_id: "ou_li" }, sender_type: "user", ...sender },
        message: {
          message_id: `om_${++count}`,
          chat_id: "oc_direct",
          chat_type: "p2p",
          message_type: "text",
          content: JSON.stringify(content),
          ...message,
        },
      };
      const header = { event_id: `e${++count}`, event_type: "im.message.receive_v1" };
      const request = feishuRequest({ schema: "2.0", header, event }, FEISHU_SECRETS.FEISHU_ENCRYPT_KEY);
      return (await client(reins.url).send("POST", `/hooks/${world.tenant}/feishu-support`, ...request)).body;
    },
    inGroup: (content, message, sender) =>
      feishu.emit(content, { chat_id: "oc_group", chat_type: "group", mentions: [BOT], ...message }, sender),
  };
  world.handlers["open-apis"] = ({ url, headers, text }) => {
    const body = JSON.parse(text);
    const refuse = (code) => Response.json({ code, msg: "refused" }, { status: 400 });
    if (url.pathname.endsWith("/auth/v3/tenant_access_token/internal"))
      return body.app_id.startsWith("cli_") && body.app_secret === FEISHU_SECRETS.FEISHU_APP_SECRET
        ? { code: 0, tenant_access_token: feishu.token, expire: 7200 }
        : { code: 10014, msg: "app secret invalid" };
    if (headers.authorization !== `Bearer ${feishu.token}`) return refuse(99991663);
    const isNew = url.pathname.endsWith("/im/v1/messages") && url.search === "?receive_id_type=chat_id";
    const to = isNew ? body.receive_id : body.reply_in_thread && /\/messages\/(\w+)\/reply$/.exec(url.pathname)?.[1];
    if (!to || body.msg_type !== "text" || typeof body.content !== "string" || body.uuid?.length > 50)
      return refuse(230001);
    const fault = feishu.faults.shift();
    if (typeof fault === "number") return { code: fault, msg: "refused" };
    if (!body.uuid || !feishu.posts.some(({ uuid }) => uuid === body.uuid))
      feishu.posts.push({ to, uuid: body.uuid, text: JSON.parse(body.content).text });
    return fault ?? { code: 0 };
  };
  return feishu;
}
