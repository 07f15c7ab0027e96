// The files of a new project.
import { KINDS } from "../../src/definitions/kinds.ts";

const SCHEMAS = "node_modules/reins/dist/schemas";

const WORKER = `import { createReins, defineTool } from "reins";
import * as z from "zod";

const localTime = defineTool({
  name: "local_time",
  description: "The date and time in a time zone, such as Asia/Shanghai",
  effect: "read",
  parameters: z.object({ timeZone: z.string() }),
  run: ({ timeZone }) => new Date().toLocaleString("en-GB", { timeZone, timeZoneName: "long" }),
});

const { worker, Task } = createReins({ tools: [localTime] });
// For the binding's type, which \`wrangler types\` writes.
type Task = InstanceType<typeof Task>;
export { Task, worker as default };
`;

const AGENT = `# yaml-language-server: $schema=../${SCHEMAS}/agents.json
description: A first agent, with one tool written in TypeScript
instructions: Answer briefly, in the user's language. Look the time up; never guess it.
tools: [local_time]
`;

const TEST = `import { scriptedModel, startReins } from "reins/testing";
import { expect, test } from "vitest";

const reins = await startReins({ folder: "." });

test("the assistant is told the time in the zone that it asks for", async () => {
  const model = scriptedModel(reins, [
    { calls: [{ name: "local_time", args: { timeZone: "Asia/Shanghai" } }] },
    "It is late.",
  ]);
  const task = await reins.client.tasks.run({ agent: "assistant", input: "What time is it in Shanghai?" });

  expect(task).toMatchObject({ status: "completed", output: "It is late." });
  expect(model.requests[1]?.messages.at(-1)?.text).toContain("China Standard Time");
});
`;

const VITEST = `import { defineConfig } from "vitest/config";

export default defineConfig({ test: { testTimeout: 30_000 } });
`;

const TSCONFIG = `{
  "compilerOptions": {
    "target": "es2024",
    "lib": ["es2024"],
    "module": "preserve",
    "moduleResolution": "bundler",
    "types": [],
    "strict": true,
    "skipLibCheck": true,
    "noEmit": true
  },
  "include": ["src", "test", "worker-configuration.d.ts"]
}
`;

export const SOURCES = { "src/index.ts": WORKER, "agents/assistant.yaml": AGENT, "test/assistant.test.ts": TEST };

const editorSettings = {
  "yaml.schemas": Object.fromEntries(KINDS.map((kind) => [`./${SCHEMAS}/${kind}.json`, `${kind}/**/*.{yaml,yml}`])),
};

/** Each is left out if the project has one. */
export const TOOLING = {
  "tsconfig.json": TSCONFIG,
  "vitest.config.mts": VITEST,
  ".vscode/settings.json": `${JSON.stringify(editorSettings, null, 2)}\n`,
};

export const SCRIPTS = { dev: "reins dev", test: "vitest run", typecheck: "wrangler types && tsc" };
