import type { VNode } from "preact";
import { useState } from "preact/hooks";
import {
  abandonRestore,
  type Contents,
  describeCounts,
  ERASURE_NOTICE,
  type Restored,
  restoreBackup,
  writeBackup,
} from "../../client/backup.ts";
import { useAction } from "../common/actions.ts";
import { api, me } from "../common/session.ts";
import { Button, Confirm, Field, Form } from "../ui/controls.tsx";
import { save } from "../ui/files.tsx";
import { Header, Panel } from "../ui/parts.tsx";

function NotCarried({ start }: Contents): VNode {
  return <p class="text">Not carried: {start.not_carried.join("; ")}.</p>;
}

function Download(): VNode {
  const action = useAction(["manage"]);
  const [pages, setPages] = useState(0);
  const [made, setMade] = useState<Contents>();
  const download = async (): Promise<void> => {
    setMade(undefined);
    setPages(0);
    // A browser moves a Blob to its disk, where an array would stay in the page's memory.
    const parts: Blob[] = [];
    const contents = await writeBackup(api, (bytes) => parts.push(new Blob([bytes])), setPages);
    save(new Blob(parts), `reins-${contents.start.tenant}-${contents.start.created_at.slice(0, 10)}.jsonl.gz`);
    setMade(contents);
  };
  return (
    <Panel title="Back up">
      <Form action={action} onSubmit={download} class="stack pad">
        <p class="text">
          One file with the definitions of the tenant “{me?.tenant}”, their versions and labels, and all of its memory.
          Secrets' values, keys and tasks are not in it.
        </p>
        <p class="cause warn">{ERASURE_NOTICE}</p>
        <div class="row">
          <Button action={action} primary>
            Download a backup
          </Button>
        </div>
        <div class="stack" role="status">
          {action.isBusy && <p class="dim">Pages read: {pages}. Keep this page open.</p>}
          {made && <p class="text">Downloaded ({describeCounts(made)}).</p>}
          {made && <NotCarried {...made} />}
        </div>
      </Form>
    </Panel>
  );
}

function Outcome(restored: Restored): VNode {
  const { already_restored, missing_secrets, warnings } = restored;
  const secrets = missing_secrets.map(({ name, hosts }) => (hosts ? `${name} (only for ${hosts.join(", ")})` : name));
  return (
    <>
      <p class="text">
        {already_restored ? "Nothing was written. It had been restored already" : "Restored"} (
        {describeCounts(restored)}).
      </p>
      {secrets.length > 0 && <p class="cause warn">These secrets must be set: {secrets.join(", ")}.</p>}
      {warnings.map((warning) => (
        <p key={warning} class="cause warn">
          {warning}
        </p>
      ))}
      <NotCarried {...restored} />
    </>
  );
}

function Restore(): VNode {
  const action = useAction([["manage", "approve"]]);
  const [file, setFile] = useState<File>();
  const [progress, setProgress] = useState("");
  const [restored, setRestored] = useState<Restored>();
  const restore = async (): Promise<void> => {
    setRestored(undefined);
    setProgress("Checking the file");
    if (file) setRestored(await restoreBackup(api, file, (done, all) => setProgress(`Page ${done} of ${all}`)));
  };
  return (
    <Panel title="Restore">
      {!action.isAllowed && <p class="pad dim">A restore needs the scopes manage and approve.</p>}
      <Form action={action} onSubmit={restore} class="stack pad">
        <p class="text">
          The tenant must have no definitions and no memory of its own. If a restore is cut off, give the same file
          again, and it goes on from there.
        </p>
        <Field label="Backup file">
          <input type="file" required onChange={({ currentTarget }) => setFile(currentTarget.files?.[0])} />
        </Field>
        <div class="row">
          <Button action={action} primary>
            Restore
          </Button>
        </div>
        <div class="stack" role="status">
          {action.isBusy && <p class="dim">{progress}. Keep this page open.</p>}
          {restored && <Outcome {...restored} />}
        </div>
      </Form>
      <div class="row pad">
        <Confirm
          needs={["manage"]}
          label="Abandon"
          title="Abandon an unfinished restore?"
          onConfirm={() => abandonRestore(api)}
        >
          <p>All that it wrote is removed. A completed restore stays, and so does the tenant's own data.</p>
        </Confirm>
        <span class="dim">Removes what an unfinished restore wrote.</span>
      </div>
    </Panel>
  );
}

export function Backup(): VNode {
  return (
    <>
      <Header title="Backup" />
      <Download />
      <Restore />
    </>
  );
}
