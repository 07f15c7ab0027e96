import type { ComponentChildren, VNode } from "preact";
import { ReinsError } from "../../client/index.ts";
import type { Loaded } from "../common/loading.ts";
import { signInAgain } from "../common/session.ts";

export function Problem({ error, retry }: { error: Error | undefined; retry?: () => void }): VNode | null {
  if (!error) return null;
  const isSignedOut = error instanceof ReinsError && error.status === 401;
  const next = isSignedOut ? signInAgain : retry;
  return (
    <div class="problem" role="alert">
      <span class="text">{error.message}</span>
      {next && (
        <button type="button" onClick={next}>
          {isSignedOut ? "Sign in again" : "Try again"}
        </button>
      )}
    </div>
  );
}

export function Empty({ title, children }: { title: string; children: ComponentChildren }): VNode {
  return (
    <div class="empty">
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

export function NoSuchPage(): VNode {
  return <Empty title="There is no such page">Choose one from the menu.</Empty>;
}

export function NoMatch({ view }: { view: string }): VNode {
  return (
    <Empty title="Nothing matches">
      <a href={`#/${view}`}>Clear the filters</a> to see everything.
    </Empty>
  );
}

/** Shows what has been loaded. An error floats over a value that is still good, so that nothing moves. */
export function When<T>({ loaded, children }: { loaded: Loaded<T>; children: (value: T) => ComponentChildren }): VNode {
  const { value, error, reload } = loaded;
  const { unavailable } = (value ?? {}) as { unavailable?: string[] };
  return (
    <>
      {unavailable && (
        <p class="badge warn" role="status">{`This list is not whole: ${unavailable.join(" and ")} did not answer.`}</p>
      )}
      {error && (
        <div class={value === undefined ? "failure" : "failure floating"}>
          <Problem error={error} retry={reload} />
        </div>
      )}
      {value === undefined ? !error && <p class="loading">Loading…</p> : children(value)}
    </>
  );
}
