import { createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { eventually, isIdle, useReins } from "../support/reins.ts";

const reins = useReins({ inspect: true });

/** Only the inspector, which `wrangler dev` listens to, is told of an error that nothing caught. Gives a reader of them. */
async function watchUncaught() {
  const { host } = await reins.worker.miniflare.getInspectorURL();
  const targets = await (await fetch(`http://${host}/json`)).json();
  const socket = new WebSocket(targets.find(({ id }) => id.includes("reins")).webSocketDebuggerUrl);
  onTestFinished(() => socket.close());
  const messages = [];
  socket.addEventListener("message", ({ data }) => messages.push(JSON.parse(data)));
  await new Promise((resolve) => socket.addEventListener("open", resolve));
  let asked = 0;
  const read = async () => {
    const id = ++asked;
    socket.send(JSON.stringify({ id, method: "Runtime.enable" }));
    await eventually(() => messages.some((message) => message.id === id)).toBe(true);
    return messages
      .splice(0)
      .filter(({ method }) => method === "Runtime.exceptionThrown")
      .map(({ params }) => params.exceptionDetails.text);
  };
  await read();
  return read;
}

test.each([
  ["erased", (world, id) => world.api.delete(`/v1/tasks/${id}`)],
  ["cancelled", (world, id) => world.api.post(`/v1/tasks/${id}/cancel`, {})],
])("a task that is %s while its request is still being sent leaves no uncaught error", async (_how, end) => {
  const { promise: connected, resolve } = Promise.withResolvers();
  // It reads nothing, so a large request never ends.
  const provider = createServer({ pauseOnConnect: true }, resolve);
  await new Promise((listening) => provider.listen(0, "127.0.0.1", listening));
  const uncaught = await watchUncaught();
  const world = await reins.world({ model: { base_url: `http://127.0.0.1:${provider.address().port}/v1` } });
  const url = `data:image/png;base64,${"A".repeat(4_900_000)}`;
  const { id } = await world.start({ content: [{ type: "image_url", image_url: { url } }] });
  const connection = await connected;
  onTestFinished(() => void [connection.destroy(), provider.close()]);
  await end(world, id);
  await eventually(() => isIdle(world, id)).toBe(true);
  expect(await uncaught()).toEqual([]);
});
