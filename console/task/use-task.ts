import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Span, Task } from "../../client/types.ts";
import { type Loaded, useLoad } from "../common/loading.ts";
import { api } from "../common/session.ts";
import { traceReader } from "./trace-reader.ts";
import { type Line, Transcript } from "./transcript.ts";

const RUNNING_MS = 1500;
/** A stream ends when its task rests, so what others do to the task after that is found by asking. */
const RESTING_MS = 4000;
const STEPS_FOR_EACH_PAUSE = 200;

export interface Followed {
  task: Loaded<Task>;
  spans: Loaded<Span[]>;
  lines: readonly Line[];
}

/** A task, its trace and its conversation, kept up to date. Give the component that uses it the id as its key. */
export function useTask(id: string): Followed {
  const transcript = useMemo(() => new Transcript(), []);
  const readTrace = useMemo(() => traceReader(api.tasks, id), [id]);
  const [, redraw] = useState(0);
  const [isRunning, setRunning] = useState(false);
  const [isTakenOver, setTakenOver] = useState(false);
  const task = useLoad(id, () => api.tasks.get(id), isRunning || isTakenOver ? RUNNING_MS : RESTING_MS);
  // Read after the task, so that the trace is never the older of the two. A long one is read less often.
  const traceMs = RUNNING_MS * Math.ceil((task.value?.usage.steps || 1) / STEPS_FOR_EACH_PAUSE);
  const spans = useLoad(
    task.value ? id : "",
    async () => (task.value ? readTrace() : []),
    isRunning ? traceMs : undefined,
  );
  const follower = useMemo(() => ({ after: 0, isOpen: false, stop: new AbortController() }), []);
  const reload = useRef(() => {});
  reload.current = () => {
    task.reload();
    spans.reload();
  };

  useEffect(() => () => follower.stop.abort(), [follower]);
  useEffect(() => setTakenOver(task.value?.takeover !== undefined), [task.value]);
  const seq = task.value?.seq;
  const isLive = task.value?.status === "running";
  // While the task runs, each poll also revives a stream that has been given up.
  const pulse = isLive ? task.value : seq;
  useEffect(() => {
    setRunning(isLive);
    if (pulse === undefined || follower.isOpen) return;
    follower.isOpen = true;
    const isOpening = follower.after === 0 && !isLive;
    let frame = 0;
    const follow = async (): Promise<void> => {
      for await (const event of api.tasks.events(id, { after: follower.after, signal: follower.stop.signal })) {
        if ("seq" in event) follower.after = event.seq;
        transcript.add(event);
        if (frame !== 0) continue;
        frame = requestAnimationFrame(() => {
          frame = 0;
          redraw((count) => count + 1);
        });
      }
    };
    // If the stream fails for good, loading the task fails too and says why.
    void follow()
      .catch(() => {})
      .then(() => {
        follower.isOpen = false;
        if (isOpening && follower.after <= (seq ?? 0) && follower.after > 0) return;
        if (!follower.stop.signal.aborted) setTimeout(() => reload.current(), isLive ? 100 : 0);
      });
  }, [id, pulse, isLive, follower, transcript]);

  return { task, spans, lines: transcript.lines };
}
