// The client's names for the API's types, which come from the schemas that the server itself validates with.

import type { z } from "zod";
import type { Defined } from "../src/definitions/api/defined.ts";
import type { LiveEvent, PublicEvent } from "../src/definitions/api/events.ts";
import type { Canary } from "../src/definitions/api/label.ts";
import type {
  acrossSchema,
  alertStateSchema,
  exampleSchema,
  periodSchema,
  sidesSchema,
} from "../src/definitions/api/metrics.ts";
import type { decisionSchema, forkSchema, messageSchema, newTaskSchema } from "../src/definitions/api/requests.ts";
import type { Span } from "../src/definitions/api/span.ts";
import type { Status, stepViewSchema, TaskView } from "../src/definitions/api/task.ts";
import type { LimitOverrides } from "../src/definitions/schemas/agent.ts";
import type { AlertDefinition } from "../src/definitions/schemas/alert.ts";

export type { Backtest, BacktestChange, NewBacktest } from "../src/definitions/api/backtest.ts";
export type { FileInfo as TaskFile } from "../src/definitions/api/files.ts";
export type { Canary, CanaryChange, Label } from "../src/definitions/api/label.ts";
export type { Span } from "../src/definitions/api/span.ts";
export type {
  InboxItem,
  PendingDetail,
  PendingView as Pending,
  Status,
  StopReason,
  TaskSummary,
} from "../src/definitions/api/task.ts";
export type { UsageGroup, UsageRow } from "../src/definitions/api/usage.ts";
export type { Json, JsonObject } from "../src/lib/json.ts";

export type Task = TaskView;
export type Fault = NonNullable<Task["error"]>;
/** `cost_usd` is null when a price is unknown. */
export type Usage = Omit<Task["usage"], "steps">;
export type WorkflowStep = z.output<typeof stepViewSchema>;
export type Limits = LimitOverrides;

export type Message = z.input<typeof messageSchema>;
/** Has either an `agent` or a `workflow`. */
export type NewTask = z.input<typeof newTaskSchema>;
/** A task of an agent or a workflow in code, which is given as its value. */
export type NewTaskOf<Input, Output> = Omit<NewTask, "agent" | "workflow" | "input"> & { input: NoInfer<Input> } & (
    | { agent: Defined<"agents", Input, Output> }
    | { workflow: Defined<"workflows", Input, Output> }
  );
/** Only a completed task is sure to have an output of its type. */
export type TaskOf<Output> = Omit<Task, "status" | "output"> &
  ({ status: "completed"; output: Output } | { status: Exclude<Status, "completed">; output: Task["output"] });
export type Fork = z.input<typeof forkSchema>;
export type Decision = z.input<typeof decisionSchema>;

/** Later versions may add types, so give a `switch` a default. */
export type TaskEvent = PublicEvent | LiveEvent;

export interface WebhookEvent {
  type: `task.${Exclude<Status, "running">}`;
  timestamp: string;
  data: Task;
}

export interface AlertEvent {
  type: "alert.fired" | "alert.resolved";
  timestamp: string;
  data: AlertDefinition & Pick<AlertState, "name" | "values">;
  text: string;
}

/** Each is a UTC day such as 2026-12-01, or a time. Both ends count. */
export type Period = { since?: string; until?: string };
export type Traces = z.output<typeof periodSchema> & z.output<typeof acrossSchema>;
export type FoundSpan = z.output<typeof exampleSchema>;
export type AlertState = z.output<typeof alertStateSchema>;
export type CanaryReport = Canary & { sides: z.output<typeof sidesSchema> };

export interface TracePage {
  trace_id: string;
  spans: Span[];
  next_cursor: string | null;
}
