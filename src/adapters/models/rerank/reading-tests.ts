// A reranker gives scores for any text, also in a language that it was never trained on. Only a question with a known
// answer shows whether they mean anything. The texts and their answers are model-labelled.

import type { Language } from "../../../lib/languages.ts";

/**
 * A question, two texts that answer it, and six that do not, of which two share its words and one is the longest.
 * So a model that goes by words or length fails. In English, which rerankers are trained on, the answers share the
 * question's words, since the test only has to catch a broken model.
 */
const TESTS: Record<Language, string> = {
  English: `Which animals live in the sea?
    Whales and dolphins are animals that live in the sea.|Animals such as sharks live in the open sea.
    My brother has a small flat.|Which button turns off a printer?|Our train leaves at nine.
    That invoice was paid yesterday.|Monday's meeting is cancelled.|She bought a red coat and two pairs of gloves at a market.`,
  Chinese: `哪些动物生活在海里？
    鲸鱼和鲨鱼都栖息于大洋深处。|章鱼、水母和螃蟹是常见的海洋物种。
    我哥哥生活在一间小公寓里。|哪些按钮可以关掉打印机？|火车九点出发。
    发票昨天已经付了。|星期一的会议取消了。|她上周末买了一件红色的外套和两双手套。`,
  Japanese: `海にはどんな動物が住んでいますか？
    クジラやサメは大洋に生息する。|タコやクラゲは代表的な海洋生物だ。
    兄は小さなアパートに住んでいます。|プリンターにはどんなボタンがありますか？|電車は九時に出発する。
    請求書は昨日支払った。|月曜日の会議は中止だ。|彼女は先週末、赤いコートと手袋を二組買った。`,
  Korean: `바다에는 어떤 동물이 살고 있나요?
    고래와 상어는 대양에 서식한다.|문어와 해파리는 대표적인 해양 생물이다.
    형은 작은 아파트에 살고 있어요.|프린터에는 어떤 버튼이 있나요?|기차는 아홉 시에 출발한다.
    청구서는 어제 결제했다.|월요일 회의는 취소되었다.|그녀는 지난 주말에 빨간 코트와 장갑 두 켤레를 샀다.`,
  Russian: `Какие животные живут в море?
    Киты и акулы обитают в океане.|Осьминоги и медузы — типичная океанская фауна.
    Мои братья живут в маленькой квартире.|Какие кнопки выключают принтер?|Поезд отправляется в девять.
    Счёт оплатили вчера.|Встречу в понедельник отменили.|Она купила красное пальто и две пары тёплых перчаток.`,
  Arabic: `ما هي الحيوانات التي تعيش في البحر؟
    الحيتان وأسماك القرش تسكن المحيطات.|الأخطبوط والدلفين من الكائنات المائية في المحيط.
    أختي تعيش في شقة صغيرة.|ما هي الأزرار التي توقف الطابعة؟|يغادر القطار عند التاسعة.
    تم دفع الفاتورة أمس.|ألغي اجتماع يوم الاثنين.|اشترت معطفا أحمر وزوجين من القفازات الدافئة يوم السبت.`,
  Hindi: `समुद्र में कौन से जानवर रहते हैं?
    व्हेल और शार्क महासागर के जीव हैं।|ऑक्टोपस और मछलियाँ सागर की गहराई में मिलती हैं।
    मेरे भाई छोटे घर में रहते हैं।|प्रिंटर कौन से बटन से बंद होता है?|ट्रेन नौ बजे चलती है।
    बिल कल चुका दिया गया।|सोमवार की बैठक रद्द हो गई।|उसने पिछले शनिवार एक लाल कोट और दो जोड़ी दस्ताने खरीदे।`,
  Thai: `สัตว์อะไรอาศัยอยู่ในทะเล
    วาฬและฉลามพบได้ทั่วมหาสมุทร|ปลาหมึกและแมงกะพรุนเป็นสิ่งมีชีวิตใต้มหาสมุทร
    พี่ชายอาศัยอยู่ในห้องเล็ก|ปุ่มอะไรใช้ปิดเครื่องพิมพ์|รถไฟออกตอนเก้าโมง
    จ่ายใบแจ้งหนี้แล้วเมื่อวาน|การประชุมวันจันทร์ถูกยกเลิก|เธอซื้อเสื้อสีแดงกับถุงมือสองคู่เมื่อวันเสาร์ที่ผ่านมา`,
  Spanish: `¿Qué animales viven en el mar?
    Las ballenas y los tiburones habitan los océanos.|Pulpos y medusas son especies de agua salada.
    Mis hermanos viven en el centro.|¿Qué botón apaga el ordenador?|El tren sale a las nueve.
    La factura se pagó ayer.|La reunión del lunes se canceló.|Ella compró un abrigo rojo y dos pares de guantes de lana.`,
  Portuguese: `Que animais vivem no mar?
    Baleias e tubarões habitam os oceanos.|Polvos e golfinhos são espécies de água salgada.
    Os meus irmãos vivem no centro.|Que botão desliga a impressora?|O trem sai às nove.
    A fatura foi paga ontem.|A reunião de segunda foi cancelada.|Ela comprou um casaco vermelho e dois pares de luvas.`,
  French: `Quels animaux vivent dans la mer ?
    Les baleines et les requins peuplent les océans.|Poulpes et méduses sont des espèces d'eau salée.
    Mes frères vivent dans la capitale.|Quels boutons arrêtent la machine ?|Le train part à neuf heures.
    La facture a été payée hier.|La réunion de lundi est annulée.|Elle a acheté un manteau rouge et deux paires de gants.`,
  Italian: `Quali animali vivono nel mare?
    Balene e squali abitano gli oceani.|Polpi e meduse sono specie di acqua salata.
    I miei fratelli vivono nel centro.|Quali tasti spengono la stampante?|Il treno parte alle nove.
    La fattura è stata pagata ieri.|La riunione di lunedì è annullata.|Ha comprato un cappotto rosso e due paia di guanti.`,
  German: `Welche Tiere leben im Meer?
    Wale und Haie bewohnen die Ozeane.|Kraken und Quallen sind Arten des Salzwassers.
    Meine Brüder leben im Zentrum.|Welche Taste schaltet den Drucker aus?|Der Zug fährt um neun.
    Die Rechnung wurde gestern bezahlt.|Das Treffen am Montag fällt aus.|Sie kaufte einen roten Mantel und zwei Paar Handschuhe.`,
};

/** The answers stand in the middle, where a model that only keeps or reverses the order does not find them. */
const ANSWERS = [3, 4];

export function readingTest(language: Language): { query: string; documents: string[] } {
  const [query = "", ...texts] = TESTS[language].split(/\||\n */);
  return { query, documents: texts.slice(2).toSpliced(Math.min(...ANSWERS), 0, ...texts.slice(0, 2)) };
}

/** Both answers must be above all the rest, which random scores achieve one time in 28. */
export function passes(scores: readonly number[]): boolean {
  const others = scores.filter((_, index) => !ANSWERS.includes(index));
  return ANSWERS.every((index) => others.every((other) => (scores[index] as number) > other));
}
