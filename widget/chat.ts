// One customer's chat: what is shown, and what is still to be sent. `sync.ts` exchanges it with Reins.

import { type ChatHistory, type ChatMessage, grantCodeIn, type ToolPart } from "../src/definitions/api/chat.ts";
import { type Draft, MAX_TEXT_CHARS, type Outgoing, randomId, shownAs, withFiles } from "./draft.ts";
import { merged } from "./messages.ts";
import { keep, recall } from "./storage.ts";
import type { Notice } from "./words.ts";

/** `isTaken`: Reins has it, and the next history will. A retry has the `seq` at which it was asked for. */
export type Job = { isTaken?: true } & (
  | { kind: "message"; message: Outgoing }
  | { kind: "retry"; message: ChatMessage; seq?: number }
  | { kind: "result"; messageId: string; part: ToolPart }
  | { kind: "rating"; run: number; score: number }
  | { kind: "link"; item: string }
  | { kind: "grant"; code: string; mayHaveArrived?: true }
);

interface Unsent {
  text: string;
  sending?: { id: string; text: string; hasFiles: boolean };
}

export class Chat {
  /** Unknown until Reins has said whose the token is. */
  userKey: string | undefined;
  id: string;
  history: ChatHistory = { messages: [] };
  /** The answer that is being streamed. */
  live: ChatMessage | undefined;
  draft: Draft = { text: "", files: [] };
  jobs: Job[] = [];
  wantsStop = false;
  /** Where the user signs in, to give the grant that this item asks for. */
  link: { item: string; url: string } | undefined;
  notices: Notice[] = [];
  connection: "ok" | "offline" | "expired" | "failed" = "ok";
  onChange: () => void = () => {};
  /** There is something to send. */
  onJob: () => void = () => {};
  readonly #name: string;
  /** One that was refused. If it is sent again unchanged it keeps its id, in case it had arrived after all. */
  #returned: Outgoing | undefined;
  /** A message with files that a reload cut off. Its text goes back to the draft unless the history has it. */
  #interrupted: { id: string; text: string } | undefined;

  /** `name` tells this deployment and agent from others in the browser's storage. */
  constructor(name: string) {
    this.#name = name;
    // Most likely the same person as last time. For anyone else this id names an empty chat.
    this.id = recall<string>("localStorage", name) ?? randomId();
  }

  get messages(): ChatMessage[] {
    const job = this.jobs.find((each) => "message" in each);
    const { messages } = this.history;
    const end = job?.kind === "retry" ? messages.findLastIndex(({ role }) => role === "user") + 1 : undefined;
    return merged(messages.slice(0, end), job?.kind === "message" ? shownAs(job.message) : undefined, this.live);
  }

  get isBusy(): boolean {
    return this.history.status === "running" || this.jobs.some(({ kind }) => kind !== "rating");
  }

  get canRetry(): boolean {
    const { status, takeover, messages } = this.history;
    return (
      (status === "failed" || status === "cancelled") && !takeover && !messages.at(-1)?.metadata?.by && !this.isBusy
    );
  }

  scoreOf(run: number): number | undefined {
    const given = [...(this.history.feedback ?? []), ...this.jobs.filter((job) => job.kind === "rating")];
    return given.findLast((each) => each.run === run)?.score;
  }

  /** Nothing of the person before stays on the screen, or is sent under the new token. */
  belongsTo(userKey: string | undefined): void {
    if (userKey === this.userKey) return;
    if (this.userKey) {
      this.#clear();
      this.draft = { text: "", files: [] };
    }
    this.userKey = userKey;
    if (userKey) {
      this.#use(recall<string>("localStorage", `${this.#name} ${userKey}`) ?? this.id);
      const { text = "", sending } = recall<Unsent>("sessionStorage", `${this.#name} ${userKey}`) ?? {};
      this.draft.text ||= text;
      // Files do not outlast a reload, and their message must not go without them.
      if (sending?.hasFiles) this.#interrupted = sending;
      else if (sending) this.jobs.unshift({ kind: "message", message: { ...sending, files: [] } });
    }
    this.changed();
  }

