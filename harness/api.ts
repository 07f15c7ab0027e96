import { ReinsClient, type Task } from "../client/index.ts";

export type { Task };

export async function refusal(method: string, path: string, response: Response): Promise<Error> {
  return new Error(`${method} ${path} answered ${response.status}: ${await response.text()}`);
}

/** Single HTTP calls with no retry, which would hide a failure from a benchmark. A reply other than 2xx throws. */
export class Api {
  readonly url: string;
  readonly client: ReinsClient;
  readonly #key: string;

  constructor(url: string, key: string) {
    this.url = url;
    this.client = new ReinsClient({ url, key });
    this.#key = key;
  }

  protected attempt(
    method: string,
    path: string,
    body?: object | string,
    headers: Record<string, string> = {},
  ): Promise<Response> {
    return fetch(this.url + path, {
      method,
      headers: { authorization: `Bearer ${this.#key}`, "content-type": "application/json", ...headers },
      body: typeof body === "object" ? JSON.stringify(body) : body,
    });
  }

  async fetch(
    method: string,
    path: string,
    body?: object | string,
    headers?: Record<string, string>,
  ): Promise<Response> {
    const response = await this.attempt(method, path, body, headers);
    if (!response.ok) throw await refusal(method, path, response);
    return response;
  }

  async send<T = unknown>(method: string, path: string, body?: object): Promise<T> {
    return (await (await this.fetch(method, path, body)).json()) as T;
  }

  async toolSecret(): Promise<string> {
    return (await this.send<{ tool: string }>("GET", "/v1/signing-secrets")).tool;
  }

  /** Creates a task and waits, however long it takes, until it rests. */
  async run(request: object): Promise<Task> {
    let task = await this.send<Task>("POST", "/v1/tasks?wait=120", request);
    while (task.status === "running") task = await this.send<Task>("GET", `/v1/tasks/${task.id}?wait=120`);
    return task;
  }
}
