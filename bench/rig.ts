// The Worker as it is deployed, between a stand-in model and a stand-in backend.
import { Api } from "../examples/api.ts";
import { readBody, serve } from "../examples/loopback.ts";
import { type Script, type StandIn, startStandIn } from "../examples/stand-in/index.ts";
import { bundle, startWorker } from "../scripts/runtime.ts";
import { randomHex } from "../src/common/hash.ts";

export interface Rig {
  api: Api;
  model: StandIn;
  toolUrl(name: string): string;
  close(): Promise<void>;
}

export interface RigOptions {
  script: Script;
  /** The text of a tool's 200. */
  backend(tool: string, body: string): string;
}

export async function startRig({ script, backend }: RigOptions): Promise<Rig> {
  const built = await bundle("src/index.ts");
  const model = await startStandIn({ script, record: false });
  const tools = await serve(async (request, response) => {
    const text = backend(request.url?.slice(1) ?? "", (await readBody(request)).toString());
    response.writeHead(200, { "content-type": "text/plain; charset=utf-8" }).end(text);
  });
  const vars = {
    ADMIN_KEY: randomHex(24),
    SECRETS_KEY: randomHex(24),
    ALLOW_PRIVATE_URLS: "true",
    OPENAI_BASE_URL: model.url,
    OPENAI_API_KEY: "stand-in",
    MODEL: "stand-in",
    FAST_MODEL: "stand-in-fast",
  };
  const worker = await startWorker({ bundle: built, vars, directFetch: true });
  return {
    api: new Api(worker.url, vars.ADMIN_KEY),
    model,
    toolUrl: (name) => `${tools.url}/${name}`,
    async close(): Promise<void> {
      await worker.close();
      await Promise.all([model.close(), tools.close()]);
    },
  };
}
