import { useEffect, useState } from "preact/hooks";

/** Views live in the fragment, as in `#/tasks?status=failed`, so that none can clash with a route of the API. */
export interface Place {
  parts: string[];
  query: Record<string, string>;
}

export function current(): Place {
  const [path = "", search] = location.hash.replace(/^#\/?/, "").split("?");
  const decoded = (part: string): string => new URLSearchParams(`v=${part}`).get("v") ?? "";
  return {
    parts: path.split("/").filter(Boolean).map(decoded),
    query: Object.fromEntries(new URLSearchParams(search)),
  };
}

export function usePlace(): Place {
  const [place, setPlace] = useState(current);
  useEffect(() => {
    const follow = (): void => void (location.hash.startsWith("#key=") || setPlace(current()));
    addEventListener("hashchange", follow);
    follow();
    return () => removeEventListener("hashchange", follow);
  }, []);
  return place;
}

/** An empty value is left out. */
export function viewLink(view: string, query: Record<string, string | undefined>): string {
  const entries = Object.entries(query).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return `#/${view}${entries.length > 0 ? `?${new URLSearchParams(entries)}` : ""}`;
}

/** The link to this view with some of its query changed. An empty value removes one. */
export function withQuery(changes: Record<string, string | undefined>): string {
  return viewLink(location.hash.replace(/^#\/?|\?.*/g, ""), { ...current().query, ...changes });
}

export function go(link: string): void {
  location.hash = link;
}
