import type { ComponentChildren, VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { fromNow, pretty, words } from "../common/format.ts";
import { go, withQuery } from "../common/router.ts";

const TONES: [string, RegExp][] = [
  ["good", /^(?:completed|done|ok|applied|active|delivered|accepted|passed)$/],
  ["busy", /^(?:running|in_progress|open)$/],
  [
    "warn",
    /^(?:waiting|pending|stopped|best_draft|degraded|interrupted|unknown|unknown_outcome|approval|review|question|client_tool|handover|authorization|held|disputed)$/,
  ],
  ["bad", /^(?:failed|error|refused|rejected|regressed|failing)$/],
];

export function toneOf(status: string): string {
  return TONES.find(([, pattern]) => pattern.test(status))?.[0] ?? "plain";
}

export function Badge({ status, children }: { status: string; children?: ComponentChildren }): VNode {
  return <span class={`badge ${toneOf(status)}`}>{children ?? words(status)}</span>;
}

export function Time({ at }: { at: string }): VNode {
  return (
    <time dateTime={at} title={new Date(at).toLocaleString()}>
      {fromNow(at)}
    </time>
  );
}

export function Header({ title, children }: { title: string; children?: ComponentChildren }): VNode {
  useEffect(() => {
    document.title = `${title} · Reins`;
  }, [title]);
  return (
    <header class="top">
      <h1>{title}</h1>
      {children}
    </header>
  );
}

export function Panel({
  title,
  aside,
  children,
}: {
  title: string;
  aside?: ComponentChildren;
  children: ComponentChildren;
}): VNode {
  return (
    <section class="panel" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

export function Section({ title, children }: { title: string; children: ComponentChildren }): VNode {
  return (
    <div class="section">
      <h3>{title}</h3>
      {children}
    </div>
  );
}

/** A browser takes seconds to lay out megabytes of text. */
const CODE_CHARS = 100_000;

/** Gives a piece of text with some of it as links. */
export type Decorate = (text: string) => ComponentChildren;

export function Code({ value, decorate = String }: { value: unknown; decorate?: Decorate }): VNode {
  const [isWhole, setWhole] = useState(false);
  const text = pretty(value);
  return (
    <>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls. */}
      <pre class="code" tabIndex={0}>
        {decorate(isWhole ? text : text.slice(0, CODE_CHARS))}
      </pre>
      {text.length > CODE_CHARS && (
        <button type="button" aria-expanded={isWhole} onClick={() => setWhole(!isWhole)}>
          {isWhole ? "Show only the start" : `Show all ${text.length.toLocaleString("en")} characters`}
        </button>
      )}
    </>
  );
}

export function Figures({ items }: { items: [string, ComponentChildren][] }): VNode {
  return (
    <dl class="figures">
      {items.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** A filter that is kept in the URL. With `options` it is a choice, and without it is typed. A change also applies `resets`. */
export function Filter({
  name,
  label = name,
  type = "search",
  query,
  options,
  any,
  resets,
}: {
  name: string;
  label?: string;
  type?: "search" | "date";
  query: Record<string, string>;
  options?: readonly string[];
  any?: string;
  resets?: Record<string, undefined>;
}): VNode {
  const change = ({ currentTarget }: { currentTarget: { value: string } }): void =>
    go(withQuery({ ...resets, [name]: currentTarget.value.trim(), cursor: undefined }));
  const value = query[name] ?? "";
  // The field follows the URL only when that changes, so a redraw takes neither its focus nor what is being typed.
  const field = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    if (field.current && field.current.value !== value) field.current.value = value;
  }, [value]);
  if (!options)
    return <input ref={field} type={type as "search"} aria-label={label} placeholder={any ?? name} onChange={change} />;
  return (
    <select aria-label={label} value={value} onChange={change}>
      <option value="">{any ?? `Any ${name}`}</option>
      {[...new Set([...options, value])].filter(Boolean).map((option) => (
        <option key={option} value={option}>
          {name === "version" ? option : words(option)}
        </option>
      ))}
    </select>
  );
}

/** `name` is the cursor's in the URL, for a view with several lists. */
export function Pager({
  next,
  query,
  name = "cursor",
}: {
  next: string | null;
  query: Record<string, string>;
  name?: string;
}): VNode {
  return (
    <p class="row pager">
      {query[name] && <a href={withQuery({ [name]: undefined })}>First page</a>}
      {next && <a href={withQuery({ [name]: next })}>Next page</a>}
    </p>
  );
}
