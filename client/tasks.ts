import { type EventOptions, followEvents } from "./events.ts";
import { type Http, ReinsError } from "./http.ts";
import type {
  Decision,
  Fork,
  InboxItem,
  Limits,
  Message,
  NewTask,
  NewTaskOf,
  Pending,
  Period,
  Span,
  Status,
  Task,
  TaskEvent,
  TaskFile,
  TaskOf,
  TaskSummary,
  TracePage,
} from "./types.ts";

export interface ActionOptions {
  /** Seconds to wait for the task to end or to wait for someone, at most 120. */
  wait?: number;
  /** A random one by default, which covers this call's own retries. */
  idempotencyKey?: string;
  signal?: AbortSignal;
}

export interface PutFileOptions {
  /** For text that is not UTF-8. */
  charset?: string;
  /** Replaces only this version. 0 means that there must be no such file yet. */
  version?: number;
  signal?: AbortSignal;
}

type TaskFilter = Period & {
  /** Words and ids. A task must have them all. */
  q?: string;
  tool?: string;
  model?: string;
  cause?: string;
  status?: Status;
  agent?: string;
  workflow?: string;
  user?: string;
  parent?: string;
  top_level?: boolean;
  failed_tools?: boolean;
  takeover?: boolean;
  limit?: number;
};

/** Below the minute after which many proxies cut a quiet request. */
const WAIT_S = 50;

function pathOf(id: string): string {
  // A URL would resolve these to another route.
  if (/^\.{0,2}$/.test(id)) throw new TypeError(`'${id}' is not a task's id.`);
  return `/v1/tasks/${encodeURIComponent(id)}`;
}

function filePathOf(id: string, path: string): string {
  const parts = path.split("/");
  if (parts.some((part) => /^\.{0,2}$/.test(part)))
    throw new TypeError(`'${path}' is not a file's path. Give a relative one, with no . or .. as a part.`);
  return `${pathOf(id)}/files/${parts.map(encodeURIComponent).join("/")}`;
}

type AnyNewTask = NewTask | NewTaskOf<unknown, unknown>;

function byName(task: AnyNewTask): NewTask {
  const { agent, workflow } = task as Partial<Record<"agent" | "workflow", string | { name: string }>>;
  const nameOf = (given: typeof agent): unknown => (given && typeof given === "object" ? given.name : given);
  return { ...task, agent: nameOf(agent), workflow: nameOf(workflow) } as NewTask;
}

/** `crypto.randomUUID` is missing from pages that are served over plain HTTP. */
export function randomKey(): string {
  return Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) => part.toString(16)).join("-");
}

export class Tasks {
  readonly #http: Http;

  constructor(http: Http) {
    this.#http = http;
  }

