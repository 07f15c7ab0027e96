// Usage: node test/live/smollm2-template.ts MODEL_CARD > TEMPLATE
// SmolLM2's own chat template has no tools. The prompt that teaches it to call them is only in its model card.
import { readFileSync } from "node:fs";
import { join } from "node:path";

const card = readFileSync(process.argv[2] ?? "", "utf8");
const [, before, after] = card.match(/system_prompt = Template\("""(.*?)\{\{ tools \}\}(.*?)"""\)/s) ?? [];
if (!before || !after)
  throw new Error(`${process.argv[2]} has no tool prompt. Give SmolLM2-1.7B-Instruct's README.md.`);

const inQuotes = (text: string): string => text.replaceAll("'", "\\'").replaceAll("\n", "\\n");
const template = readFileSync(join(import.meta.dirname, "smollm2.jinja"), "utf8");
process.stdout.write(template.replace("BEFORE_TOOLS", inQuotes(before)).replace("AFTER_TOOLS", inQuotes(after)));
