import { z } from "zod";
import { publicEventSchema } from "../../definitions/api/events.ts";
import { fileSchema } from "../../definitions/api/files.ts";
import { spanSchema } from "../../definitions/api/span.ts";
import { taskSchema } from "../../definitions/api/task.ts";
import { decodeCursor } from "../../lib/page.ts";
import type { UserData } from "../ports/feature.ts";
import type { Services } from "../ports/services.ts";
import { type TaskObject, withTask } from "../ports/task-object.ts";
import { listTasks } from "../store/task-index.ts";
import type { ShownEvent } from "../views/audience.ts";

/** A task comes with all its events, so a page holds few. */
const TASKS_A_PAGE = 10;

const EVENTS_A_CALL = 1000;

/** A task's files may be 100 MB. Those that are not text, or do not fit here, are downloaded by themselves. */
const FILE_CHARS = 1_000_000;

const exportedFile = fileSchema.extend({ text: z.string().optional() });
const exportedTask = taskSchema.extend({
  events: z.array(publicEventSchema),
  spans: z.array(spanSchema),
  files: z.array(exportedFile).optional(),
});

async function readFiles(task: TaskObject): Promise<z.infer<typeof exportedFile>[] | undefined> {
  const listed = await task.files("list", []);
  if (!listed.ok || listed.value.length === 0) return undefined;
  const files: z.infer<typeof exportedFile>[] = [];
  let chars = FILE_CHARS;
  for (const file of listed.value) {
    const read = file.size <= chars ? await task.files("read", [], file.path, { chars }) : undefined;
    files.push({ ...file, text: read?.ok ? read.value.text : undefined });
    if (read?.ok) chars -= file.size;
  }
  return files;
}

/** Nothing for a task that was erased after it was listed. */
function readWhole({ env }: Services, tenant: string, id: string): Promise<z.infer<typeof exportedTask>[]> {
  return withTask(env, tenant, id, async (task) => {
    const [view, spans] = [await task.read(0), await task.trace()];
    const events: ShownEvent[] = [];
    for (let after: number | undefined = 0; after !== undefined; ) {
      const page = await task.events(after, EVENTS_A_CALL, "key");
      if (!page.ok) return [];
      events.push(...page.value.data);
      after = page.value.next_cursor === null ? undefined : Number(decodeCursor(page.value.next_cursor)?.[0]);
    }
    const files = await readFiles(task);
    return view.ok && spans.ok ? [{ ...view.value, events, spans: spans.value.spans, files }] : [];
  });
}

export const exportedTasks: UserData = {
  schema: z.array(exportedTask),
  async list(services, { tenant, user }, { limit, cursor }) {
    const page = await listTasks(services.shards, tenant, {
      isWhole: true,
      user,
      limit: Math.min(limit, TASKS_A_PAGE),
      cursor,
    });
    return { ...page, data: (await Promise.all(page.data.map(({ id }) => readWhole(services, tenant, id)))).flat() };
  },
};
