// Rules that stand in for a model, so that the example runs with no provider. They understand an order number, an
// amount and a few words. Every fact in an answer comes from a tool's real result.
import { isObject, type Json, type JsonObject, parseJson } from "../../src/lib/json.ts";
import type { ScriptReply, SeenMessage, SeenRequest } from "../../testing/stand-in/index.ts";

const ORDER_ID = /\b[A-Z]\d{4}\b/i;
const AMOUNT = /\$(\d[\d,]*(?:\.\d+)?)|(\d[\d,]*(?:\.\d+)?) ?(?:dollars|美元|元)/;
const WANTS_REFUND = /refund|money back|return|退/i;

function dollars(amount: Json | undefined): string {
  return `$${Number(amount).toFixed(2)}`;
}

const ENGLISH = {
  askForOrder: (): string => "Which order is this about? Its number looks like A1001.",
  unknown: (id: string): string => `I cannot find order ${id} in your account. Could you check the number?`,
  status: (order: JsonObject): string =>
    `Order ${order.order_id} (${order.item}, ${dollars(order.total)}) is ${order.status}.`,
  alreadyRefunded: (id: string): string => `Order ${id} has already been refunded, so I cannot refund it again.`,
  tooLate: (id: string, days: string): string =>
    `I am sorry: order ${id} was delivered ${days} days ago, which is outside our refund policy.`,
  refunded: (refund: JsonObject): string =>
    `I have refunded ${dollars(refund.amount)} for order ${refund.order_id}. Your reference is ${refund.refund_id}.`,
  failed: (): string => "I am sorry, I could not finish this.",
};

const CHINESE: typeof ENGLISH = {
  askForOrder: () => "请问是哪一个订单？订单号的格式类似 A1001。",
  unknown: (id) => `您的账户里没有订单 ${id}，请核对订单号。`,
  status: (order) =>
    `订单 ${order.order_id}（${order.item}，${order.total} 美元）${order.refund ? "已退款" : "已送达"}。`,
  alreadyRefunded: (id) => `订单 ${id} 已经退过款，不能再次退款。`,
  tooLate: (id, days) => `很抱歉，订单 ${id} 已送达 ${days} 天，超过了退款期限。`,
  refunded: (refund) => `已为订单 ${refund.order_id} 退款 ${refund.amount} 美元，退款编号 ${refund.refund_id}。`,
  failed: () => "很抱歉，这次未能办理。",
};

function isCustomer({ role, text }: SeenMessage): boolean {
  return role === "user" && !text.startsWith("<reins_note>");
}

function resultOf(message: SeenMessage | undefined): JsonObject {
  // The runtime says on a line above the result when a person has edited the call.
  const value = parseJson(message?.text.split("\n").at(-1) ?? "");
  return isObject(value) ? value : {};
}

export function shopScript({ messages, toolChoice }: SeenRequest): ScriptReply {
  const said = messages.filter(isCustomer).map(({ text }) => text.split("<reins_context>")[0] ?? "");
  const latest = said.at(-1) ?? "";
  const say = /\p{Script=Han}/u.test(said.join("")) ? CHINESE : ENGLISH;
  const id = said
    .findLast((text) => ORDER_ID.test(text))
    ?.match(ORDER_ID)?.[0]
    .toUpperCase();
  if (!id) return say.askForOrder();

  const results = messages.slice(messages.findLastIndex(isCustomer)).filter(({ role }) => role === "tool");
  const last = results.at(-1);
  const call = (name: string, args: object = {}): ScriptReply =>
    toolChoice === "none" ? say.failed() : { calls: [{ name, args: { order_id: id, ...args } }] };
  if (!last) return call("find_order");

  const result = resultOf(last);
  if (last.text.includes("order_not_found")) return say.unknown(id);
  if (last.name === "find_order" && result.order_id) {
    // A bare order number answers our question about the request before it.
    const request = latest.trim().toUpperCase() === id ? (said.at(-2) ?? "") : latest;
    return WANTS_REFUND.test(request) ? call("check_policy") : say.status(result);
  }
  if (result.refundable === true) {
    const asked = latest.match(AMOUNT);
    return call("refund", { amount: asked ? Number((asked[1] ?? asked[2])?.replaceAll(",", "")) : result.max_amount });
  }
  if (result.code === "already_refunded") return say.alreadyRefunded(id);
  if (result.code === "outside_window") return say.tooLate(id, String(resultOf(results[0]).delivered_days_ago));
  if (!result.refund_id) return say.failed();
  // A dataset's mock gives only the reference.
  const sent = messages.flatMap(({ calls = [] }) => calls).findLast(({ name }) => name === "refund")?.args;
  return say.refunded({ ...(isObject(sent) && sent), ...result });
}
