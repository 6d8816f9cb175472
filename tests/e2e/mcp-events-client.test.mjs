import assert from "node:assert/strict";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { EventsClientExtension } from "@modelcontextprotocol/client/ext/events";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { githubEvent, idsOf, series } from "./support/events.mjs";
import { KITE, writeManifest } from "./support/kite.mjs";
import { mcpSink } from "./support/mcp.mjs";
import { ANY, handOver, startReceiver, startServer, TOKEN } from "./support/mcp-events.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { until } from "./support/until.mjs";

/** Subscribes to all but GitHub's events, and puts their ids into `seen`. */
async function subscribe(box, transport, receiver, seen, options) {
  const webhook = { url: `https://${receiver.address}/hook` };
  const events = new EventsClientExtension({ webhook });
  const versionNegotiation = { mode: "auto" };
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation, extensions: [events] });
  box.defer(() => client.close());
  await client.connect(transport);
  handOver(receiver, events.createWebhookHandler());
  assert.equal((await events.list()).events[0].name, ANY);
  const onGap = () => seen.push("a gap");
  const subscription = await events.subscribe({ name: ANY, arguments: { type: "com.example.*" }, onGap, ...options });
  assert.equal(subscription.deliveryMode, options.delivery);
  const read = async () => {
    for await (const { data } of subscription) seen.push(data.id);
  };
  return { subscription, ended: read().catch((error) => error) };
}

topic("the Events extension of the official MCP client", () => {
  for (const delivery of ["poll", "push", "webhook"]) {
    scenario(`${delivery} over HTTP goes on by itself after kills, and has each event once`, async (box) => {
      const receiver = await startReceiver(box);
      const server = await startServer(box, "HTTP", { env: receiver.env, sink: receiver.sink });
      const requestInit = { headers: { authorization: `Bearer ${TOKEN}` } };
      const [seen, events] = [[], series(200)];
      const transport = new StreamableHTTPClientTransport(new URL(server.url), { requestInit });
      const { subscription, ended } = await subscribe(box, transport, receiver, seen, { delivery });
      for (const from of [0, 100]) {
        server.relay.publish(githubEvent(`push${from}`, "push"), ...events.slice(from, from + 50));
        await until(() => seen.length > from);
        server.relay.publish(...events.slice(from + 50, from + 100));
        await server.restart();
      }
      await until(() => seen.includes("e200"));
      await subscription.cancel();
      assert.deepEqual([await ended, seen], [undefined, idsOf(events)]);
    });

    scenario(`${delivery} over stdio resumes from its cursor after a kill`, async (box) => {
      const [relay, receiver] = [await startRelay(box), await startReceiver(box)];
      writeManifest(box, { sink: mcpSink(receiver.sink) });
      const env = { ...box.env, ...relay.settings, ...receiver.env };
      const command = { command: KITE, args: ["run"], cwd: box.dir, env, stderr: "ignore" };
      const start = () => new StdioClientTransport(command);
      const [seen, events, transport] = [[], series(100), start()];
      const first = await subscribe(box, transport, receiver, seen, { delivery });
      relay.publish(...events.slice(0, 50));
      await until(() => seen.length > 0);
      relay.publish(...events.slice(50));
      process.kill(transport.pid, "SIGKILL");
      await first.ended;
      await subscribe(box, start(), receiver, seen, { delivery, cursor: first.subscription.cursor });
      await until(() => seen.includes("e100"));
      assert.deepEqual([...new Set(seen)], idsOf(events));
    });
  }
});
