import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Task, TaskFile } from "../../client/types.ts";
import { useAction } from "../common/actions.ts";
import { count } from "../common/format.ts";
import { type Loaded, useLoad } from "../common/loading.ts";
import { may } from "../common/rights.ts";
import { api } from "../common/session.ts";
import { Capped } from "./capped.tsx";
import { TaskId, useCitations } from "./citations.tsx";
import { Button } from "./controls.tsx";
import { Badge, Code, Panel, Section } from "./parts.tsx";
import { Problem, When } from "./states.tsx";

const PREVIEW_BYTES = 100_000;
const [RUNNING_MS, RESTING_MS] = [3000, 10_000];

type Listed = TaskFile & { isDraft: boolean };

function sizeOf(bytes: number): string {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 1024 ** 2 ? `${count(bytes / 1024)} KB` : `${count(bytes / 1024 ** 2)} MB`;
}

/** The start of a file, or null if it is not text. */
function textOf(bytes: Uint8Array): string | null {
  const charset = { "255,254": "utf-16le", "254,255": "utf-16be" }[bytes.subarray(0, 2).join()] ?? "utf-8";
  try {
    // As a stream, a character that the cut divides is no fault.
    const stream = bytes.length > PREVIEW_BYTES;
    const text = new TextDecoder(charset, { fatal: true }).decode(bytes.subarray(0, PREVIEW_BYTES), { stream });
    return text.includes("\0") ? null : text;
  } catch {
    return null;
  }
}

export function save(bytes: BlobPart, path: string): void {
  // With this type a browser never opens the file as a page of the console's origin.
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: path.split("/").at(-1) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function Preview({ taskId, file: { path, size, version } }: { taskId: string; file: TaskFile }): VNode {
  const start = useLoad(`${taskId} ${version} ${path}`, async () => textOf(await api.tasks.getFile(taskId, path)));
  const decorate = useCitations();
  const shown = (text: string | null): VNode =>
    text ? (
      <>
        <Code value={text} decorate={decorate} />
        {size > PREVIEW_BYTES && <p class="dim">This is only its start. Download it to read the rest.</p>}
      </>
    ) : (
      <p class="dim">
        {text === null ? "This file is not UTF-8 text. Download it to open it." : "This file is empty."}
      </p>
    );
  return <When loaded={start}>{shown}</When>;
}

function FileRow({ taskId, file }: { taskId: string; file: Listed }): VNode {
  const [isOpen, setOpen] = useState(false);
  const action = useAction(["read"]);
  return (
    <li class="file">
      <div class="row">
        <button type="button" class="name mono" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          {file.path}
        </button>
        {file.isDraft && <Badge status="pending">not accepted</Badge>}
        <span class="dim">{sizeOf(file.size)}</span>
        <Button action={action} onPress={async () => save(await api.tasks.getFile(taskId, file.path), file.path)}>
          Download
        </Button>
      </div>
      <Problem error={action.error} />
      {isOpen && <Preview taskId={taskId} file={file} />}
    </li>
  );
}

/** A child's own writes come first. They are those that its parent sees otherwise, or not at all. */
async function listFiles(taskId: string, parentId: string | null): Promise<Listed[]> {
  const files = await api.tasks.files(taskId);
  const keyOf = ({ path, size, version }: TaskFile): string => `${version} ${size} ${path}`;
  const shared = new Set((parentId && files.length > 0 ? await api.tasks.files(parentId) : files).map(keyOf));
  return files
    .map((file) => ({ ...file, isDraft: !shared.has(keyOf(file)) }))
    .sort((a, b) => Number(b.isDraft) - Number(a.isDraft));
}

function FileList({ taskId, files }: { taskId: string; files: Loaded<Listed[]> }): VNode {
  return (
    <When loaded={files}>
      {(rows) => <Capped rows={rows}>{(file) => <FileRow key={file.path} taskId={taskId} file={file} />}</Capped>}
    </When>
  );
}

/** Absent while the task has no files. */
export function FilesPanel({ task: { id, parent_id, status } }: { task: Task }): VNode | null {
  const files = useLoad(id, () => listFiles(id, parent_id), status === "running" ? RUNNING_MS : RESTING_MS);
  // A task can pass from waiting to its end between two polls.
  useEffect(() => void (files.value && files.reload()), [status]);
  if (!files.value?.length && !files.error) return null;
  return (
    <Panel title="Files">
      <div class="stack pad">
        <FileList taskId={id} files={files} />
      </div>
    </Panel>
  );
}

/** The files that go with a draft, for the person who reviews it. `taskId` is the root's. */
export function AuthorFiles({ authorId, taskId }: { authorId: string; taskId: string }): VNode | null {
  const mayRead = may(["read"]);
  const files = useLoad(authorId, async () => (mayRead ? listFiles(authorId, taskId) : []));
  if (mayRead && files.value?.length === 0) return null;
  return (
    <Section title="The author's files">
      {mayRead ? (
        <TaskId.Provider value={taskId}>
          <FileList taskId={authorId} files={files} />
        </TaskId.Provider>
      ) : (
        <p class="cause warn">
          Approving also accepts any files that the author wrote. To see them, a key needs the scope read.
        </p>
      )}
    </Section>
  );
}
