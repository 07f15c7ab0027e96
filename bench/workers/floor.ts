// The floor: the least that a durable agent loop can do. It streams from the model, calls one tool, and commits twice
// a step. It has no auth, validation, signatures, limits, retries, traces or D1. At /stream it passes the text on as it comes.
import { DurableObject } from "cloudflare:workers";
import { createParser } from "eventsource-parser";

interface Env {
  TASKS: DurableObjectNamespace<Task>;
  OPENAI_BASE_URL: string;
}

interface Job {
  system: string;
  input: string;
  tool: { name: string; description: string; parameters: object };
  toolUrl: string;
}

interface Call {
  id: string;
  type: "function";
  function: { name: string; arguments: string };
}

interface Reply {
  role: "assistant";
  content: string;
  tool_calls?: Call[];
}

interface Chunk {
  choices: { delta: { content?: string; tool_calls?: Call[] } }[];
}

const JSON_HEADERS = { "content-type": "application/json" };

async function askModel(
  baseUrl: string,
  messages: object[],
  tool: Job["tool"],
  show?: (text: string) => void,
): Promise<Reply> {
  const tools = [{ type: "function", function: tool }];
  const response = await fetch(`${baseUrl}/chat/completions`, {
    method: "POST",
    headers: JSON_HEADERS,
    body: JSON.stringify({ model: "stand-in", stream: true, stream_options: { include_usage: true }, tools, messages }),
  });
  const reply: Reply = { role: "assistant", content: "" };
  let unshown = "";
  const parser = createParser({
    onEvent({ data }): void {
      const delta = data === "[DONE]" ? undefined : (JSON.parse(data) as Chunk).choices[0]?.delta;
      unshown += delta?.content ?? "";
      const [piece, open] = [delta?.tool_calls?.[0], reply.tool_calls?.[0]];
      if (piece && open) open.function.arguments += piece.function.arguments;
      else if (piece) reply.tool_calls = [{ id: piece.id, type: "function", function: piece.function }];
    },
  });
  const decoder = new TextDecoder();
  for await (const bytes of response.body ?? []) {
    parser.feed(decoder.decode(bytes, { stream: true }));
    if (unshown) show?.(unshown);
    reply.content += unshown;
    unshown = "";
  }
  return reply;
}

export class Task extends DurableObject<Env> {
  readonly #answer = Promise.withResolvers<string>();
  #show?: (text: string) => void;

  #record(type: string, data: unknown): void {
    this.ctx.storage.sql.exec("INSERT INTO journal (type, data) VALUES (?, ?)", type, JSON.stringify(data));
  }

  async run(job: Job): Promise<string> {
    this.ctx.storage.sql.exec("CREATE TABLE journal (seq INTEGER PRIMARY KEY, type TEXT, data TEXT)");
    this.#record("job", job);
    await this.ctx.storage.setAlarm(Date.now() + 1);
    return this.#answer.promise;
  }

  override async fetch(request: Request): Promise<Response> {
    const { readable, writable } = new IdentityTransformStream();
    const [writer, encoder] = [writable.getWriter(), new TextEncoder()];
    this.#show = (text) => void writer.write(encoder.encode(text));
    void this.run(await request.json<Job>()).then(() => writer.close());
    // A text type would be compressed, and so held back.
    return new Response(readable, { headers: { "content-type": "application/octet-stream" } });
  }

  override async alarm(): Promise<void> {
    const stored = this.ctx.storage.sql.exec<{ data: string }>("SELECT data FROM journal WHERE seq = 1").one();
    const job = JSON.parse(stored.data) as Job;
    const messages: object[] = [
      { role: "system", content: job.system },
      { role: "user", content: job.input },
    ];
    for (;;) {
      this.#record("model.requested", null);
      const reply = await askModel(this.env.OPENAI_BASE_URL, messages, job.tool, this.#show);
      this.#record("model.replied", reply);
      const call = reply.tool_calls?.[0];
      if (!call) return this.#answer.resolve(reply.content);

      const response = await fetch(job.toolUrl, {
        method: "POST",
        headers: JSON_HEADERS,
        body: call.function.arguments,
      });
      const result = { role: "tool", tool_call_id: call.id, content: await response.text() };
      this.#record("tool.finished", result);
      messages.push(reply, result);
    }
  }
}

export default {
  async fetch(request: Request, env: Env): Promise<Response> {
    const task = env.TASKS.get(env.TASKS.newUniqueId());
    if (request.url.endsWith("/stream")) return task.fetch(request);
    return new Response(await task.run(await request.json<Job>()));
  },
};
