/** The built console by URL path. `scripts/build-console.js` writes files.js. */
export const files: Record<string, { type: string; text: string }>;
