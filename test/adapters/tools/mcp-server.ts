// A stand-in for a user's MCP server, built with the official SDK, on loopback.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { createMcpHandler, McpServer, WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/server";
import { z } from "zod";

export interface SeenRequest {
  /** The JSON-RPC method, or the HTTP method when there is none. */
  method: string;
  id?: string | number;
  params?: Record<string, unknown>;
  path?: string;
  headers: IncomingHttpHeaders;
}

export interface McpServerOptions {
  /** 2025 is stateful, with sessions. 2026 is stateless and refuses older clients. */
  revision: "2025" | "2026";
  /** Registers the tools. By default: `add {a, b}`, `echo {text}` and `fail`. */
  tools?(server: McpServer): void;
  /** Sees each request first. Returning true says that it has dealt with the request itself. */
  intercept?(request: SeenRequest, response: ServerResponse): unknown;
}

export interface RunningMcpServer {
  url: string;
  requests: SeenRequest[];
  /** The `tools/call` requests among them. */
  calls(): SeenRequest[];
  /** Sessions not yet ended plus responses not yet finished. */
  leftOpen(): number;
  /** Drops its sessions, as a restart does. */
  forget(): void;
  close(): Promise<void>;
}

function defaultTools(server: McpServer): void {
  const numbers = z.object({ a: z.number(), b: z.number() });
  server.registerTool("add", { description: "Adds two numbers", inputSchema: numbers }, ({ a, b }) => ({
    content: [{ type: "text", text: `The sum is ${a + b}` }],
    structuredContent: { sum: a + b },
  }));
  server.registerTool("echo", { description: "Repeats text", inputSchema: z.object({ text: z.string() }) }, (args) => ({
    content: [{ type: "text", text: args.text }],
  }));
  server.registerTool("fail", { description: "Always fails" }, () => ({
    content: [{ type: "text", text: "Out of stock" }],
    isError: true,
  }));
}

export async function startMcpServer(options: McpServerOptions): Promise<RunningMcpServer> {
  const requests: SeenRequest[] = [];
  const sessions = new Map<string, WebStandardStreamableHTTPServerTransport>();
  let unfinished = 0;

  function build(): McpServer {
    const server = new McpServer({ name: "stand-in", version: "1" });
    (options.tools ?? defaultTools)(server);
    return server;
  }

  async function stateful(request: Request): Promise<Response> {
    const id = request.headers.get("mcp-session-id");
    if (id) return sessions.get(id)?.handleRequest(request) ?? new Response("Unknown session", { status: 404 });
    const transport = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (created) => void sessions.set(created, transport),
      onsessionclosed: (closed) => void sessions.delete(closed),
    });
    await build().connect(transport);
    return transport.handleRequest(request);
  }

  const handle = options.revision === "2025" ? stateful : createMcpHandler(build, { legacy: "reject" }).fetch;
  const http = createServer(async (incoming, outgoing) => {
    const gone = new AbortController();
    unfinished++;
    outgoing.on("close", () => {
      unfinished--;
      gone.abort();
    });
    const { method, headers } = incoming;
    const body = await text(incoming).catch(() => "");
    const seen: SeenRequest = { method, ...(body && JSON.parse(body)), path: incoming.url, headers };
    requests.push(seen);
    if (await options.intercept?.(seen, outgoing)) return;
    const init = { method, headers: headers as Record<string, string>, body: body || null, signal: gone.signal };
    const response = await handle(new Request(`http://${headers.host}${incoming.url}`, init));
    outgoing.writeHead(response.status, Object.fromEntries(response.headers)).flushHeaders();
    await pipeline(Readable.from(response.body ?? []), outgoing).catch(() => undefined);
  });
  await once(http.listen(0, "127.0.0.1"), "listening");

  return {
    url: `http://127.0.0.1:${(http.address() as AddressInfo).port}/mcp`,
    requests,
    calls: () => requests.filter(({ method }) => method === "tools/call"),
    leftOpen: () => sessions.size + unfinished,
    forget: () => sessions.clear(),
    async close() {
      await Promise.all([...sessions.values()].map((transport) => transport.close()));
      http.close().closeAllConnections();
    },
  };
}
