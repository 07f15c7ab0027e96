import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { definitionTag } from "../../src/definitions/api/etag.ts";
import { send } from "../common/actions.ts";
import { readKept } from "../common/drafts.ts";
import { useGet } from "../common/loading.ts";
import { may } from "../common/rights.ts";
import { current, go, type Place } from "../common/router.ts";
import { type Page, path } from "../common/session.ts";
import { Cases, isLarge } from "../definitions/cases.tsx";
import { Editor, type Saved } from "../definitions/editor.tsx";
import { Labels } from "../definitions/labels.tsx";
import { TEMPLATES } from "../definitions/templates.ts";
import { Chosen, Versions } from "../definitions/versions.tsx";
import type { Definition } from "../definitions/yaml.ts";
import { Confirm, Link } from "../ui/controls.tsx";
import { Badge, Filter, Header, Pager, Panel, Time } from "../ui/parts.tsx";
import { Empty, NoMatch, NoSuchPage, When } from "../ui/states.tsx";
import { type Column, Table } from "../ui/table.tsx";

/** So that an edit learns of another's save before its own. A dataset can be megabytes, and learns of it then. */
const REFRESH_MS = 5000;

interface Props {
  kind: string;
  query: Place["query"];
  onSaved(saved: Saved): void;
}

function List({ kind, query, onSaved }: Props): VNode {
  const page = useGet<Page<Definition>>(path`/v1/${kind}`, {
    cursor: query.cursor,
    archived: query.show === "archived",
  });
  const columns: Column<Definition>[] = [
    [
      "Name",
      ({ name, in_code }) => (
        <>
          <a href={path`#/definitions/${kind}/${name}`} title={name}>
            {name}
          </a>{" "}
          {in_code && <Badge status="active">in code</Badge>}
          {readKept(`definition ${kind}/${name}`) !== undefined && <Badge status="pending">unsaved</Badge>}
        </>
      ),
      "name",
    ],
    [
      "About",
      ({ description, instructions, model, url, cron, when }) => (
        <span class="dim">
          {String(description ?? instructions ?? model ?? url ?? cron ?? when ?? "").slice(0, 200)}
        </span>
      ),
      "wide",
    ],
    [
      "Labels",
      ({ labels }) =>
        Object.entries(labels).map(([label, version]) => (
          <Badge key={label} status="active">{`${label} ${version}`}</Badge>
        )),
      "name minor",
    ],
    ["Version", ({ version }) => (version > 0 ? `v${version}` : ""), "number"],
    ["Saved", ({ version, created_at }) => (version > 0 ? <Time at={created_at} /> : ""), "number minor"],
  ];
  const create = `#/definitions/${kind}?new=1`;
  return (
    <>
      <Header title="Definitions">
        <span class="row push">
          <Filter name="show" query={query} options={["archived"]} any="In use" resets={{ new: undefined }} />
          {may(["manage"]) && (
            <a class="button" href={create}>
              New {kind.slice(0, -1)}
            </a>
          )}
        </span>
      </Header>
      <nav class="tabs" aria-label="Kinds">
        {Object.keys(TEMPLATES).map((each) => (
          <a key={each} href={`#/definitions/${each}`} aria-current={each === kind ? "page" : undefined}>
            {each}
          </a>
        ))}
      </nav>
      {query.new && may(["manage"]) ? (
        <Panel title={`New ${kind.slice(0, -1)}`}>
          <Editor key={kind} kind={kind} template={TEMPLATES[kind]} onSaved={onSaved} />
        </Panel>
      ) : (
        <When loaded={page}>
          {({ data, next_cursor }) => (
            <>
              {data.length > 0 ? (
                <Table rows={data} columns={columns} keyOf={({ name }) => name} stacks />
              ) : query.show ? (
                <NoMatch view={`definitions/${kind}`} />
              ) : (
                <Empty title={`No ${kind} yet`}>
                  {may(["manage"]) ? (
                    <>
                      <a href={create}>Write one here</a>, or keep
                    </>
                  ) : (
                    "Keep"
                  )}{" "}
                  them in files and run <code>reins apply</code>.
                </Empty>
              )}
              <Pager next={next_cursor} query={query} />
            </>
          )}
        </When>
      )}
    </>
  );
}

