import { definitionsOf } from "../agent/state.ts";
import { type MemoryModels, modelsFrom } from "../memory/models.ts";
import type { ToolContext } from "../tools/context.ts";

/** The run's fast and embedding models, for calls beside the conversation. Each is charged to the task. */
export function helperModels(context: ToolContext, afterRun: boolean, signal?: AbortSignal): MemoryModels {
  const { state, services, vault, record } = context;
  return modelsFrom({
    services,
    tenant: state.task.tenant,
    models: definitionsOf(state).models,
    vault,
    signal,
    onUsage({ endpoint, since, usage, cost_usd }) {
      const purpose = afterRun ? "memory" : "embedding";
      record({ type: "model.helped", purpose, since, model: endpoint.model, usage, cost_usd: cost_usd ?? 0 });
    },
  });
}
