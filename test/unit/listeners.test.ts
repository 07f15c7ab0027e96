import { expect, test } from "vitest";
import { mayHaveListeners } from "../../src/webhooks/announce.ts";

const listened = { has_webhooks: true };

test.each([
  ["a task whose tenant has a webhook", { definitions: listened }, true],
  ["a task with a webhook_url", { task: { webhook_url: "https://example.com" } }, true],
  ["a task whose tenant has none", {}, false],
  ["a child", { definitions: listened, task: { lineage: {} } }, false],
  ["a trial, even one that has waited", { definitions: listened, has_waited: true, task: { trial: {} } }, false],
])("whether the end of %s queues any work for webhooks", (_name, state, expected) => {
  expect(mayHaveListeners({ type: "run.completed" }, { task: {}, definitions: {}, ...state })).toBe(expected);
});
