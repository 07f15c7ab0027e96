import { readBody, serve } from "../../examples/loopback.ts";
import { type Script, type SeenRequest, startStandIn } from "../../examples/stand-in/index.ts";

const SYSTEM_CHARS = 2100 * 4;
const RESULT_CHARS = 2000;

function prose(sentence: string, length: number): string {
  return sentence.repeat(Math.ceil(length / sentence.length)).slice(0, length);
}

export const SYSTEM = prose("Read each page of the report in order, and keep every figure exact. ", SYSTEM_CHARS);
const ANSWER = "I have read the whole report.";
export const TOOL = {
  name: "read_page",
  description: "Read one page of the report.",
  parameters: { type: "object", properties: { page: { type: "integer" } }, required: ["page"] },
};

/** A stand-in model and a tool that both answer at once. */
export interface Workload {
  modelUrl: string;
  toolUrl: string;
  /** Has `run` do one task of so many steps. Gives the times from each model reply to the next model request. */
  task(run: (input: string) => Promise<string>, steps: number): Promise<number[]>;
  close(): Promise<void>;
}

interface Job {
  steps: number;
  stepTimes: number[];
  previous?: SeenRequest;
}

export async function startWorkload(): Promise<Workload> {
  const jobs = new Map<string | undefined, Job>();
  const page = prose("Sales rose in the north and held steady in the south. ", RESULT_CHARS);
  let started = 0;

  const script: Script = (request) => {
    const job = jobs.get(request.messages.map(({ text }) => text.match(/^Read report (\d+)/)?.[1]).find(Boolean));
    if (!job) throw new Error("the prompt has lost its input");
    if (job.previous?.repliedAt) job.stepTimes.push(request.receivedAt - job.previous.repliedAt);
    job.previous = request;
    const step = 1 + request.messages.filter(({ text }) => text === page).length;
    return step < job.steps ? { calls: [{ name: TOOL.name, args: { page: step } }] } : ANSWER;
  };
  const model = await startStandIn({ script, cache: false, checks: false, record: false });
  const tool = await serve(async (request, response) => {
    await readBody(request);
    response.writeHead(200, { "content-type": "text/plain" }).end(page);
  });

  return {
    modelUrl: model.url,
    toolUrl: tool.url,
    async task(run, steps): Promise<number[]> {
      const id = String(++started);
      const job: Job = { steps, stepTimes: [] };
      jobs.set(id, job);
      const output = await run(`Read report ${id}.`);
      jobs.delete(id);
      if (output !== ANSWER || job.stepTimes.length !== steps - 1) {
        throw new Error(`A task of ${steps} steps took ${job.stepTimes.length + 1} and gave: ${output}`);
      }
      return job.stepTimes;
    },
    async close(): Promise<void> {
      await Promise.all([model.close(), tool.close()]);
    },
  };
}
