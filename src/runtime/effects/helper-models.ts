import { type HelperModels, modelsFrom } from "../../adapters/models/helper-models.ts";
import type { ToolContext } from "../../adapters/tools/common/context.ts";
import { definitionsOf } from "../../core/journal/state.ts";

/** The run's fast, embedding and rerank models, for calls outside the conversation. Each is charged to the task. */
export function helperModels(context: ToolContext, afterRun: boolean, signal?: AbortSignal): HelperModels {
  const { state, services, vault, record } = context;
  return modelsFrom({
    services,
    tenant: state.task.tenant,
    models: definitionsOf(state).models,
    vault,
    signal,
    onUsage({ endpoint, since, usage, cost_usd }) {
      const purpose = afterRun ? "memory" : endpoint.name === "rerank" ? "rerank" : "embedding";
      record({ type: "model.helped", purpose, since, model: endpoint.model, usage, cost_usd: cost_usd ?? 0 });
    },
  });
}
