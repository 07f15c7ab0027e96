import {
  Client,
  type JSONRPCMessage,
  ProtocolError,
  ProtocolErrorCode,
  SdkError,
  SdkErrorCode,
  StreamableHTTPClientTransport,
} from "@modelcontextprotocol/client";
import { type Attempt, MAX_RESULT_BYTES } from "../../../core/tools/attempt.ts";
import { randomHex } from "../../../lib/random.ts";
import { messageOf } from "../../../lib/result.ts";
import { retryAfterMs } from "../../../lib/retry-after.ts";
import type { Session } from "../common/context.ts";
import { endSession, type McpTarget } from "./target.ts";
import { type Cut, McpWire } from "./wire.ts";

/** An exchange that gave no result, and what that means. */
interface Broken {
  kind: "broken";
  /** The meaning if no tool was called. */
  beforeCall: Extract<Attempt, { kind: "error" | "busy" }>;
  /** Present once `tools/call` has left. */
  afterCall?: Attempt;
}

/** Above any tool's `timeout_s`: the caller's signal is the only clock that should ever fire. */
const SDK_TIMEOUT_MS = 3_600_000;
const EXPIRED = Symbol();

type Work<T> = (client: Client, timeout: number, wire: McpWire) => Promise<T>;

/** JSON-RPC errors that a server gives before it runs a tool. Any other may come from halfway through one. */
const REFUSALS = new Set([-32700, -32600, -32601, -32602, -32020, -32021, -32022, -32042]);

const CUTS: Record<Cut, { what: string; passing: boolean }> = {
  aborted: { what: "did not answer in time", passing: true },
  unreachable: { what: "could not be reached, or dropped the connection", passing: true },
  redirected: {
    what: "answered with a redirect, which is never followed. Set mcp.url to the final address",
    passing: false,
  },
  too_large: { what: `sent more than ${MAX_RESULT_BYTES} bytes`, passing: false },
  too_many_requests: { what: "needed too many requests for one exchange", passing: false },
};

/** By itself the SDK waits out its timeout when a stream ends before the answer. */
class Transport extends StreamableHTTPClientTransport {
  #firstId = 0;

