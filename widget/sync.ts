// Keeps a chat in step with Reins. The history is the truth and a stream only previews it, so after any cut the history is
// read again and the answer under way is followed from its start.

import {
  AUTHORIZE_PART,
  type ChatChunk,
  type ChatHistory,
  type ChatMessage,
  type ToolPart,
} from "../src/definitions/api/chat.ts";
import type { Json } from "../src/lib/json.ts";
import type { Chat, Job } from "./chat.ts";
import { sentAs } from "./draft.ts";
import { isOpenCall, QUESTION, textOf, withChunk } from "./messages.ts";
import { type Call, Refusal, request } from "./server.ts";
import { isWord, type Word } from "./words.ts";

/** The shortest and the longest pause between two reads. It grows while nothing changes. */
const POLL_MS = { forStaff: [1500, 10_000], idle: [4000, 60_000] } as const;
const [BETWEEN_STREAMS_MS, MAX_BACKOFF_MS, TOKEN_GRACE_MS] = [200, 20_000, 3000];
const SERVER_FAULTS = 3;
const GRANT_REFUSALS: Record<number, Word> = { 400: "wrongCode", 403: "otherUser" };

/** The `detail` of the event `reins-tool`. */
export interface ToolRequest {
  id: string;
  name: string;
  args: Json;
  /** A promise that rejects tells the agent that the call failed. */
  respond(result: unknown): void;
}

export interface Page {
  /** Ends with a slash. */
  url: string;
  agent: string;
  token(): string;
  /** Asks for a new token, whose arrival is told with `tokenChanged`. */
  renewToken(): Promise<void>;
  onTool(call: ToolRequest): void;
}

/** Ends early when the page comes into view or gets the focus, or the network returns, and never while the page is hidden. */
function pause(ms: number | undefined, signal: AbortSignal, evenIfHidden: boolean = false): Promise<void> {
  return new Promise((resolve) => {
    const listening = new AbortController();
    const end = (): void => {
      if (document.hidden && !evenIfHidden && !signal.aborted) return;
      clearTimeout(timer);
      listening.abort();
      resolve();
    };
    const timer = ms === undefined ? undefined : setTimeout(end, ms);
    const options = { signal: listening.signal };
    document.addEventListener("visibilitychange", end, options);
    for (const type of ["focus", "online"]) addEventListener(type, end, options);
    signal.addEventListener("abort", end, options);
    if (signal.aborted) end();
  });
}

function isLasting({ status }: Refusal): boolean {
  return status < 500 && status !== 429;
}

export class Sync {
  readonly #chat: Chat;
  readonly #page: Page;
  #running = new AbortController();
  /** Nothing is sent until Reins has said whose the token is. */
  #isIdentified = false;
  /** A token that is refused as soon as it comes must not be asked for in a loop. */
  #mayRenew = true;
  #changedAt = Date.now();
  readonly #announced = new Set<string>();

