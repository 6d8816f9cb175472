// The AI SDK's MCP client against the real kite. scripts/try-ai-sdk installs it and runs this file.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { idsOf, series, withoutRepeats } from "../e2e/support/events.mjs";
import { KITE, writeManifest } from "../e2e/support/kite.mjs";
import { mcpSink } from "../e2e/support/mcp.mjs";
import { ANY, handOver, startReceiver, startServer, TOKEN } from "../e2e/support/mcp-events.mjs";
import { startRelay } from "../e2e/support/relay.mjs";
import { scenario, topic } from "../e2e/support/scenario.mjs";
import { until } from "../e2e/support/until.mjs";

assert.ok(process.env.AI_SDK_FOLDER, "run scripts/try-ai-sdk");
const installed = (name) => import(createRequire(`${process.env.AI_SDK_FOLDER}/`).resolve(name));
const { createMCPClient, experimental_createMCPEventWebhook: createWebhook } = await installed("@ai-sdk/mcp");
const { Experimental_StdioMCPTransport: StdioTransport } = await installed("@ai-sdk/mcp/mcp-stdio");

function memoryStore() {
  const all = new Map();
  return {
    get: async (key) => all.get(key),
    getById: async (id) => [...all.values()].find((one) => one.id === id),
    set: async (one) => all.set(one.key, one),
    update: async (key, patch) => all.set(key, { ...all.get(key), ...patch }),
    delete: async (key) => all.delete(key),
  };
}

/** Each gives the relay, and `start`, which kills any kite that runs and gives a transport to a new one. */
const HOSTS = {
  async HTTP(box, { env, sink }) {
    const server = await startServer(box, "HTTP", { env, sink });
    const start = async () => {
      await server.restart();
      return { type: "http", url: server.url, headers: { authorization: `Bearer ${TOKEN}` } };
    };
    return { relay: server.relay, start };
  },
  async stdio(box, { env, sink }) {
    const relay = await startRelay(box);
    writeManifest(box, { sink: mcpSink(sink) });
    const options = { command: KITE, args: ["run"], cwd: box.dir, stderr: "ignore" };
    let transport;
    const start = async () => {
      const child = transport?.process;
      child?.kill("SIGKILL");
      await until(() => !child || child.signalCode);
      return (transport = new StdioTransport({ ...options, env: { ...box.env, ...relay.settings, ...env } }));
    };
    return { relay, start };
  },
};

topic("@ai-sdk/mcp", () => {
  for (const [name, prepare] of Object.entries(HOSTS)) {
    scenario(`over ${name} it lists, subscribes, refreshes and unsubscribes, and kills lose nothing`, async (box) => {
      const receiver = await startReceiver(box);
      const { relay, start } = await prepare(box, receiver);
      const [store, seen, all] = [memoryStore(), [], series(300)];
      const onEvent = async ({ event }) => seen.push(event.data.id);
      handOver(receiver, createWebhook({ store, onEvent, onGap: async () => seen.push("a gap") }));
      const connect = async () => {
        const client = await createMCPClient({ transport: await start(), experimental_events: { store } });
        box.defer(() => client.close());
        return client.experimental_events;
      };

      let events = await connect();
      assert.deepEqual((await events.list()).events[0].delivery, ["poll", "push", "webhook"]);
      const delivery = { mode: "webhook", url: `https://${receiver.address}/hook` };
      const { id } = await events.subscribe({ name: ANY, arguments: { type: "com.example.*" }, delivery });
      for (const from of [0, 100, 200]) {
        relay.publish(...all.slice(from, from + 100));
        await until(() => seen.includes(`e${from + 1}`));
        events = await connect();
        const refreshed = await events.refresh({ id });
        assert.deepEqual([refreshed.id, refreshed.truncated], [id, false]);
      }
      await until(() => seen.includes("e300"));
      assert.deepEqual(withoutRepeats(seen), idsOf(all));
      await events.unsubscribe({ id });
    });
  }
});
