import { parseSkill } from "../../src/definitions/files/skill.ts";
import { KINDS } from "../../src/definitions/kinds.ts";
import { filePath, name as nameSchema } from "../../src/definitions/schemas/fields.ts";
import { canonicalJson, isObject } from "../../src/lib/json.ts";
import { CliError, defineCommand, EXIT } from "../common/command.ts";
import { writeFiles } from "../common/files.ts";
import { listCatalog, readLatest, type Saved } from "../definitions/catalog.ts";
import { isJunkFile } from "../definitions/folder.ts";
import { toYaml, withoutDefaults } from "../definitions/text.ts";

type File = [path: string, text: string];

/** A skill as a folder, unless reading that back would give another skill. */
function skillFolder({ name, body: whole }: Saved): File[] | undefined {
  const { files = {}, ...own } = withoutDefaults("skills", whole);
  const { body, allowed_tools, ...front } = own;
  const markdown = `---\n${toYaml({ name, ...front, "allowed-tools": allowed_tools })}---\n\n${body}\n`;
  const read = parseSkill(markdown);
  const all: File[] = [
    ["SKILL.md", markdown],
    ...Object.entries(isObject(files) ? files : {}).map(([path, text]): File => [path, String(text)]),
  ];
  const paths = all.map(([path]) => path.toLowerCase());
  const survives = ([path, text]: File, index: number): boolean =>
    filePath.safeParse(path).success &&
    !/[:*?"<>|]/.test(path) &&
    !path.split("/").some(isJunkFile) &&
    !/^\uFEFF|^%PDF|[\r\0]/.test(text) &&
    !paths.some((other, at) => at !== index && `${other}/`.startsWith(`${path.toLowerCase()}/`));
  if (!read.ok || canonicalJson(read.value.value) !== canonicalJson({ name, ...own }) || !all.every(survives))
    return undefined;
  return all.map(([path, text]) => [`skills/${name}/${path}`, text]);
}

function filesOf(saved: Saved): File[] {
  const { kind, name, body } = saved;
  // The name becomes a path, and it comes from another machine.
  if (!nameSchema.safeParse(name).success)
    throw new CliError(`The server gave '${name}', which is not a definition's name.`);
  return (kind === "skills" && skillFolder(saved)) || [[`${kind}/${name}.yaml`, toYaml(withoutDefaults(kind, body))]];
}

export const command = defineCommand({
  summary: "Write the latest definitions to a folder that apply can read",
  usage: ["export DIR [--force]"],
  arity: [1, 1],
  options: { force: { type: "boolean" } },
  async run({ args: [folder = ""], flags, connect, report }) {
    const client = connect();
    const catalog: Saved[] = [];
    for (const entry of await listCatalog(client, KINDS))
      if (!entry.in_code) catalog.push(await readLatest(client, entry));
    const files = writeFiles(folder, Object.fromEntries(catalog.flatMap(filesOf)), {
      replace: flags.force,
      advice: "Give an empty folder, or --force.",
    });
    report(
      { files },
      [
        ...files,
        `${catalog.length} definitions written. Secrets, labels, earlier versions and what is defined in code are not among them. For a backup, use \`reins backup\`.`,
      ].join("\n"),
    );
    return EXIT.ok;
  },
});
