// Follows docs/guides/typescript.md with its own code blocks, in a folder inside a project that has the packages.
import assert from "node:assert/strict";
import { cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { writeFiles } from "../../cli/common/files.ts";
import { ROOT } from "../../harness/wrangler.ts";
import { type Script, startStandIn } from "../../testing/stand-in/index.ts";
import { npx, withDev } from "./project.ts";

/** Fails the type check if `env` or `output` has decayed to `any`, which the guide's own code would not show. */
const TYPED = `import { defineTool } from "reins";
import { z } from "zod";
import { client, support } from "./agents";
export async function typed(env: Env) {
  const task = await client(env).tasks.run({ agent: support, input: "Hello" });
  // @ts-expect-error The schema has no such field.
  if (task.status === "completed") task.output.replay;
  // @ts-expect-error The objects' binding has a type too.
  env.TASKS.getByName("id").unheardOf();
  // @ts-expect-error There is no such binding.
  defineTool({ name: "t", description: "t", parameters: z.object({}), run: (_args, { env }) => env.REFUND.get("") });
}
`;

/** The guide's Worker, unchanged, telling when its cron fires. */
const PROBE = `import worker from "./index";
export { Task } from "./index";
export default {
  ...worker,
  async scheduled(controller, env, ctx) {
    await worker.scheduled(controller, env, ctx);
    console.log("Cron ran: " + controller.cron);
  },
};
`;

const script: Script = ({ messages }) => {
  const result = messages.find(({ role }) => role === "tool");
  if (result) return `It is ${result.text}`;
  return messages.some(({ text }) => text.includes("Multiply"))
    ? { calls: [{ name: "run_code", args: { code: "return 1111 * 1111;" } }] }
    : { calls: [{ name: "refund", args: { order: "A1", cents: 9000 } }] };
};

/** The blocks whose first line is a comment with a file's path. */
function filesOfGuide(): Record<string, string> {
  const guide = readFileSync(join(ROOT, "docs/guides/typescript.md"), "utf8");
  const blocks = [...guide.matchAll(/^```(?!sh)\w+\n(.*?)^```/gms)].map(([, text = ""]) => text);
  return Object.fromEntries(
    blocks.map((text) => [/^(?:\/\/|#) (\S+)\n/.exec(text)?.[1] ?? assert.fail(`No path in:\n${text}`), text]),
  );
}

async function develop(project: string, shop: string, greeter: string): Promise<void> {
  const save = (files: Record<string, string>): unknown => writeFiles(shop, files, { replace: true });
  const configuration = readFileSync(join(shop, "wrangler.toml"), "utf8");
  save({ "src/probe.js": PROBE, "wrangler.toml": configuration.replace("src/index.ts", "src/probe.js") });

  await withDev(project, shop, ["--base-path", "/agents", "--port", "0"], async (printed) => {
    const link = new URL(await printed(/(http\S+#key=\w+)\n/));
    const REINS_URL = `${link.origin}/agents`;
    await printed(/Cron ran: \* \* \* \* \*/);
    // The console's files and the sandbox's WebAssembly must come through the user's own bundler.
    const source = /<script type="module" src="([^"]+)"/.exec(await (await fetch(link)).text())?.[1] ?? "";
    assert.match((await fetch(new URL(source, link))).headers.get("Content-Type") ?? "", /javascript/);
    const headers = { authorization: `Bearer ${link.hash.replace("#key=", "")}` };
    assert.equal((await fetch(`${REINS_URL}/v1/agents/support`, { headers })).status, 200);
    assert.equal((await fetch(`${link.origin}/help`, { method: "POST", body: "My oven is broken." })).status, 202);

    save({ "agents/greeter.yaml": greeter });
    await printed(/create +agents\/greeter@1/);
    save({ "agents/greeter.yaml": `${greeter}tool: [run_code]\n` });
    await printed(/greeter\.yaml:4: tool: .*'tools'/);
    save({ "agents/greeter.yaml": `${greeter}tools: [run_code]\n` });
    await printed(/update +agents\/greeter@2/);
    assert.match(await npx(shop, ["reins", "run", "greeter", "Multiply"], { REINS_URL }), /\b1234321\b/);
  });
}

export async function followGuide(project: string): Promise<void> {
  const shop = join(project, "shop");
  const { "agents/greeter.yaml": greeter = "", ...files } = filesOfGuide();
  const model = await startStandIn({ script });
  try {
    const settings = `OPENAI_BASE_URL=${model.url}\nOPENAI_API_KEY=stand-in\nMODEL=stand-in\n`;
    writeFiles(shop, { ...files, "src/typed.ts": TYPED, ".dev.vars": settings }, {});
    for (const file of ["tsconfig.json", "vitest.config.mts"]) cpSync(join(project, file), join(shop, file));
    // As the guide says to do in a workspace.
    const config = join(shop, "wrangler.toml");
    writeFileSync(config, readFileSync(config, "utf8").replace('base_dir = "', 'base_dir = "../'));

    assert.match(await npx(shop, ["vitest", "run"]), /Tests +2 passed/);
    assert.equal(model.requests.length, 0, "A test reached the provider of .dev.vars");
    assert.ok(!existsSync(join(shop, ".wrangler/state")), "A test wrote local data");
    await npx(shop, ["wrangler", "types"]);
    await npx(shop, ["tsc"]);
    await develop(project, shop, greeter);
  } finally {
    await model.close();
  }
}
