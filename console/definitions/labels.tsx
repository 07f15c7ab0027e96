import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { CanaryReport, Label } from "../../client/types.ts";
import { orNull, send, useAction } from "../common/actions.ts";
import { useFields } from "../common/drafts.ts";
import { useLoad } from "../common/loading.ts";
import { api } from "../common/session.ts";
import { Button, Confirm, Confirmation, Dialog, Field, Form, Opens } from "../ui/controls.tsx";
import { Badge, Panel, Time } from "../ui/parts.tsx";
import { When } from "../ui/states.tsx";
import { CanaryPanel, labelRoute, StartCanary } from "./canary.tsx";
import { SetDifference } from "./set-difference.tsx";
import type { Definition } from "./yaml.ts";

interface Props {
  kind: string;
  latest: Definition;
  onChange(): Promise<void>;
}

type Release = Label & { canary: CanaryReport | null };

function CanaryEnds({ of }: { of: Release | undefined }): VNode | null {
  if (!of?.canary) return null;
  return <p class="cause warn">This also ends the canary, which {of.canary.percent}% of users get.</p>;
}

function Promote({
  kind,
  latest: { name, version: latest },
  releases,
  onChange,
}: Props & { releases: Release[] }): VNode {
  const fields = useFields(`promotion ${kind}/${name}`, { version: String(latest), label: "production" });
  const action = useAction(["manage"]);
  const [plan, setPlan] = useState<{ route: string; now: Label | null; next: Label }>();
  const close = (): void => setPlan(undefined);
  const preview = async (): Promise<void> => {
    const route = labelRoute(kind, { name, label: fields.values.label });
    const next = await send<Label>("PUT", route, {
      query: { dry_run: true },
      body: { version: Number(fields.values.version) },
    });
    setPlan({ route, next, now: await orNull(api.request<Label>("GET", route)) });
  };
  const promote = async ({ route, now, next: { version, frozen } }: NonNullable<typeof plan>): Promise<void> => {
    await send("PUT", route, { body: { version, frozen }, seen: now && String(now.generation) }).finally(onChange);
    fields.sent();
  };
  return (
    <>
      <Form action={action} onSubmit={preview} class="stack pad">
        <div class="row bottom">
          <Field label="Version">
            <input {...fields.bind("version")} type="number" min={1} max={latest} required />
          </Field>
          <Field label="Label">
            <input {...fields.bind("label")} size={10} required />
          </Field>
          <Button action={action}>Promote…</Button>
        </div>
      </Form>
      {plan && (
        <Dialog title={`Promote version ${plan.next.version} to ${plan.next.label}?`} onClose={close}>
          <Confirmation label="Promote" onConfirm={() => promote(plan)} close={close}>
            <CanaryEnds of={releases.find(({ label }) => label === plan.next.label)} />
            <SetDifference kind={kind} name={name} from={plan.now} to={plan.next} />
          </Confirmation>
        </Dialog>
      )}
    </>
  );
}

/** A colleague may promote the same version again with other tools, which the definition itself does not show. */
const REFRESH_MS = 5000;

export function Labels({ kind, latest, onChange }: Props): VNode {
  const { name } = latest;
  const route = (label: string): string => labelRoute(kind, { name, label });
  const takesCanary = kind === "agents" || kind === "workflows";
  const read = async (label: string): Promise<Release[]> => {
    const [set, canary] = await Promise.all([
      orNull(api.request<Label>("GET", route(label))),
      takesCanary ? orNull(api.labels.canary({ kind, name, label })) : null,
    ]);
    return set ? [{ ...set, canary }] : [];
  };
  const labels = useLoad(
    JSON.stringify([kind, name, latest.labels]),
    async () => (await Promise.all(Object.keys(latest.labels).map(read))).flat(),
    REFRESH_MS,
  );
  const changed = async (): Promise<void> => void (await Promise.all([labels.reload(), onChange()]));
  const row = (set: Release): VNode => (
    <li key={set.label}>
      <div class="row">
        <Badge status="active">{set.label}</Badge> version {set.version}
        <span class="dim push">
          <Time at={set.created_at} />
        </span>
        {takesCanary && !set.canary && !latest.archived && (
          <Opens needs={["manage"]} label="Start a canary" title={`Try a set on some users of ${set.label}`}>
            {(close) => <StartCanary kind={kind} set={set} latest={latest.version} onChange={changed} close={close} />}
          </Opens>
        )}
        {set.previous && (
          <Confirm
            needs={["manage"]}
            label="Roll back"
            title={`Roll ${set.label} back to its previous set?`}
            onConfirm={() =>
              send("POST", `${route(set.label)}/rollback`, { seen: String(set.generation) }).finally(
                () => void changed(),
              )
            }
          >
            <CanaryEnds of={set} />
            <SetDifference kind={kind} name={name} from={set} to={set.previous} />
          </Confirm>
        )}
        <Confirm
          needs={["manage"]}
          label="Delete"
          title={`Delete the label ${set.label}?`}
          onConfirm={() =>
            send("DELETE", route(set.label), { seen: String(set.generation) }).finally(() => void changed())
          }
        >
          <p class="text">
            Every next run of {name}@{set.label} is refused, also in a conversation that began with it.
            {set.canary && " Its canary ends."} This cannot be rolled back. The versions stay.
          </p>
        </Confirm>
      </div>
      {set.frozen.length > 0 && <p class="dim text">With {set.frozen.join(", ")}</p>}
    </li>
  );
  const releases = labels.value ?? [];
  return (
    <>
      {releases.map(
        (set) =>
          set.canary && <CanaryPanel key={set.label} kind={kind} set={set} canary={set.canary} onChange={changed} />,
      )}
      <Panel title="Labels">
        <When loaded={labels}>
          {(all) => (
            <ul class="entries">
              {all.length === 0 && <li class="dim">A label freezes a version with everything that it refers to.</li>}
              {all.map(row)}
            </ul>
          )}
        </When>
        {!latest.archived && <Promote kind={kind} latest={latest} releases={releases} onChange={changed} />}
      </Panel>
    </>
  );
}