  #post<T = Task>(
    path: string,
    body: object,
    { wait, idempotencyKey = randomKey(), signal }: ActionOptions = {},
  ): Promise<T> {
    return this.#http.json("POST", path, { body, query: { wait }, idempotencyKey, signal });
  }

  create(task: NewTask, options?: ActionOptions): Promise<Task>;
  create<Input, Output>(task: NewTaskOf<Input, Output>, options?: ActionOptions): Promise<TaskOf<Output>>;
  create(task: AnyNewTask, options?: ActionOptions): Promise<TaskOf<unknown>> {
    return this.#post("/v1/tasks", byName(task), options);
  }

  /** Creates a task and waits until it has ended or is waiting for someone. */
  run(task: NewTask, options?: Omit<ActionOptions, "wait">): Promise<Task>;
  run<Input, Output>(task: NewTaskOf<Input, Output>, options?: Omit<ActionOptions, "wait">): Promise<TaskOf<Output>>;
  async run(task: AnyNewTask, options: Omit<ActionOptions, "wait"> = {}): Promise<TaskOf<unknown>> {
    const created = await this.create(byName(task), { ...options, wait: WAIT_S });
    return created.status === "running" ? this.wait(created.id, options) : created;
  }

  get(id: string, { wait, signal }: Omit<ActionOptions, "idempotencyKey"> = {}): Promise<Task> {
    return this.#http.json("GET", pathOf(id), { query: { wait }, signal });
  }

  /** Waits, however long it takes, until the task is no longer running. */
  async wait(id: string, { signal }: { signal?: AbortSignal } = {}): Promise<Task> {
    for (;;) {
      const task = await this.get(id, { wait: WAIT_S, signal });
      if (task.status !== "running") return task;
    }
  }

  /** Newest first, through all pages. `limit` is the size of a page. */
  list(filter: TaskFilter = {}): AsyncGenerator<TaskSummary> {
    return this.#http.pages("/v1/tasks", filter);
  }

  /** Each event once and in order, reconnecting as needed. The last is `end`. */
  events(id: string, options: EventOptions = {}): AsyncGenerator<TaskEvent> {
    return followEvents(this.#http, pathOf(id), options);
  }

  send(id: string, message: Message, options?: ActionOptions): Promise<Task> {
    return this.#post(`${pathOf(id)}/messages`, message, options);
  }

  /** Ends one wait for this name, anywhere in the task's tree. */
  signal(id: string, signal: { name: string; value?: Message["input"] }, options?: ActionOptions): Promise<Task> {
    return this.#post(`${pathOf(id)}/signals`, signal, options);
  }

  cancel(id: string, which: { run?: number } = {}, options?: ActionOptions): Promise<Task> {
    return this.#post(`${pathOf(id)}/cancel`, which, options);
  }

  resume(id: string, change: { limits?: Limits } = {}, options?: ActionOptions): Promise<Task> {
    return this.#post(`${pathOf(id)}/resume`, change, options);
  }

  /** A new task with the history before that step. */
  fork(id: string, from: Fork, options?: ActionOptions): Promise<Task> {
    return this.#post(`${pathOf(id)}/fork`, from, options);
  }

  /** The tenant's inbox, oldest first. */
  pending(
    filter: { kind?: Pending["kind"]; task_id?: string; tool?: string; actor?: string; limit?: number } = {},
  ): AsyncGenerator<InboxItem> {
    return this.#http.pages("/v1/pending", filter);
  }

  decide(id: string, pendingId: string, decision: Decision, options?: ActionOptions): Promise<Task> {
    return this.#post(`${pathOf(id)}/pending/${encodeURIComponent(pendingId)}`, decision, options);
  }

  /** Where the user gives the grant that an item of kind `authorization` asks for. It replaces their earlier link. */
  link(id: string, pendingId: string): Promise<{ url: string; expires_at: string }> {
    return this.#post(`${pathOf(id)}/pending/${encodeURIComponent(pendingId)}/link`, {});
  }

  /** Stops the agent, so that a person can `reply`. */
  takeover(id: string, who: { actor?: string } = {}, options?: ActionOptions): Promise<Task> {
    return this.#post(`${pathOf(id)}/takeover`, who, options);
  }

  reply(id: string, reply: { text: string; actor?: string }, options?: ActionOptions): Promise<Task> {
    return this.#post(`${pathOf(id)}/replies`, reply, options);
  }

  /** Hands back to the agent, which answers the user's last message if nobody has. */
  release(id: string, who: { actor?: string } = {}, options?: ActionOptions): Promise<Task> {
    return this.#post(`${pathOf(id)}/release`, who, options);
  }

  /** Rates a run from 0 to 1, by default the latest. */
  feedback(
    id: string,
    rating: { score: number; comment?: string; run?: number },
    options?: ActionOptions,
  ): Promise<Task> {
    return this.#post(`${pathOf(id)}/feedback`, rating, options);
  }

  /** A key for a browser, good for this task alone. */
  token(id: string, terms: { ttl_s?: number } = {}): Promise<{ token: string; task_id: string; expires_at: string }> {
    return this.#post(`${pathOf(id)}/token`, terms);
  }

  /** The files of the task's tree. A child's include its own writes that are not yet accepted. */
  async files(id: string, { signal }: { signal?: AbortSignal } = {}): Promise<TaskFile[]> {
    return (await this.#http.json<{ data: TaskFile[] }>("GET", `${pathOf(id)}/files`, { signal })).data;
  }

  async getFile(id: string, path: string, { signal }: { signal?: AbortSignal } = {}): Promise<Uint8Array<ArrayBuffer>> {
    return this.#http.bytes(filePathOf(id, path), { signal });
  }

  /** Adds or replaces a file. Text is sent as UTF-8. */
  async putFile(
    id: string,
    path: string,
    content: string | Uint8Array,
    options: PutFileOptions = {},
  ): Promise<TaskFile> {
    const { charset, version, signal } = options;
    const isText = typeof content === "string";
    const bytes = isText ? new TextEncoder().encode(content) : new Uint8Array(content);
    const type = charset && !isText ? `text/plain; charset=${charset}` : "application/octet-stream";
    const headers: Record<string, string> =
      version === undefined ? {} : version === 0 ? { "If-None-Match": "*" } : { "If-Match": `"${version}"` };
    try {
      return await this.#http.json("PUT", filePathOf(id, path), { raw: { type, bytes }, headers, signal });
    } catch (error) {
      if (!(error instanceof ReinsError) || error.code !== "precondition_failed") throw error;
      // After a lost reply, the repeat is refused because of the first attempt's own write.
      const listed = await this.files(id, { signal }).catch(() => []);
      const file = listed.find((each) => each.path === path.normalize());
      if (file?.version !== (version ?? 0) + 1 || file.size !== bytes.length) throw error;
      if ((await this.getFile(id, path, { signal })).some((byte, at) => byte !== bytes[at])) throw error;
      return file;
    }
  }

  async trace(id: string): Promise<Span[]> {
    return (await this.#http.json<{ spans: Span[] }>("GET", `${pathOf(id)}/trace`)).spans;
  }

  /** From the start, or from an earlier page's `next_cursor`. Spans come in the order in which they ended. */
  async *tracePages(
    id: string,
    { limit = 1000, cursor }: { limit?: number; cursor?: string } = {},
  ): AsyncGenerator<TracePage> {
    do {
      const page = await this.#http.json<TracePage>("GET", `${pathOf(id)}/trace`, { query: { limit, cursor } });
      yield page;
      cursor = page.next_cursor ?? undefined;
    } while (cursor !== undefined);
  }

  async erase(id: string): Promise<void> {
    await this.#http.json("DELETE", pathOf(id));
  }
}
