import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { orNull, send, useAction } from "../common/actions.ts";
import { useFields } from "../common/drafts.ts";
import { count } from "../common/format.ts";
import { useGet, useLoad } from "../common/loading.ts";
import type { Place } from "../common/router.ts";
import { api, me, type Page, path } from "../common/session.ts";
import { Button, Confirm, Form } from "../ui/controls.tsx";
import { Code, Header, Pager, Panel, Time } from "../ui/parts.tsx";
import { Empty, When } from "../ui/states.tsx";
import { type Column, Table } from "../ui/table.tsx";

interface Key {
  id: string;
  name: string;
  tenant: string;
  scopes: string[];
  created_at: string;
}

function NewKey({ onMade }: { onMade(): Promise<void> }): VNode {
  const own = me?.scopes ?? [];
  const usual = own.filter((scope) => scope === "run" || scope === "read");
  const fields = useFields("key", { name: "", tenant: "", scopes: usual.join() });
  const scopes = own.filter((scope) => fields.values.scopes.split(",").includes(scope));
  const [issued, setIssued] = useState<{ name: string; key: string }[]>([]);
  const action = useAction(["manage"]);
  const create = async (): Promise<void> => {
    const { name, tenant } = fields.values;
    const made = await send<{ name: string; key: string }>("POST", "/v1/keys", {
      body: { name, tenant: tenant || undefined, scopes },
    }).finally(() => void onMade());
    setIssued((earlier) => [...earlier, made]);
    fields.sent();
  };
  const toggle = (scope: string): void =>
    fields.set({ scopes: own.filter((each) => scopes.includes(each) !== (each === scope)).join() });
  return (
    <Panel title="New key">
      <Form action={action} onSubmit={create} class="stack pad">
        <div class="row">
          <input {...fields.bind("name")} aria-label="Name" placeholder="Name" required />
          {me?.id === "admin" && (
            <input {...fields.bind("tenant")} aria-label="Tenant" placeholder="Tenant, if not default" />
          )}
          <span class="row">
            {own.map((scope) => (
              <label key={scope}>
                <input type="checkbox" checked={scopes.includes(scope)} onChange={() => toggle(scope)} /> {scope}
              </label>
            ))}
          </span>
          <Button action={action} primary>
            Make key
          </Button>
        </div>
        {issued.map(({ name, key }) => (
          <div key={key} class="section" role="status">
            <p class="text">Copy “{name}” now. It is not shown again.</p>
            <Code value={key} />
          </div>
        ))}
      </Form>
    </Panel>
  );
}

function SecretsKey(): VNode {
  const loaded = useLoad("secrets key", () => api.reports.secretsKey(), 30_000);
  return (
    <Panel title="SECRETS_KEY">
      <When loaded={loaded}>
        {({ has_previous, left, unreadable }) => (
          <div class="stack pad">
            {unreadable > 0 && (
              <p class="cause bad">
                Sealed values that no key opens: at least {count(unreadable)}.{" "}
                {has_previous
                  ? "Check SECRETS_KEY_PREVIOUS for a typing error, and do not remove it yet."
                  : "Set SECRETS_KEY_PREVIOUS to the old key, or store them again."}
              </p>
            )}
            {left > 0 ? (
              <p class="cause warn">
                It is being changed. Still to be sealed anew: {count(left)}. Keep SECRETS_KEY_PREVIOUS.
              </p>
            ) : (
              unreadable === 0 && (
                <p>
                  {has_previous
                    ? "All is sealed with the new key. Remove SECRETS_KEY_PREVIOUS once the task and user tokens from before have expired."
                    : "No change of it is under way."}
                </p>
              )
            )}
          </div>
        )}
      </When>
    </Panel>
  );
}

export function Keys({ query }: Place): VNode {
  const page = useGet<Page<Key>>("/v1/keys", { cursor: query.cursor });
  const revoke = ({ id, name }: Key): VNode => (
    <Confirm
      needs={["manage"]}
      label="Revoke"
      title={`Revoke “${name}”?`}
      onConfirm={() => orNull(send("DELETE", path`/v1/keys/${id}`)).then(page.reload)}
    >
      <p>{id === me?.id ? "You are signed in with this key. It" : "Whatever uses it"} stops working at once.</p>
    </Confirm>
  );
  const columns: Column<Key>[] = [
    ["Name", ({ name }) => name, "wide whole"],
    ["Tenant", ({ tenant }) => tenant, "name minor"],
    ["Scopes", ({ scopes }) => scopes.join(", ")],
    ["Made", ({ created_at }) => <Time at={created_at} />, "number minor"],
    ["", revoke, "number"],
  ];
  return (
    <>
      <Header title="Keys" />
      <NewKey onMade={page.reload} />
      <When loaded={page}>
        {({ data, next_cursor }) => (
          <>
            {data.length > 0 ? (
              <Table rows={data} columns={columns} keyOf={({ id }) => id} stacks />
            ) : (
              <Empty title="No keys yet">Make one for each service, so that the admin key stays with you.</Empty>
            )}
            <Pager next={next_cursor} query={query} />
          </>
        )}
      </When>
      {me?.id === "admin" && <SecretsKey />}
    </>
  );
}
