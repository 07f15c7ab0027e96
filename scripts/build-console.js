// Bundles the console and the widget into console/files.js, a module that the Worker serves. So it needs no asset binding, and a
// Worker built on the package has it too. build-worker.js runs this.
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { basename, dirname, extname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";

const FOLDER = join(dirname(dirname(fileURLToPath(import.meta.url))), "console");
const TARGET = join(FOLDER, "files.js");
const ICON = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><rect width="16" height="16" rx="4" fill="#2f5bd3"/><path d="M5.5 12V4H9a2.2 2.2 0 0 1 0 4.4H5.5M8.5 8.4 11 12" fill="none" stroke="#fff" stroke-width="1.5"/></svg>`;

const { outputFiles } = buildSync({
  absWorkingDir: FOLDER,
  entryPoints: { main: "main.tsx", styles: "styles/index.css" },
  entryNames: "[name]-[hash]",
  chunkNames: "part-[hash]",
  outdir: "out",
  bundle: true,
  splitting: true,
  minify: true,
  format: "esm",
  target: ["chrome120", "firefox125", "safari17.4"],
  write: false,
});

/** @type {Record<string, { type: string, text: string }>} */
const files = {};
for (const { path, text } of outputFiles) {
  files[`/console/${basename(path)}`] = { type: extname(path) === ".css" ? "text/css" : "text/javascript", text };
}
/** @param {string} entry */
const pathOf = (entry) => Object.keys(files).find((path) => path.startsWith(`/console/${entry}-`));
files["/"] = {
  type: "text/html",
  text: `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Reins</title>
<link rel="icon" href="data:image/svg+xml,${encodeURIComponent(ICON)}">
<link rel="stylesheet" href="${pathOf("styles")}">
<script type="module" src="${pathOf("main")}"></script>
<body></body>
</html>`,
};

// A classic script, so that it can find Reins from its own address. Customers' browsers are older than staff's.
const widget = buildSync({
  absWorkingDir: join(dirname(FOLDER), "widget"),
  entryPoints: ["main.tsx"],
  bundle: true,
  minify: true,
  format: "iife",
  loader: { ".css": "text" },
  target: ["chrome111", "firefox115", "safari16.4"],
  write: false,
});
files["/widget.js"] = { type: "text/javascript", text: widget.outputFiles.map(({ text }) => text).join("") };

// Untouched when nothing changed, so that `wrangler dev` does not reload. Renamed, so that a build beside it reads no half.
const module = `export const files = ${JSON.stringify(files)};\n`;
if (!existsSync(TARGET) || readFileSync(TARGET, "utf8") !== module) {
  writeFileSync(`${TARGET}.${process.pid}`, module);
  renameSync(`${TARGET}.${process.pid}`, TARGET);
}
