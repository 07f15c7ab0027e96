// How many calls to D1 a message waits for, one after another, before the model is asked. The model is a stand-in.
import { setTimeout as pause } from "node:timers/promises";
import { Api, type Task } from "../../harness/api.ts";
import { startRig } from "../../harness/scenarios/rig.ts";
import { bundle } from "../../harness/workerd.ts";
import { chatRequest } from "../chat/visitor.ts";
import { type Row, verdict } from "../common/suite.ts";

/** Twice that of a distant database, so that the work between two calls does not pass for a third. */
const DELAY_MS = 500;
const MOST = 2;
const USER = "ann";
/** The later question recalls a memory that the first did not. */
const [QUESTION, LATER] = ["Which city do I live in?", "Who is my dentist?"];
const FACTS = ["Ann lives in the city of Lyon.", "Her dentist is Dr Wu."];

async function measure(shards: number): Promise<Row[]> {
  let prompt = "";
  const { api, model, close } = await startRig({
    built: await bundle("bench/workers/distant.ts"),
    shards,
    backend: () => "",
    script({ model, system, messages }) {
      if (model === "fast") return JSON.stringify({ memories: [] });
      prompt ||= JSON.stringify([system, messages]);
      return "In Lyon.";
    },
  });
  try {
    await api.send("GET", "/health/storage");
    await api.send("PUT", "/v1/secrets/PROVIDER", { value: "a-stored-key", hosts: [new URL(model.url).hostname] });
    const provider = { base_url: model.url, api_key: "$" + "{secrets.PROVIDER}", price: { input: 1, output: 4 } };
    for (const name of ["default", "fast", "embedding"])
      await api.send("PUT", `/v1/models/${name}`, { ...provider, model: name });
    await api.send("PUT", "/v1/skills/tone", { description: "How to write", body: "Be brief.", tier: "always" });
    const agent = { skills: ["tone"], budget: { usd_per_day: 100, usd_per_user_per_day: 10 } };
    const define = (instructions: string): Promise<unknown> =>
      api.send("PUT", "/v1/agents/agent", { ...agent, instructions });
    await define("Help.");
    await api.send("POST", "/v1/memories", { user: USER, items: FACTS.map((text) => ({ text })) });
    const backend = new Api(api.url, (await api.send<{ key: string }>("POST", "/v1/keys", { name: "bench" })).key);
    const browser = new Api(api.url, (await backend.client.users.token(USER, { agents: ["agent"] })).token);

    let id = "";
    const create = async (): Promise<void> => {
      ({ id } = await backend.send<Task>("POST", "/v1/tasks?wait=60", { agent: "agent", user: USER, input: QUESTION }));
    };
    const chat = async (text: string): Promise<string> =>
      (await browser.fetch("POST", "/chat/agent", chatRequest(text, text))).text();
    const completion = { model: "agent", user: USER, messages: [{ role: "user", content: QUESTION }] };
    const cases: [name: string, send: () => Promise<unknown>, first?: () => Promise<unknown>][] = [
      ["An isolate's first message", create],
      ["A first message", create],
      ["A later message", () => backend.send("POST", `/v1/tasks/${id}/messages?wait=60`, { input: LATER })],
      ["A chat's first message", () => chat(QUESTION)],
      ["A chat's later message", () => chat(LATER)],
      ["A chat completion", () => backend.send("POST", "/openai/v1/chat/completions", completion)],
      ["The first message after a new version", create, () => define("Help, please.")],
    ];
    const rows: Row[] = [];
    for (const [name, send, first] of cases) {
      await first?.();
      prompt = "";
      await api.send("GET", `/trips?delay=${DELAY_MS}`);
      await send();
      const { trips, calls } = await api.send<{ trips: number; calls: number }>("GET", "/trips");
      if (!prompt.includes(name.includes("later") ? "Dr Wu" : "Ann lives") || !prompt.includes("Be brief"))
        throw new Error(`${name} lacked its context`);
      rows.push({
        Request: name,
        Databases: String(shards + 1),
        "In sequence": String(trips),
        "In all": String(calls),
        Target: verdict(`At most ${MOST}`, trips <= MOST),
      });
      // The outbox and the memory flush end before the next request is counted.
      await pause(8 * DELAY_MS);
    }
    return rows;
  } finally {
    await close();
  }
}

export async function roundTrips(): Promise<Row[]> {
  return [...(await measure(0)), ...(await measure(3))];
}
