import { expect, test } from "vitest";
import { outputFilter } from "../../cli/local/dev-server.ts";

const table = (cell: string): string[] => ["┌───┐", "│ Name │", "├───┤", `│ ${cell} │`, "└───┘"];
const modules = ["Attaching additional modules:", ...table("pdf.part.js")];
const shown = (lines: string[]): string[] => lines.filter(outputFilter());

test("wrangler's table of modules is left out each time, with or without colours", () => {
  const coloured = modules.map((line) => `\u001b[90m${line}\u001b[39m`);
  expect(shown([...modules, "Starting", ...coloured, "Reloading"])).toEqual(["Starting", "Reloading"]);
});

test("a table that the Worker logs is shown", () => {
  expect(shown([...modules, ...table("mine")])).toEqual(table("mine"));
});

test("requests to the API are left out, and others are shown", () => {
  const own = "[wrangler:info] POST /help 202 Accepted (82ms)";
  expect(shown(["[wrangler:info] GET /agents/v1/tasks 200 OK (6ms)", own])).toEqual([own]);
});