  /** `history` is undefined if it has not changed. */
  take(history: ChatHistory | undefined): void {
    this.history = history ?? this.history;
    const { messages, seq, status } = this.history;
    const has = (id: string): boolean => messages.some((message) => message.id === id);
    this.jobs = this.jobs.filter(
      (job) =>
        !job.isTaken && !(job.kind === "message" && has(job.message.id)) && !(job.kind === "retry" && job.seq !== seq),
    );
    if (this.#interrupted && !has(this.#interrupted.id)) this.#putBack({ text: this.#interrupted.text, files: [] });
    this.#interrupted = undefined;
    // The history lacks the text of a step under way, so that stays until the next stream brings it again.
    if (status !== "running") this.live = undefined;
    this.connection = "ok";
    this.changed();
  }

  refused(job: Job, notice: Notice): void {
    this.jobs = this.jobs.filter((each) => each !== job);
    if (job.kind === "message") {
      this.#returned = job.message;
      this.#putBack(job.message);
    }
    this.notices = [notice];
    this.changed();
  }

  edit(change: Partial<Draft>): void {
    this.draft = { ...this.draft, ...change };
    this.changed();
  }

  attach(added: File[]): void {
    const { files, notices } = withFiles(this.draft.files, added);
    this.notices = notices;
    this.edit({ files });
  }

  /** Sends the draft, or else these words and leaves the draft alone. */
  send(words?: string): void {
    const { text, files } = words ? { text: words, files: [] } : { ...this.draft, text: this.draft.text.trim() };
    if (this.isBusy || (!text && files.length === 0)) return;
    // As a message, a code would end the wait for its grant, and reach the model.
    const code = grantCodeIn(text);
    if (code) {
      if (!words) this.draft = { text: "", files };
      this.add({ kind: "grant", code });
      return;
    }
    if (text.length > MAX_TEXT_CHARS) {
      this.notices = [{ word: "tooLong" }];
      this.changed();
      return;
    }
    const earlier = this.#returned;
    const isSame =
      earlier?.text === text &&
      earlier.files.length === files.length &&
      files.every((file) => earlier.files.includes(file));
    const message = { id: isSame ? earlier.id : randomId(), text, files };
    this.#returned = undefined;
    if (!words) this.draft = { text: "", files: [] };
    this.add({ kind: "message", message });
  }

  retry(): void {
    const message = this.history.messages.findLast(({ role }) => role === "user");
    if (message) this.add({ kind: "retry", message, seq: this.history.seq });
  }

  stop(): void {
    this.wantsStop = true;
    this.onJob();
  }

  startAfresh(): void {
    this.#clear();
    this.#use(randomId());
    this.changed();
    this.onJob();
  }

  add(job: Job): void {
    this.jobs.push(job);
    this.notices = [];
    this.changed();
    this.onJob();
  }

  changed(): void {
    if (this.userKey) {
      const sent = this.jobs.find((job) => job.kind === "message")?.message;
      const sending = sent && { id: sent.id, text: sent.text, hasFiles: sent.files.length > 0 };
      const unsent: Unsent = { text: this.draft.text, sending };
      keep("sessionStorage", `${this.#name} ${this.userKey}`, unsent.text || sending ? unsent : undefined);
    }
    this.onChange();
  }

  #putBack({ text, files }: Draft): void {
    this.draft = {
      text: [text, this.draft.text].filter(Boolean).join("\n"),
      files: withFiles(files, this.draft.files).files,
    };
  }

  #use(id: string): void {
    this.id = id;
    for (const name of [this.#name, `${this.#name} ${this.userKey}`]) keep("localStorage", name, id);
  }

  #clear(): void {
    this.history = { messages: [] };
    [this.jobs, this.notices, this.wantsStop] = [[], [], false];
    this.live = this.link = this.#returned = this.#interrupted = undefined;
  }
}
