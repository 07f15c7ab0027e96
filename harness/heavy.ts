/** What a plain task must not load: by package, and the console's and the widget's files. */
export const HEAVY = [
  "@jitl/quickjs-wasmfile-release-sync",
  "@modelcontextprotocol/client",
  "@modelcontextprotocol/server",
  "@pydantic/genai-prices",
  "@scalar/openapi-upgrader",
  "@streamparser/json",
  "csv-parse",
  "csv-stringify",
  "fflate",
  "fraction.js",
  "htmlparser2",
  "jose",
  "quickjs-emscripten-core",
  "standardwebhooks",
  "unpdf",
  "yaml",
  "console/files.js",
];

/** Takes a file's path, or what an import names. */
export function isHeavy(path: string): boolean {
  return HEAVY.some((name) => `/${path}/`.includes(`/${name}/`));
}