  /** Each client counts its requests from 0, and a server would mix up the answers to two calls in one session. */
  useOwnIds(): void {
    const { onmessage } = this;
    this.#firstId = Number.parseInt(randomHex(4), 16) >>> 2;
    this.onmessage = (message) =>
      onmessage?.("method" in message ? message : { ...message, id: Number(message.id) - this.#firstId });
  }

  override send(given: JSONRPCMessage, options?: Parameters<StreamableHTTPClientTransport["send"]>[1]): Promise<void> {
    const isRequest = this.#firstId > 0 && "method" in given && "id" in given;
    const message = isRequest ? { ...given, id: Number(given.id) + this.#firstId } : given;
    const onRequestStreamEnd = (): void => {
      if (!("method" in message && "id" in message)) return;
      // If the answer did come, this second one is ignored.
      const error = { code: ProtocolErrorCode.InternalError, message: "the stream ended before the answer" };
      this.onmessage?.({ jsonrpc: "2.0", id: message.id, error });
    };
    return super.send(message, { ...options, onRequestStreamEnd });
  }
}

function describe(error: unknown, { cut, response }: McpWire): string {
  if (cut) return `The MCP server ${CUTS[cut].what}.`;
  // Not shortened here: the caller redacts it first.
  const detail = messageOf(error).replace("Error POSTing to endpoint: ", "");
  if (!response || response.ok) return `The MCP request failed: ${detail}`;
  const advice =
    response.status === 401 || response.status === 403
      ? " Check the credentials in mcp.headers, or the connection."
      : "";
  return `The MCP server answered HTTP ${response.status}.${advice} ${detail}`.trim();
}

function beforeCall(error: unknown, wire: McpWire): Broken["beforeCall"] {
  const message = describe(error, wire);
  const status = wire.response?.status ?? 0;
  const internal = error instanceof ProtocolError && error.code === ProtocolErrorCode.InternalError;
  const broke = status < 300 && (internal || wire.broke);
  const passing = wire.cut ? CUTS[wire.cut].passing : broke || status === 408 || status === 429 || status >= 500;
  return passing
    ? { kind: "busy", message, retry_after_ms: retryAfterMs(wire.response?.headers) }
    : { kind: "error", message };
}

function afterCall(error: unknown, wire: McpWire, hasSession: boolean): Attempt {
  const message = describe(error, wire);
  const status = wire.response?.status ?? 0;
  // A 404 within a session says that the server has forgotten it, and the next attempt opens a new one.
  if (status === 429 || (status === 404 && hasSession))
    return { kind: "busy", message, retry_after_ms: retryAfterMs(wire.response?.headers) };
  if (status >= 400 && status < 500) return { kind: "error", message };
  if (status < 300) {
    const partial = wire.cut === "too_large" ? wire.partialResult() : undefined;
    if (partial !== undefined) return { kind: "done", value: partial, truncated: true };
    if (error instanceof ProtocolError && REFUSALS.has(error.code)) return { kind: "error", message };
    if (wantsInput(error)) {
      return {
        kind: "error",
        message: "The tool stopped to ask for more input, which cannot be given. Try another way.",
      };
    }
  }
  return { kind: "unanswered", message, retry_after_ms: retryAfterMs(wire.response?.headers) };
}

function wantsInput(error: unknown): boolean {
  if (!(error instanceof SdkError) || error.code !== SdkErrorCode.UnsupportedResultType) return false;
  return (error.data as { resultType?: string } | undefined)?.resultType === "input_required";
}

async function exchange<T>(
  target: McpTarget,
  session: Session | undefined,
  work: Work<T>,
): Promise<T | Broken | typeof EXPIRED> {
  const { url, headers, signal, kept } = target;
  const wire = new McpWire();
  const abort = (): void => void wire.end("aborted");
  if (signal.aborted) abort();
  signal.addEventListener("abort", abort);
  const transport = new Transport(url, {
    requestInit: { headers },
    fetch: (to, init) => wire.fetch(to, init),
    sessionId: session?.id,
    protocolVersion: session?.version,
  });
  const client = new Client(
    { name: "reins", version: "1" },
    { versionNegotiation: { mode: "auto" }, inputRequired: { autoFulfill: false } },
  );
  const opened = (): Session | undefined =>
    session || !transport.sessionId ? undefined : { id: transport.sessionId, version: transport.protocolVersion };
  let isKept = false;
  try {
    const done = client.connect(transport, { timeout: SDK_TIMEOUT_MS }).then(() => {
      // Of two calls that each opened one, the first's stays.
      isKept = kept !== undefined && opened() !== undefined && kept.get() === undefined;
      if (isKept) kept?.set(opened());
      if (session) transport.useOwnIds();
      return work(client, SDK_TIMEOUT_MS, wire);
    });
    return await Promise.race([done, wire.ended]);
  } catch (error) {
    const status = wire.response?.status;
    if (status === 401 || status === 403) target.denied?.(status);
    // The protocol says 404, and many servers say 400.
    if (session && (status === 404 || (status === 400 && /session/i.test(messageOf(error))))) return EXPIRED;
    const after = wire.called ? afterCall(error, wire, transport.sessionId !== undefined) : undefined;
    return { kind: "broken", beforeCall: beforeCall(error, wire), afterCall: after };
  } finally {
    signal.removeEventListener("abort", abort);
    abort();
    const spare = isKept ? undefined : opened();
    await Promise.allSettled([client.close(), transport.close()]);
    if (spare) await endSession(target, spare);
  }
}

/**
 * Connects under whichever revision the server speaks, or goes on in the session that is kept, and does the work.
 * A server that has forgotten the session has run nothing, so the work is done again in a new one.
 */
export async function withSession<T>(target: McpTarget, work: Work<T>): Promise<T | Broken> {
  const { kept } = target;
  const session = kept?.get();
  const outcome = await exchange(target, session, work);
  if (outcome !== EXPIRED) return outcome;
  if (kept?.get()?.id === session?.id) kept?.set(undefined);
  const again = await exchange(target, kept?.get(), work);
  return again === EXPIRED
    ? { kind: "broken", beforeCall: { kind: "busy", message: "The MCP server forgot its session." } }
    : again;
}
