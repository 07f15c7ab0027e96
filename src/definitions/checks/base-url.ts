import { preview } from "../../lib/text.ts";

/** One spelling for each address. Text that is no URL stays as it is, for `baseUrlFault` to explain. */
export function normaliseBaseUrl(text: string): string {
  const url = URL.parse(text.trim());
  if (!url) return text;
  url.hash = "";
  url.pathname = url.pathname.split("/").filter(Boolean).join("/");
  return url.pathname === "/" && !url.search ? url.href.slice(0, -1) : url.href;
}

export function baseUrlFault(text: string): string | undefined {
  const url = URL.parse(text);
  if (!url || (url.protocol !== "https:" && url.protocol !== "http:")) {
    return `"${preview(text, 100)}" is not an HTTP URL. Give one such as https://api.openai.com/v1`;
  }
  if (url.username || url.password) return "The URL holds a user name or password. Send it as a key or a header";
  const route = /\/(?:chat\/completions|responses|messages|embeddings|rerank)\/?$/.exec(url.pathname);
  return route ? `The URL ends with "${route[0]}", which Reins adds itself. Leave that part out` : undefined;
}

/** Keeps the base's query, such as Azure's `api-version`. */
export function routeUrl(baseUrl: string, route: string): string {
  const query = baseUrl.indexOf("?");
  if (query < 0) return baseUrl + route;
  return baseUrl.slice(0, query).replace(/\/$/, "") + route + baseUrl.slice(query);
}
