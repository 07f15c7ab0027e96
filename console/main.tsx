import { type ComponentType, render, type VNode } from "preact";
import { useEffect, useErrorBoundary, useRef } from "preact/hooks";
import { hasDraft } from "./common/drafts.ts";
import { useGet, useLoad } from "./common/loading.ts";
import { guardPresses } from "./common/presses.ts";
import { describeNeeds, isView, mayOpen, VIEW_NEEDS, type ViewName } from "./common/rights.ts";
import { type Place, usePlace } from "./common/router.ts";
import { me, openSession, type Page, signOut } from "./common/session.ts";
import { switchTheme } from "./common/theme.ts";
import { Empty, NoSuchPage, Problem, When } from "./ui/states.tsx";
import { Alerts } from "./views/alerts.tsx";
import { Backup } from "./views/backup.tsx";
import { Deliveries } from "./views/deliveries.tsx";
import { Evals } from "./views/evals.tsx";
import { Inbox } from "./views/inbox.tsx";
import { Keys } from "./views/keys.tsx";
import { MemoryView } from "./views/memory.tsx";
import { Overview } from "./views/overview.tsx";
import { Playground } from "./views/playground.tsx";
import { SignIn } from "./views/sign-in.tsx";
import { Tasks } from "./views/tasks.tsx";
import { Traces } from "./views/traces.tsx";
import { Usage } from "./views/usage.tsx";

/** The editor needs a YAML parser, which no other view should wait for. */
function Definitions(place: Place): VNode {
  const loaded = useLoad("definitions", () => import("./views/definitions.tsx"));
  return <When loaded={loaded}>{(module) => <module.Definitions {...place} />}</When>;
}

const VIEWS: Record<ViewName, ComponentType<Place>> = {
  overview: Overview,
  tasks: Tasks,
  inbox: Inbox,
  traces: Traces,
  usage: Usage,
  alerts: Alerts,
  playground: Playground,
  definitions: Definitions,
  memory: MemoryView,
  evals: Evals,
  deliveries: Deliveries,
  keys: Keys,
  backup: Backup,
};

function View({ name, place }: { name: string; place: Place }): VNode {
  const [error, reset] = useErrorBoundary() as [Error | undefined, () => void];
  if (error) return <Problem error={error} retry={reset} />;
  if (!isView(name)) return <NoSuchPage />;
  const [Shown, needs] = [VIEWS[name], VIEW_NEEDS[name]];
  if (mayOpen(name)) return <Shown {...place} />;
  return (
    <Empty title="This key cannot open this page">
      It needs the scope {describeNeeds(needs)}, and the key has {me?.scopes.join(", ")}.
    </Empty>
  );
}

/** It takes its room also when it is empty, so that the menu's links stay where they are. */
function Waiting({ everyMs }: { everyMs: number }): VNode {
  const { data = [], next_cursor } = useGet<Page<unknown>>("/v1/pending", { limit: 10 }, everyMs).value ?? {};
  return (
    <span class="count">
      {data.length > 0 && <span class="badge warn">{`${data.length}${next_cursor ? "+" : ""}`}</span>}
    </span>
  );
}

const hasUnsaved = (): boolean => hasDraft("definition ");

function leave(): void {
  if (!hasUnsaved() || confirm("A definition has unsaved changes. Sign out and discard them?")) signOut();
}

function Console(): VNode {
  const {
    parts: [name = ["tasks", "inbox", "definitions"].find(mayOpen) ?? "tasks", ...parts],
    query,
  } = usePlace();
  const main = useRef<HTMLElement>(null);
  // On a phone the menu scrolls sideways.
  useEffect(() => {
    document.querySelector(".menu [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
  }, [name]);
  // A link that led to another page has gone, and with it the keyboard's place.
  useEffect(() => {
    if (document.activeElement === document.body) main.current?.focus({ preventScroll: true });
  }, [name, parts.join("/")]);
  return (
    <>
      <nav class="menu" aria-label="Views">
        <strong>Reins</strong>
        <button type="button" class="skip" onClick={() => main.current?.focus()}>
          Skip to the page
        </button>
        {Object.keys(VIEW_NEEDS)
          .filter(mayOpen)
          .map((each) => (
            <a key={each} href={`#/${each}`} aria-current={each === name ? "page" : undefined}>
              {each}
              {each === "inbox" && <Waiting everyMs={name === "inbox" ? 3000 : 10_000} />}
            </a>
          ))}
        <span class="who dim minor" title={`${me?.name}, of the tenant ${me?.tenant}`}>
          <span class="clip">{me?.name}</span>
          {me?.scopes.join(", ")}
        </span>
        <button type="button" onClick={switchTheme}>
          Light or dark
        </button>
        <button type="button" onClick={leave}>
          Sign out
        </button>
      </nav>
      <main class="stack" ref={main} tabIndex={-1}>
        <View key={name} name={name} place={{ parts, query }} />
      </main>
      <p class="floating toast" role="status" />
    </>
  );
}

addEventListener("hashchange", () => location.hash.startsWith("#key=") && location.reload());
addEventListener("beforeunload", (event) => hasUnsaved() && event.preventDefault());
const opened = await openSession().catch((error: Error) => error);
render(opened === true ? <Console /> : <SignIn refusal={opened || undefined} />, document.body);
const notice = document.querySelector<HTMLElement>(".toast");
if (notice) guardPresses(notice);