  constructor(chat: Chat, page: Page) {
    [this.#chat, this.#page] = [chat, page];
  }

  /** Drops whatever is in flight. All of it is safe to do again. */
  start(): void {
    this.end();
    this.#running = new AbortController();
    void this.#run(this.#running.signal);
  }

  /** For the customer's own act, after which a token may be asked for again. */
  wake(): void {
    this.#mayRenew = true;
    this.start();
  }

  end(): void {
    this.#running.abort();
  }

  tokenChanged(): void {
    this.#isIdentified = false;
    if (!this.#page.token()) this.#chat.belongsTo(undefined);
    this.start();
  }

  async #run(signal: AbortSignal): Promise<void> {
    const chat = this.#chat;
    for (let failures = 0; !signal.aborted; ) {
      try {
        if (!this.#page.token()) throw new Refusal(401, "unauthorized", "There is no token.");
        if (!this.#isIdentified) await this.#identify(signal);
        // After a failure, what was sent may have arrived all the same.
        else if (failures > 0 || !chat.jobs[0] || chat.jobs[0].isTaken) await this.#read(signal);
        for (let job = chat.jobs[0]; job; job = chat.jobs[0]) {
          await this.#deliver(job, failures, signal);
          await this.#read(signal);
        }
        if (chat.wantsStop) await this.#cancel(signal);
        const isRunning = chat.history.status === "running";
        if (isRunning) await this.#call(this.#path(chat.id, "stream"), { signal, onChunk: this.#follower() });
        failures = 0;
        if (isRunning) await pause(BETWEEN_STREAMS_MS, signal, true);
        else await pause(this.#pollMs(), signal);
      } catch (error) {
        if (signal.aborted) return;
        const isExpired = error instanceof Refusal && error.status === 401;
        if (isExpired && (await this.#renew(failures, signal))) return this.#expired(signal);
        if (signal.aborted) return;
        const isFinal = !isExpired && error instanceof Refusal && isLasting(error);
        if (isFinal) console.error(`<reins-chat>: ${error.message}`);
        // One cut is mended before anyone need know of it.
        if (isFinal || failures > 0) chat.connection = isFinal ? "failed" : "offline";
        chat.changed();
        await pause(
          isFinal ? undefined : Math.min(MAX_BACKOFF_MS, 300 * 2 ** failures) * (1 + Math.random()),
          signal,
          chat.isBusy,
        );
        failures++;
      }
    }
  }

  #path(...parts: string[]): string {
    return ["chat", this.#page.agent, ...parts].map(encodeURIComponent).join("/");
  }

  #call<T>(path: string, options: Omit<Call, "url" | "token">): Promise<T | undefined> {
    return request<T>({ url: this.#page.url + path, token: this.#page.token(), ...options });
  }

  async #identify(signal: AbortSignal): Promise<void> {
    const chat = this.#chat;
    const { id } = chat;
    const history = await this.#call<ChatHistory>(this.#path(id), { signal });
    chat.belongsTo(history?.user_key);
    if (chat.id === id) this.#take(history);
    else await this.#read(signal);
    this.#isIdentified = true;
  }

  async #read(signal: AbortSignal): Promise<void> {
    const { id, history } = this.#chat;
    const query = history.seq === undefined ? "" : `?after=${history.seq}`;
    this.#take(await this.#call<ChatHistory>(this.#path(id) + query, { signal }));
  }

  #take(history: ChatHistory | undefined): void {
    this.#mayRenew = true;
    if (history) this.#changedAt = Date.now();
    this.#chat.take(history);
    for (const { id, parts } of history?.messages ?? [])
      for (const part of parts)
        if (isOpenCall(part) && part.type !== QUESTION && part.type !== AUTHORIZE_PART) this.#announce(id, part);
  }

  #announce(messageId: string, { type, toolCallId, input }: ToolPart): void {
    if (this.#announced.has(toolCallId)) return;
    this.#announced.add(toolCallId);
    const chat = this.#chat;
    const { id, userKey } = chat;
    const call = { type, toolCallId, input };
    const respond = async (result: unknown): Promise<void> => {
      let part: ToolPart;
      try {
        part = { ...call, state: "output-available", output: JSON.parse(JSON.stringify((await result) ?? null)) };
      } catch (error) {
        part = { ...call, state: "output-error", errorText: error instanceof Error ? error.message : String(error) };
      }
      if (chat.id === id && chat.userKey === userKey) chat.add({ kind: "result", messageId, part });
    };
    this.#page.onTool({ id: toolCallId, name: type.slice("tool-".length), args: input, respond });
  }

  /** Builds one streamed message. `begun` is one that the stream goes on with. */
  #follower(begun?: ChatMessage): (chunk: ChatChunk) => void {
    const chat = this.#chat;
    let message: ChatMessage = begun ?? { id: "", role: "assistant", parts: [] };
    let hasCaughtUp = false;
    return (chunk) => {
      message = withChunk(message, chunk);
      // A stream that begins again would blank the text for a moment.
      hasCaughtUp ||= textOf(message) !== "";
      if (!hasCaughtUp || !message.id) return;
      chat.live = message;
      chat.onChange();
    };
  }

  async #deliver(job: Job, failures: number, signal: AbortSignal): Promise<void> {
    const chat = this.#chat;
    const onTaken = (): boolean => {
      job.isTaken = true;
      return !chat.wantsStop;
    };
    try {
      if (job.kind === "rating") {
        const body = { run: job.run, score: job.score };
        await this.#call(`v1/tasks/${chat.history.task_id}/feedback`, { signal, body, onTaken });
        return;
      }
      if (job.kind === "grant") {
        await this.#call("v1/grants", { signal, body: { code: job.code }, onTaken });
        return;
      }
      if (job.kind === "link") {
        const { item } = job;
        const path = `v1/tasks/${chat.history.task_id}/pending/${encodeURIComponent(item)}/link`;
        const { url = "" } = (await this.#call<{ url: string }>(path, { signal, body: {} })) ?? {};
        [job.isTaken, chat.link] = [true, { item, url }];
        // A browser may block this, so the link is shown too. A blank tab, opened at the press, would replace the page in some apps.
        window.open(url, "_blank", "noreferrer");
        return;
      }
      const isResult = job.kind === "result";
      const body = {
        id: chat.id,
        message: isResult
          ? { id: job.messageId, role: "assistant", parts: [job.part] }
          : job.kind === "retry"
            ? job.message
            : await sentAs(job.message),
        trigger: job.kind === "retry" ? "regenerate-message" : undefined,
        timezone: Intl.DateTimeFormat().resolvedOptions().timeZone,
      };
      const begun = isResult ? chat.history.messages.find(({ id }) => id === job.messageId) : undefined;
      await this.#call(this.#path(), { signal, body, onTaken, onChunk: this.#follower(begun) });
    } catch (error) {
      const mayPass = (status: number): boolean => status === 401 || (status >= 500 && failures < SERVER_FAULTS);
      if (job.kind === "grant" && !(error instanceof Refusal)) job.mayHaveArrived = true;
      if (signal.aborted || !(error instanceof Refusal) || mayPass(error.status)) throw error;
      const { status, code, message } = error;
      // A code works once, and another tab may have closed the item. The history will tell.
      if (job.kind === "grant" ? job.mayHaveArrived && status === 400 : job.kind === "link" && status === 404)
        job.isTaken = true;
      else {
        const word = (job.kind === "grant" && GRANT_REFUSALS[status]) || (isWord(code) ? code : "failed");
        chat.refused(job, { word, name: message });
      }
    }
  }

  async #cancel(signal: AbortSignal): Promise<void> {
    const { task_id, status } = this.#chat.history;
    if (status === "running")
      await this.#call(`v1/tasks/${task_id}/cancel`, { signal, body: {} }).catch((error: unknown) => {
        // It has ended by itself in the meantime.
        if (!(error instanceof Refusal && error.status === 409)) throw error;
      });
    this.#chat.wantsStop = false;
    await this.#read(signal);
  }

