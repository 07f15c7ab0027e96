import { own } from "../lib/json.ts";

/** The page runs only its own script, and talks only to its own Worker. Nothing that a model wrote can be fetched. */
const POLICY =
  "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; " +
  "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

/** Any site may load the widget. Its address stays the same, so a deploy reaches customers within ten minutes. */
const WIDGET = {
  "Cache-Control": "public, max-age=600",
  "Access-Control-Allow-Origin": "*",
  "Cross-Origin-Resource-Policy": "cross-origin",
};

/** The widget or one of the console's files, or undefined if the request is for none. They hold no data, so they need no key. */
export async function consoleFile({ method, url }: Request, basePath: string): Promise<Response | undefined> {
  const { pathname } = new URL(url);
  if ((method !== "GET" && method !== "HEAD") || !/^\/(?:$|widget\.js$|console\/)/.test(pathname)) return undefined;
  const file = own((await import("../../console/files.js")).files, pathname);
  if (!file) return undefined;
  const headers = {
    "Content-Type": `${file.type}; charset=utf-8`,
    // Every other file has its hash in its name.
    "Cache-Control": pathname === "/" ? "no-cache" : "public, max-age=31536000, immutable",
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    ...(pathname === "/widget.js" && WIDGET),
  };
  return new Response(pathname === "/" ? file.text.replaceAll('="/console/', `="${basePath}/console/`) : file.text, {
    headers,
  });
}
