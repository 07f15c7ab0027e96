import { z } from "zod";
import type { Result } from "../../common/result.ts";
import { TASK_ID } from "../../tasks/ids.ts";
import { type TaskObject, wasCutOff, withTask } from "../../tasks/task-object.ts";
import { type TaskView, viewForUser } from "../../tasks/view.ts";
import { found, must } from "../errors.ts";
import type { Incoming } from "../route.ts";

export const taskParams = z.object({ id: z.string() });
export const waitQuery = z.strictObject({
  wait: z.coerce.number().min(0).max(120).default(0).meta({ description: "Seconds to wait for the task to rest" }),
});

export async function onTask<T>(
  { services, principal }: Incoming,
  id: string,
  call: (task: TaskObject) => Promise<Result<T>>,
): Promise<T> {
  found(TASK_ID.test(id), "such task. An id is task_ and 32 hexadecimal digits");
  return must(await withTask(services.env, principal.tenant, id, call));
}

/** A wait outlasts any number of restarts of the task's object. */
export async function awaitRest(incoming: Incoming, id: string, seconds: number): Promise<TaskView> {
  const until = Date.now() + seconds * 1000;
  for (;;) {
    try {
      return await onTask(incoming, id, (task) => task.read(until - Date.now()));
    } catch (error) {
      if (!wasCutOff(error) || Date.now() >= until) throw error;
    }
  }
}

export function shownTo({ principal }: Incoming, task: TaskView): Partial<TaskView> {
  return principal.task_id === undefined ? task : viewForUser(task);
}
