import type { Canary, Label } from "../../client/index.ts";
import { canaryIfAny, describeSides } from "../common/canary.ts";
import { CliError, defineCommand, EXIT, misuse } from "../common/command.ts";
import { note } from "../common/terminal.ts";

export const command = defineCommand({
  summary: "Freeze a definition, with all that it refers to, under a label or its canary",
  usage: [
    "promote KIND/NAME[@VERSION] [LABEL] [--canary PERCENT]",
    "promote KIND/NAME [LABEL] --canary show|promote|undo",
    "promote KIND/NAME [LABEL] --rollback",
  ],
  arity: [1, 2],
  options: { rollback: { type: "boolean" }, canary: { type: "string" } },
  async run({ args: [target = "", label = "production"], flags: { rollback, canary }, connect, report }) {
    const [, kind, name, version] = /^([a-z]+?)s?\/(\w[\w.-]*)(?:@(\d+))?$/.exec(target) ?? [];
    if (!name) throw misuse(`'${target}' is not a definition. Write it as agents/support, or agents/support@3.`);
    if (/^\.+$/.test(label)) throw misuse(`'${label}' is not a label.`);
    if (rollback && version) throw misuse("--rollback restores the label's previous set, and takes no version.");
    const takesCanary = kind === "agent" || kind === "workflow";
    if (canary !== undefined && (rollback || !takesCanary))
      throw misuse("--canary is for an agent or a workflow, and does not go with --rollback.");
    if (canary !== undefined && !/^(?:show|promote|undo|\d+(?:\.\d+)?%?)$/.test(canary))
      throw misuse(`--canary takes a percent, show, promote or undo, not '${canary}'.`);

    const client = connect();
    const [address, base, title] = [
      { kind: `${kind}s`, name, label },
      `/v1/${kind}s/${name}`,
      `${kind}s/${name}@${label}`,
    ];
    const path = `${base}/labels/${encodeURIComponent(label)}`;
    const wanted = async (): Promise<number> =>
      version ? Number(version) : (await client.request<Label>("GET", base)).version;
    const describe = (set: Label | Canary): string =>
      [
        "percent" in set
          ? `${set.percent}% of ${title} get version ${set.version}`
          : `${title} is now version ${set.version}`,
        ...set.frozen,
      ].join("\n  with ");
    const done = (set: Label | Canary): void => report(set, describe(set));

    if (canary === undefined) {
      const live = takesCanary && (await canaryIfAny(client, address));
      done(
        await (rollback
          ? client.request<Label>("POST", `${path}/rollback`, { body: {} })
          : client.request<Label>("PUT", path, { body: { version: await wanted() } })),
      );
      if (live && !(await canaryIfAny(client, address)))
        note(`Its canary of version ${live.version} has ended.`, "yellow");
    } else if (/^\d/.test(canary)) {
      // Without a version, a canary that is there keeps its set, whatever has been saved since.
      const live = version ? undefined : await canaryIfAny(client, address);
      const change = { version: live?.version ?? (await wanted()), number: version ? undefined : (live?.number ?? 0) };
      done(await client.labels.setCanary(address, { ...change, percent: Number.parseFloat(canary) }));
    } else {
      const live = await client.labels.canary(address);
      if (version && Number(version) !== live.version)
        throw new CliError(`The canary of ${title} is version ${live.version}, not ${version}. Nothing was changed.`);
      if (canary === "show") report(live, `${describe(live)}\n\n${describeSides(live)}`);
      else if (canary === "promote") done(await client.labels.promoteCanary(address, live.number));
      else {
        await client.labels.undoCanary(address, live.number);
        report({ name, label, deleted: true }, `The canary of ${title} has ended.`);
      }
    }
    return EXIT.ok;
  },
});