  /** A chat that has not begun is not polled. One that has ended is, since staff may still join it. */
  #pollMs(): number | undefined {
    const { task_id, status, takeover } = this.#chat.history;
    const [least, most] = POLL_MS[takeover || status === "waiting" ? "forStaff" : "idle"];
    return task_id ? Math.min(most, Math.max(least, (Date.now() - this.#changedAt) / 20)) : undefined;
  }

  /** False if the page's server may only be away, and is to be asked again. */
  async #renew(failures: number, signal: AbortSignal): Promise<boolean> {
    if (!this.#mayRenew) return true;
    this.#mayRenew = false;
    try {
      await this.#page.renewToken();
      await pause(TOKEN_GRACE_MS, signal, true);
    } catch (error) {
      console.error("<reins-chat>:", error);
      // A redirect to a sign-in page elsewhere fails just as a lost connection does, so that is not tried for ever.
      this.#mayRenew = error instanceof Refusal ? !isLasting(error) : failures < SERVER_FAULTS;
      return !this.#mayRenew;
    }
    return true;
  }

  async #expired(signal: AbortSignal): Promise<void> {
    if (signal.aborted) return;
    this.#chat.connection = "expired";
    this.#chat.changed();
    // The network may have been away, or the customer may have signed in elsewhere.
    await pause(undefined, signal);
    if (!signal.aborted) this.wake();
  }
}
