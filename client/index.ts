// `reins/client`. Nothing below it may import from Node, Cloudflare or the server.
import { type ClientOptions, Http, type Query, type RequestOptions } from "./http.ts";
import { Labels } from "./labels.ts";
import { Reports } from "./reports.ts";
import { Tasks } from "./tasks.ts";
import { Users } from "./users.ts";

export { type ClientOptions, ReinsError } from "./http.ts";
export type {
  AlertEvent,
  AlertState,
  Backtest,
  BacktestChange,
  Canary,
  CanaryReport,
  Decision,
  FoundSpan,
  Label,
  Message,
  NewBacktest,
  NewTask,
  Pending,
  Span,
  Task,
  TaskEvent,
  TaskFile,
  TaskOf,
  TaskSummary,
  Traces,
  UsageRow,
  WebhookEvent,
} from "./types.ts";
export type { Grant, UserTokenTerms } from "./users.ts";
export { type ToolCaller, verifyToolCall, verifyWebhook } from "./verify.ts";

export class ReinsClient {
  readonly tasks: Tasks;
  readonly users: Users;
  readonly labels: Labels;
  readonly reports: Reports;
  readonly #http: Http;

  constructor(options: ClientOptions) {
    this.#http = new Http(options);
    this.tasks = new Tasks(this.#http);
    this.users = new Users(this.#http);
    this.labels = new Labels(this.#http);
    this.reports = new Reports(this.#http);
  }

  /** Any other route. */
  request<T = unknown>(
    method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE",
    path: string,
    options?: RequestOptions,
  ): Promise<T> {
    return this.#http.json(method, path, options);
  }

  /** The items of any other list, through all its pages. */
  list<T = unknown>(path: string, query?: Query): AsyncGenerator<T> {
    return this.#http.pages(path, query);
  }
}
