// The Worker as it is deployed, between a stand-in model and a stand-in backend.

import { randomHex } from "../../src/lib/random.ts";
import { type Script, type StandIn, startStandIn } from "../../testing/stand-in/index.ts";
import { readBody, serve } from "../../testing/stand-in/loopback.ts";
import { Api } from "../api.ts";
import { bundle, startWorker } from "../workerd.ts";

export interface Rig {
  api: Api;
  /** The admin key. */
  key: string;
  model: StandIn;
  toolUrl(name: string): string;
  /** Needs the option `inspect`. */
  inspector(): Promise<URL>;
  close(): Promise<void>;
}

export type ToolAnswer = string | { status: number; text: string };

export interface RigOptions {
  script: Script;
  /** Answers a tool's call. A string is the text of a 200. */
  backend(tool: string, body: string): ToolAnswer | Promise<ToolAnswer>;
  /** A bundle to run in place of the product's own entry point. */
  built?: string;
  inspect?: boolean;
  shards?: number;
  vars?: Record<string, string>;
}

export async function startRig({ script, backend, ...options }: RigOptions): Promise<Rig> {
  const built = options.built ?? (await bundle("src/index.ts"));
  const model = await startStandIn({ script, record: false });
  const tools = await serve(async (request, response) => {
    const answer = await backend(request.url?.slice(1) ?? "", (await readBody(request)).toString());
    const { status, text } = typeof answer === "string" ? { status: 200, text: answer } : answer;
    response.writeHead(status, { "content-type": "text/plain; charset=utf-8" }).end(text);
  });
  const vars = {
    ADMIN_KEY: randomHex(24),
    SECRETS_KEY: randomHex(24),
    ALLOW_PRIVATE_URLS: "true",
    OPENAI_BASE_URL: model.url,
    OPENAI_API_KEY: "stand-in",
    MODEL: "stand-in",
    FAST_MODEL: "stand-in-fast",
    ...options.vars,
  };
  const worker = await startWorker({
    bundle: built,
    vars,
    directFetch: true,
    inspect: options.inspect,
    shards: options.shards,
  });
  return {
    api: new Api(worker.url, vars.ADMIN_KEY),
    key: vars.ADMIN_KEY,
    model,
    toolUrl: (name) => `${tools.url}/${name}`,
    inspector: () => worker.miniflare.getInspectorURL(),
    async close(): Promise<void> {
      await worker.close();
      await Promise.all([model.close(), tools.close()]);
    },
  };
}
