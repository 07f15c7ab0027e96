// What Reins itself says to a customer. None of it names a route, a tool or a cause inside.

import type { FileFault } from "../../definitions/api/requests.ts";

const SENTENCES = {
  approval: [
    "This is waiting for a member of staff. I will reply once they have decided.",
    "这一步需要工作人员确认，有结果后我会回复您。",
  ],
  held: ["This is waiting for a member of staff.", "这一步需要工作人员确认。"],
  waiting: ["This is under way, and will take some time.", "正在处理，还需要一些时间。"],
  handover: ["I have asked a member of staff to join this conversation.", "已为您转接人工客服，请稍候。"],
  authorize: ["To go on, I need you to connect your account.", "需要您先授权连接账号，我才能继续。"],
  stopped: [
    "I could not finish this. Please try again, or put it another way.",
    "这次没能处理完，请再试一次，或换个说法。",
  ],
  failed: ["Something went wrong on our side. Please try again.", "抱歉，我们这边出了点问题，请再试一次。"],
  budget: [
    "The assistant has reached its limit for today. Please try again tomorrow.",
    "今天的服务额度已用完，请明天再试。",
  ],
  too_large: ["NAME is too large to read. Please send a smaller file.", "NAME 太大了，无法读取，请发送小一些的文件。"],
  encrypted: ["NAME is protected by a password. Please send it without one.", "NAME 有密码保护，请去掉密码后再发送。"],
  no_text: [
    "NAME has no text that I can read. If it is a scan, please send it as a picture.",
    "NAME 里没有可读取的文字。如果是扫描件，请以图片形式发送。",
  ],
  not_utf8: [
    "NAME is not saved as UTF-8. Please save it so, for instance as “CSV UTF-8”, and send it again.",
    "NAME 不是 UTF-8 编码，请另存为 UTF-8（例如“CSV UTF-8”）后再发送。",
  ],
  unreadable: [
    "NAME could not be read. Please send an image, or a PDF, Word, CSV or text file.",
    "NAME 无法读取，请发送图片，或 PDF、Word、CSV、文本文件。",
  ],
} satisfies Record<
  FileFault | "approval" | "held" | "waiting" | "handover" | "authorize" | "stopped" | "failed" | "budget",
  [english: string, chinese: string]
>;

export type SentenceName = keyof typeof SENTENCES;

/** In Chinese if the customer's `words` are, and else in English. */
export function sentence(which: SentenceName, words: string, name: string = ""): string {
  const isChinese = /\p{sc=Han}/u.test(words) && !/[\p{sc=Hiragana}\p{sc=Katakana}]/u.test(words);
  return (SENTENCES[which][Number(isChinese)] ?? "").replace("NAME", () => `“${name}”`);
}
