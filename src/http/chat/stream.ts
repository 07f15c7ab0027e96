import type { ChatChunk } from "../../definitions/api/chat.ts";
import type { TaskView } from "../../definitions/api/task.ts";
import type { Services } from "../../runtime/ports/services.ts";
import type { TaskAddress } from "../../runtime/ports/task-object.ts";
import { follow } from "../../runtime/tasks/follow.ts";
import { sentence } from "../../runtime/views/sentences.ts";
import { streamReply } from "../common/replies.ts";
import type { Conversation } from "./conversation.ts";

interface Source {
  address: TaskAddress;
  conversation: Conversation;
  /** The last event that the conversation has taken, and the chunks to begin with. */
  after: number;
  opening?: ChatChunk[];
  /** The task as a new message has left it. */
  accepted?: TaskView;
}

const frame = (chunk: ChatChunk): string => `data: ${JSON.stringify(chunk)}\n\n`;

/** One assistant's message, until it ends or the next begins. An empty list only shows that the task still runs. */
async function* chunksOf(
  services: Services,
  { address, conversation, after, opening = [], accepted }: Source,
): AsyncGenerator<ChatChunk[]> {
  let hasStarted = opening.length > 0;
  yield opening;
  for await (const event of follow(services, address, "owner", after)) {
    const chunks = conversation.take(event);
    const start = chunks.findIndex(({ type }) => type === "start");
    if (hasStarted && start >= 0) return yield chunks.slice(0, start);
    // What comes before its start is about an earlier message.
    const own = hasStarted ? chunks : start >= 0 ? chunks.slice(start) : [];
    hasStarted ||= start >= 0;
    if (own.length > 0 || event.type === "heartbeat") yield own;
    if (own.some(({ type }) => type === "error" || type === "abort")) return;
  }
  if (hasStarted) return;
  const waiting = accepted ? conversation.sayWaiting(accepted) : [];
  yield waiting.length > 0 ? waiting : [{ type: "start" }];
}

async function* framesOf(services: Services, source: Source): AsyncGenerator<string> {
  let last: ChatChunk | undefined;
  try {
    for await (const chunks of chunksOf(services, source)) {
      last = chunks.at(-1) ?? last;
      yield chunks.map(frame).join("") || ": working\n\n";
    }
    const finishReason = source.conversation.awaitsUser ? "tool-calls" : "stop";
    if (last?.type !== "error" && last?.type !== "abort") yield frame({ type: "finish", finishReason });
  } catch (error) {
    console.error(`The chat stream of ${source.address.id} failed:`, error);
    yield frame({ type: "error", errorText: sentence("failed", source.conversation.words) });
  }
  yield "data: [DONE]\n\n";
}

/** A reader that leaves stops nothing, since it may only be reloading its page. */
export function chatStream(services: Services, source: Source): Response {
  const frames = framesOf(services, source);
  const body = new ReadableStream<Uint8Array>({
    async pull(controller) {
      const { done, value } = await frames.next();
      if (done) controller.close();
      else controller.enqueue(Buffer.from(value));
    },
    cancel: () => void frames.return(undefined),
  });
  return streamReply(body, { "x-vercel-ai-ui-message-stream": "v1", "Reins-Task-Id": source.address.id });
}