function Archiving({ kind, latest, onChange }: { kind: string; latest: Definition; onChange(): Promise<void> }): VNode {
  const { name, version, archived } = latest;
  const [route, seen] = [path`/v1/${kind}/${name}`, definitionTag(latest)];
  return archived ? (
    <Confirm
      needs={["manage"]}
      label="Bring back"
      title={`Bring ${name} back?`}
      onConfirm={() => send("POST", `${route}/rollback`, { body: { version }, seen }).finally(onChange)}
    >
      <p>Version {version} is in use again at once.</p>
    </Confirm>
  ) : (
    <Confirm
      needs={["manage"]}
      label="Archive"
      title={`Archive ${name}?`}
      onConfirm={() => send("DELETE", route, { seen }).finally(onChange)}
    >
      <p>
        A new run that needs it is refused, unless a label has frozen it. Its versions stay, and it can be brought back.
      </p>
    </Confirm>
  );
}

function One({ kind, name, query, onSaved, warnings }: Props & { name: string; warnings: string[] }): VNode {
  // A reference such as support@3 would be taken for the latest version.
  const [own = "", wanted] = name.split("@");
  const loaded = useGet<Definition>(path`/v1/${kind}/${own}`, {}, kind === "datasets" ? undefined : REFRESH_MS);
  const { value, reload } = loaded;
  const to = query.to ?? wanted;
  return (
    <>
      <Header title={own}>
        <a href={path`#/definitions/${kind}`}>All {kind}</a>
        {value?.archived && <Badge status="archived" />}
        <span class="row push">
          {(kind === "agents" || kind === "workflows") && !value?.archived && (
            <Link class="button" href={path`#/playground?of=${`${kind}/${own}`}`} optional>
              Try it
            </Link>
          )}
          {value && !value.in_code && <Archiving kind={kind} latest={value} onChange={reload} />}
        </span>
      </Header>
      {warnings.map((warning) => (
        <p key={warning} class="cause warn" role="status">
          {warning}
        </p>
      ))}
      <When loaded={loaded}>
        {(latest) => (
          <div class="split">
            <Panel title={latest.version > 0 ? `Version ${latest.version}` : "TypeScript tool"}>
              {latest.in_code && (
                <p class="cause">
                  It ships with the Worker, and is changed in its code.
                  {kind === "agents" && " An edit here can be backtested, but not saved."}
                </p>
              )}
              {latest.archived && (
                <p class="cause warn">It is archived, and cannot be edited until it is brought back.</p>
              )}
              {isLarge(latest) && !query.edit ? (
                <Cases dataset={latest} />
              ) : (
                <Editor kind={kind} latest={latest} reload={reload} onSaved={onSaved} />
              )}
            </Panel>
            <div class={to ? "stack first" : "stack"}>
              {to && <Chosen kind={kind} name={own} from={query.from} to={to} />}
              {latest.version > 0 && <Labels kind={kind} latest={latest} onChange={reload} />}
              {latest.version > 0 && <Versions kind={kind} latest={latest} query={query} onChange={reload} />}
            </div>
          </div>
        )}
      </When>
    </>
  );
}

export function Definitions({ parts: [kind = "agents", name], query }: Place): VNode {
  const [last, setLast] = useState<Saved>();
  const onSaved = (saved: Saved): void => {
    setLast(saved);
    if (current().query.new) go(path`#/definitions/${kind}/${saved.name}`);
  };
  if (!Object.hasOwn(TEMPLATES, kind)) return <NoSuchPage />;
  if (!name) return <List kind={kind} query={query} onSaved={onSaved} />;
  const warnings = last?.name === name ? last.warnings.map(({ message }) => message) : [];
  return <One key={`${kind}/${name}`} kind={kind} name={name} query={query} onSaved={onSaved} warnings={warnings} />;
}
