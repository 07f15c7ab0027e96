import type { VNode } from "preact";
import type { CanaryReport, Label } from "../../client/types.ts";
import { send, useAction } from "../common/actions.ts";
import { useFields } from "../common/drafts.ts";
import { useLoad } from "../common/loading.ts";
import { viewLink } from "../common/router.ts";
import { api, path } from "../common/session.ts";
import { Button, Confirm, Field, Form, Link, Opens } from "../ui/controls.tsx";
import { Panel, Time } from "../ui/parts.tsx";
import { When } from "../ui/states.tsx";
import { SetDifference } from "./set-difference.tsx";
import { Sides } from "./sides.tsx";

interface Props {
  kind: string;
  set: Label;
  onChange(): Promise<void>;
}

export function labelRoute(kind: string, { name, label }: Pick<Label, "name" | "label">): string {
  return path`/v1/${kind}/${name}/labels/${label}`;
}

const PERCENT = { type: "number", min: 0, max: 100, step: "any", required: true } as const;

export function StartCanary({ kind, set, latest, onChange, close }: Props & { latest: number; close(): void }): VNode {
  const route = labelRoute(kind, set);
  const fields = useFields(`canary ${route}`, { version: String(latest), percent: "10" });
  const version = Number(fields.values.version);
  const next = useLoad(`${route} ${version}`, () =>
    api.request<Label>("PUT", route, { query: { dry_run: true }, body: { version } }),
  );
  const action = useAction(["manage"]);
  const start = async (): Promise<void> => {
    const body = { version, percent: Number(fields.values.percent), frozen: next.value?.frozen, number: 0 };
    await send("PUT", `${route}/canary`, { body }).catch((error: Error) =>
      next.reload().then(() => Promise.reject(error)),
    );
    fields.sent();
    await onChange();
    close();
  };
  return (
    <Form action={action} onSubmit={start}>
      <div class="row">
        <Field label="Version">
          <input {...fields.bind("version")} type="number" min={1} max={latest} required />
        </Field>
        <Field label="Percent of users">
          <input {...fields.bind("percent")} {...PERCENT} />
        </Field>
      </div>
      <When loaded={next}>{(to) => <SetDifference kind={kind} name={set.name} from={set} to={to} />}</When>
      <div class="row end">
        <Button action={action} primary disabled={!next.value}>
          Start
        </Button>
      </div>
    </Form>
  );
}

/** Every change names the canary's number, so that none reaches one that a colleague has started since. */
export function CanaryPanel({ kind, set, canary, onChange }: Props & { canary: CanaryReport }): VNode {
  const { name, label, version, number, percent } = canary;
  const route = `${labelRoute(kind, set)}/canary`;
  const fields = useFields(`share ${route} ${number}`, { percent: String(percent) });
  const action = useAction(["manage"]);
  const change = async (): Promise<void> => {
    await send("PUT", route, { body: { version, number, percent: Number(fields.values.percent) } }).finally(onChange);
    fields.sent();
  };
  const difference = <SetDifference kind={kind} name={name} from={set} to={canary} />;
  const traces = viewLink("traces", {
    [kind.slice(0, -1)]: `${name}@${label}`,
    side: "canary",
    since: canary.created_at.slice(0, 10),
  });
  return (
    <Panel
      title={`Canary of ${label}`}
      aside={
        <Link href={traces} optional>
          Its traces
        </Link>
      }
    >
      <p class="pad text">
        Version {version} goes to {percent}% of the users whose tasks are started as{" "}
        <code>
          {name}@{label}
        </code>
        . It began <Time at={canary.created_at} />.
        {set.created_at > canary.created_at && " The label has moved since, so the stable side mixes two sets."}
      </p>
      <Sides {...canary.sides} />
      <div class="stack pad">
        <p class="dim">
          A bar is the range in which the true rate probably lies (95%). Feedback, cost and latency are not tested
          against chance.
        </p>
        <Form action={action} onSubmit={change}>
          <div class="row bottom">
            <Field label="Percent of users">
              <input {...fields.bind("percent")} {...PERCENT} />
            </Field>
            <Button action={action} disabled={fields.values.percent === String(percent)}>
              Change
            </Button>
          </div>
        </Form>
        <div class="row">
          <Opens needs="anyone" label="What differs" title={`How the canary differs from ${label}`}>
            {() => difference}
          </Opens>
          <Confirm
            needs={["manage"]}
            label="Promote the canary"
            title={`Give all of ${label} the canary's set?`}
            onConfirm={() => send("POST", `${route}/promote`, { body: { number } }).finally(onChange)}
          >
            {difference}
          </Confirm>
          <Confirm
            needs={["manage"]}
            label="Undo the canary"
            title={`End the canary of ${label}?`}
            onConfirm={() => send("DELETE", route, { query: { number: String(number) } }).finally(onChange)}
          >
            <p>Every next run gets the label's own set, at version {set.version}.</p>
          </Confirm>
        </div>
      </div>
    </Panel>
  );
}
