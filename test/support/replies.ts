import { expect } from "vitest";

/** Checks that a reply is this error, and that its message says what it should. */
export function expectError(reply, status, code, message = /./) {
  expect({ status: reply.status, ...reply.body?.error }).toMatchObject({
    status,
    code,
    message: expect.stringMatching(message),
  });
}

/** Every page of a list, by following `next_cursor`. The path already has a query. */
export async function pages(api, path) {
  const all = [];
  for (let cursor = ""; cursor !== null; ) {
    const page = await api.get(cursor ? `${path}&cursor=${cursor}` : path);
    all.push(page.data);
    cursor = page.next_cursor;
  }
  return all;
}
