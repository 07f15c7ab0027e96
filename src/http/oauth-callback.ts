import { html } from "hono/html";
import { takeCallback } from "../features/connections/requests.ts";
import { own } from "../lib/json.ts";
import type { Services } from "../runtime/ports/services.ts";

/** In English and in Chinese. */
const TEXTS = {
  code: [
    "To finish, paste this code into the chat in which you pressed Connect. If someone else sent you the link, close this page and give the code to nobody: it would open your account to them.",
    "请把这个确认码粘贴到您点击“连接”的对话中。如果链接是别人发给您的，请关闭本页，不要把确认码告诉任何人，否则对方将能使用您的账号。",
  ],
  not_found: [
    "This link has been used or has expired. Please go back and connect again.",
    "此链接已被使用或已过期，请返回后重新连接。",
  ],
  declined: ["Nothing has been connected. You can close this page.", "未连接任何账号，您可以关闭本页。"],
  failed: ["The account could not be connected. Please go back and try again.", "账号连接失败，请返回后重试。"],
};

const HEADERS = {
  "Cache-Control": "no-store",
  "Referrer-Policy": "no-referrer",
  "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
};

/** Where a provider sends a user's browser back. It needs no key: the state is its proof. */
export async function oauthCallback(services: Services, request: Request): Promise<Response> {
  const taken = await takeCallback(services, new URL(request.url).searchParams);
  if (taken.ok && taken.value.return_url) {
    const target = new URL(taken.value.return_url);
    // A fragment reaches no server's log.
    target.hash = `reins_grant=${taken.value.code}`;
    return new Response(null, { status: 303, headers: { ...HEADERS, Location: target.href } });
  }
  const known = taken.ok ? TEXTS.code : own(TEXTS, taken.problem.code);
  if (!taken.ok && !known) console.warn(`A grant failed: ${taken.problem.message}`);
  const isChinese = /^zh\b/i.test(request.headers.get("Accept-Language") ?? "");
  const page =
    await html`<!doctype html><html lang="${isChinese ? "zh" : "en"}"><meta name="viewport" content="width=device-width">
<title>${isChinese ? "连接账号" : "Connect your account"}</title>
<main style="font:1.1rem/1.6 system-ui;max-width:32rem;margin:15vh auto;padding:1rem"><p>${(known ?? TEXTS.failed)[Number(isChinese)]}</p>
${taken.ok ? html`<code style="font-size:1.4rem;user-select:all">${taken.value.code}</code>` : ""}</main></html>`;
  const status = taken.ok ? 200 : known ? 400 : 502;
  return new Response(String(page), { status, headers: { ...HEADERS, "Content-Type": "text/html; charset=utf-8" } });
}
