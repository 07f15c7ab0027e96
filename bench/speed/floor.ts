import { SYSTEM, TOOL } from "./agent.ts";
import { type Contender, onWorkerd, readText } from "./contender.ts";

export const floor: Contender = onWorkerd({
  name: "Floor",
  entry: "bench/workers/floor.ts",
  connect(url, { toolUrl }) {
    const post = (path: string, input: string): Promise<Response> =>
      fetch(url + path, { method: "POST", body: JSON.stringify({ system: SYSTEM, input, tool: TOOL, toolUrl }) });
    return {
      run: async (input) => (await post("/", input)).text(),
      listen: async (input, read) => readText(await post("/stream", input), read),
    };
  },
});
