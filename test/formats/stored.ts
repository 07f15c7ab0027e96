import { readdirSync, readFileSync } from "node:fs";
import { ORIGINS, script } from "./script.ts";

const FORMATS = new URL("./", import.meta.url);

/** A folder is named for its format. With "-spread" it was stored with further databases. */
export const FOLDERS = readdirSync(FORMATS).filter((name) => /^\d+(?:-spread)?$/.test(name));

/** Puts what a folder holds into a Worker that has not been used yet. */
export async function loadStored(reins, folder) {
  const read = (file) =>
    readFileSync(new URL(`${folder}/${file}`, FORMATS), "utf8")
      .replaceAll(ORIGINS.model, reins.model.url)
      .replaceAll(ORIGINS.backend, reins.backend.url);
  const { at, tenant, key, objects, names, first } = JSON.parse(read("tasks.json"));
  await reins.skip(at - Date.now());
  for (const file of readdirSync(new URL(folder, FORMATS)).filter((name) => name.endsWith(".sql")))
    for (const statement of read(file).trim().split("\n"))
      await reins.d1In(file === "d1.sql" ? "DB" : file.slice(0, -4), statement);
  const world = reins.adopt(tenant, { key }, script);
  for (const [id, stored] of Object.entries(objects)) await world.object(id, "restore", { stored });
  return { ...names, world, first, replies: JSON.parse(read("replies.json")) };
}
