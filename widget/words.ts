// All that the widget itself says.

const ENGLISH = {
  chat: "Chat",
  conversation: "Conversation",
  greeting: "How can I help?",
  message: "Message",
  send: "Send",
  stop: "Stop",
  retry: "Try again",
  newChat: "New chat",
  attach: "Attach files",
  remove: "Remove NAME",
  image: "Picture",
  you: "You",
  assistant: "Assistant",
  staff: "Staff",
  working: "Working…",
  cancelled: "Stopped.",
  rate: "Was this helpful?",
  rated: "Thank you.",
  good: "Helpful",
  bad: "Not helpful",
  connect: "Connect NAME",
  notNow: "Not now",
  signIn: "Open the sign-in page",
  pasteCode: "If you are shown a code there, send it here.",
  wrongCode: "This code is wrong, used or expired. Please connect again.",
  otherUser: "That link was for another user. Nothing has been connected.",
  "approval waiting": "Waiting for approval",
  "approval approved": "Approved",
  "approval rejected": "Not approved",
  "approval expired": "Nobody decided in time",
  "approval closed": "No longer waiting for approval",
  "handover waiting": "Waiting for a member of staff",
  "handover approved": "Passed to our staff",
  "handover rejected": "No member of staff can join now",
  "handover expired": "No member of staff joined in time",
  "handover closed": "No longer waiting for staff",
  "takeover joined": "A member of staff has joined",
  "takeover left": "The assistant is back",
  "run failed": "Something went wrong on our side.",
  offline: "The connection was lost. Trying again…",
  expired: "Your session has ended. Please sign in again.",
  failed: "Something went wrong on our side. Please try again.",
  rate_limited: "You have sent too many messages. Please try again later.",
  budget_exceeded: "The assistant has reached its limit for today. Please try again tomorrow.",
  too_many_messages: "Please wait for an answer before you write more.",
  body_too_large: "This is too large. Please send smaller files, or start a new chat.",
  fileTooLarge: "NAME is larger than 8 MB. Please choose a smaller file.",
  filesTooLarge: "One message can carry 20 MB of files. Please send NAME separately.",
  tooManyFiles: "One message can carry 10 files. Please send NAME separately.",
  unreadable: "NAME could not be read. Please attach it again.",
  tooLong: "This message is too long. Please shorten it, or send it as a file.",
};

export type Word = keyof typeof ENGLISH;
export type Words = Record<Word, string>;

const CHINESE: Words = {
  chat: "在线客服",
  conversation: "对话",
  greeting: "有什么可以帮您？",
  message: "消息",
  send: "发送",
  stop: "停止",
  retry: "重试",
  newChat: "新对话",
  attach: "添加文件",
  remove: "移除NAME",
  image: "图片",
  you: "您",
  assistant: "助手",
  staff: "人工客服",
  working: "正在处理…",
  cancelled: "已停止。",
  rate: "这个回答有帮助吗？",
  rated: "感谢您的反馈。",
  good: "有帮助",
  bad: "没帮助",
  connect: "连接NAME",
  notNow: "暂不连接",
  signIn: "打开登录页面",
  pasteCode: "如果页面显示确认码，请发送到这里。",
  wrongCode: "确认码有误、已被使用或已过期，请重新连接。",
  otherUser: "该链接属于其他用户，未连接任何账号。",
  "approval waiting": "等待审批",
  "approval approved": "已批准",
  "approval rejected": "未获批准",
  "approval expired": "审批已超时",
  "approval closed": "已不再等待审批",
  "handover waiting": "正在等待人工客服",
  "handover approved": "已转接人工客服",
  "handover rejected": "人工客服暂时无法接入",
  "handover expired": "人工客服未能及时接入",
  "handover closed": "已不再等待人工客服",
  "takeover joined": "人工客服已接入",
  "takeover left": "已转回智能助手",
  "run failed": "抱歉，我们这边出了点问题。",
  offline: "连接已断开，正在重试…",
  expired: "会话已过期，请重新登录。",
  failed: "抱歉，我们这边出了点问题，请再试一次。",
  rate_limited: "您发送的消息太多了，请稍后再试。",
  budget_exceeded: "今天的服务额度已用完，请明天再试。",
  too_many_messages: "请等收到回复后再继续发送。",
  body_too_large: "内容太大了，请发送小一些的文件，或开始新对话。",
  fileTooLarge: "NAME超过了 8 MB，请选择小一些的文件。",
  filesTooLarge: "一条消息的文件合计不能超过 20 MB，请单独发送NAME。",
  tooManyFiles: "一条消息最多带 10 个文件，请单独发送NAME。",
  unreadable: "NAME无法读取，请重新添加。",
  tooLong: "这条消息太长了，请缩短，或以文件形式发送。",
};

export function wordsFor(language: string): Words {
  return /^zh\b/i.test(language) ? CHINESE : ENGLISH;
}

export function isWord(word: string): word is Word {
  return Object.hasOwn(ENGLISH, word);
}

export function naming(sentence: string, name: string = ""): string {
  return sentence.replace("NAME", () => `“${name}”`);
}

/** Something to tell the customer. `name` is a file's. */
export interface Notice {
  word: Word;
  name?: string;
}
