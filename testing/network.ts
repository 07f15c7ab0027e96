import { isObject, parseJson } from "../src/lib/json.ts";

export type Fetch = (request: Request) => Response | undefined | Promise<Response | undefined>;

const MODEL_ROUTE = /\/(?:chat\/completions|responses|messages|embeddings|rerank)$/;
const LOOPBACK = /^(?:localhost|127(?:\.\d+){3}|\[::1\])$/;

/** Node's `fetch` has decoded the body, so the headers that describe its encoding no longer hold. */
async function relay(request: Request): Promise<Response> {
  const response = await fetch(request, { redirect: "manual" });
  const headers = new Headers(response.headers);
  for (const name of ["content-encoding", "content-length"]) headers.delete(name);
  return new Response(response.body, { status: response.status, headers });
}

/**
 * Answers every request that leaves the Worker. One for a model goes to the stand-in whatever its address is, since
 * a definition may name a provider of its own, even one on this machine. Any other goes to the test's `fetch`, and
 * then only to loopback.
 */
export function network(
  modelUrl: string,
  own: Fetch | undefined,
  onFault: (error: unknown) => void,
): (request: Request) => Promise<Response> {
  return async (request: Request): Promise<Response> => {
    const { origin, hostname, pathname } = new URL(request.url);
    const route = MODEL_ROUTE.exec(pathname)?.[0];
    const body = route ? parseJson(await request.clone().text()) : undefined;
    const isForModel = isObject(body) && typeof body.model === "string";
    // Reins always streams. A call that does not is the app's own, and so the test's to answer.
    if (isForModel && (body.stream === true || route === "/embeddings" || route === "/rerank"))
      return relay(new Request(modelUrl + route, request));
    try {
      const response = await own?.(request.clone() as Request);
      if (response) return response;
      if (isForModel || !LOOPBACK.test(hostname)) {
        throw new Error(
          `The Worker sent ${request.method} ${origin}${pathname}, and a test reaches no model provider and no other machine. ` +
            "Answer it with the `fetch` option of startReins.",
        );
      }
    } catch (error) {
      onFault(error);
      // Not a 500, which would be retried.
      return new Response("The test refused this request.", { status: 403 });
    }
    return relay(request);
  };
}
