import { expect, test } from "vitest";
import { languagesOf } from "../../src/lib/languages.ts";

test.each([
  ["Where did she leave the keys?", "English"],
  ["Prefers running shoes", "English"],
  ["The guide calls it 茶, which is tea", "English"],
  ["Bart在学校用iPhone拍照", "Chinese"],
  ["東京に住んでいます", "Japanese"],
  ["환불은 언제 되나요?", "Korean"],
  ["Где мой заказ A1001?", "Russian"],
  ["¿Dónde está el pedido?", "Spanish"],
  ["Où est mon colis ?", "French"],
  ["Wo ist mein Paket?", "German"],
  ["Πού είναι η παραγγελία μου;", null],
  ["Đơn hàng của tôi ở đâu?", null],
  ["Saya ingin tahu kapan pesanan saya akan sampai ke rumah. ".repeat(4), null],
])("%s", (text, language) => {
  expect(languagesOf([text])).toEqual([language]);
});

test("a text with no sign takes the language of the others, and one with a sign keeps its own", () => {
  const texts = ["zapatos rojos", "El pedido y la factura del lunes", "What is the price?", "退款"];
  expect(languagesOf(texts)).toEqual(["Spanish", "Spanish", "English", "Chinese"]);
});
