import assert from "node:assert/strict";
import { event, idsOf, padding, series } from "./support/events.mjs";
import { KITE, kiteCommand, QUEUE, writeManifest } from "./support/kite.mjs";
import { INITIALIZE, mcpSink, MODERN_META, RECENT, request, spawnStdio, toolCall, UNKNOWN_IDS } from "./support/mcp.mjs";
import { runToEnd } from "./support/program.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { until } from "./support/until.mjs";

const DISCOVER = request("probe", "server/discover", { _meta: MODERN_META });
const cancel = (requestId) => ({ jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId } });

topic("MCP on stdio", () => {
  scenario("a probe that lingers takes neither the queue nor the relay from a silent server", async (box) => {
    const relay = await startRelay(box);
    const probe = spawnStdio(box, relay);
    probe.send(DISCOVER);
    assert.equal((await probe.answer("probe")).result.supportedVersions[0], "2026-07-28");
    assert.ok(!box.exists(QUEUE));

    // This one starts only after its silence, which the probe has then outlasted.
    const silent = spawnStdio(box, relay);
    relay.publish(event("a"));
    await silent.kite.logged(/started/);
    await queue.reaches(box, "delivered", 1);
    assert.equal(relay.connections.length, 1);
    probe.kite.child.stdin.end();
    assert.equal(await probe.kite.ended(), 0);
    assert.equal(probe.kite.stderr, "");
  });

  scenario("every legacy version is agreed to, and an unknown one gets the newest", async (box) => {
    const { send, answer } = spawnStdio(box, await startRelay(box));
    for (const protocolVersion of ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "1999-01-01"]) {
      send(request(protocolVersion, "initialize", { ...INITIALIZE, protocolVersion }));
      const agreed = (await answer(protocolVersion)).result.protocolVersion;
      assert.equal(agreed, protocolVersion.startsWith("1999") ? "2025-11-25" : protocolVersion);
    }
  });

  scenario("bad messages get errors, and the server carries on", async (box) => {
    const { send, answer, messages } = spawnStdio(box, await startRelay(box));
    const future = { ...MODERN_META, "io.modelcontextprotocol/protocolVersion": "2099-01-01" };
    const cases = [
      ["{not json", undefined, -32700],
      ["7", undefined, -32600],
      ["[]", undefined, -32600],
      [request(1, "ping", { padding: "x".repeat(2 ** 20) }), undefined, -32600],
      [request({}, "ping"), undefined, -32600],
      [{ jsonrpc: "2.0", id: 2 }, 2, -32600],
      [request(3, "ping", []), 3, -32602],
      [request(4, "no/such"), 4, -32601],
      [request(5, "tools/list", { _meta: future }), 5, -32022],
      [request(6, "ping", { _meta: MODERN_META }), 6, -32601],
      [request(7, "resources/subscribe", { uri: "kite://events/1" }), 7, -32002],
      [request(8, "initialize", {}), 8, -32602],
    ];
    send(...cases.map(([message]) => message));
    send("\r", { jsonrpc: "2.0", method: "no/such" }, { jsonrpc: "2.0", id: 9, result: {} }, request("end", "ping"));
    await answer("end");
    assert.deepEqual(
      messages().map(({ id, error }) => [id, error?.code]),
      [...cases.map(([, id, code]) => [id, code]), ["end", undefined]],
    );
  });

  scenario("an error that answers no request has the id that the agreed version calls for", async (box) => {
    const { send, answer, messages } = spawnStdio(box, await startRelay(box));
    for (const [protocolVersion, id] of Object.entries(UNKNOWN_IDS)) {
      send(request(0, "initialize", { ...INITIALIZE, protocolVersion }), "{", "[]", request(protocolVersion, "ping"));
      await answer(protocolVersion);
      const errors = messages().slice(-3, -1).map((message) => [message.id, message.error.code]);
      assert.deepEqual(errors, [[id, -32700], [id, -32600]], protocolVersion);
    }
  });

  scenario("a batch is answered as one, and a cancelled request not at all", async (box) => {
    const relay = await startRelay(box);
    const { kite, send, answer, messages } = spawnStdio(box, relay);
    send([request(1, "ping"), cancel(99), toolCall(2, "list_events")]);
    await kite.printed(1);
    assert.deepEqual(idsOf(messages()[0]), [1, 2]);

    const listen = { _meta: MODERN_META, notifications: { resourceSubscriptions: [RECENT] } };
    send(toolCall(3, "wait_for_events"), request(4, "subscriptions/listen", listen), cancel(3), cancel(4));
    send(toolCall(5, "wait_for_events"), request(6, "subscriptions/listen", listen), request(7, "ping"));
    await answer(7);
    relay.publish(event("a"));
    await answer(5);
    const updates = () => messages().filter(({ method }) => method === "notifications/resources/updated");
    await until(() => updates().length > 0);
    kite.child.stdin.end();
    assert.equal(await kite.ended(), 0);
    assert.deepEqual(idsOf(messages()).filter(Boolean), [7, 5, 6]);
    assert.deepEqual(
      updates().map(({ params }) => params._meta["io.modelcontextprotocol/subscriptionId"]),
      [6],
    );
  });

  for (const ack of [false, true]) {
    scenario(`requests from a file are answered from the loaded queue (ack: ${ack})`, async (box) => {
      const relay = await startRelay(box);
      const first = spawnStdio(box, relay, { sink: mcpSink({ ack }) });
      first.send(request(1, "ping"));
      relay.publish(...series(12, () => padding(600_000)));
      await relay.allAcked();
      await queue.reaches(box, ack ? "ready" : "delivered", 12);
      assert.equal(await first.kite.stop(), 0);

      box.write("requests", JSON.stringify(toolCall(1, "list_events")));
      const command = ["sh", "-c", `exec "$0" run <requests >answers`, KITE];
      assert.equal((await runToEnd(box, command, { env: relay.settings })).status, 0);
      assert.equal(JSON.parse(box.read("answers")).result.structuredContent.count, 12);
    });
  }

  scenario("a child's output goes to stderr", async (box) => {
    const relay = await startRelay(box);
    const sinks = [mcpSink(), { type: "exec", command: "echo from-the-child" }];
    const { kite, send, answer, messages } = spawnStdio(box, relay, { sinks });
    send(toolCall(1, "wait_for_events"));
    relay.publish(event("a"));
    await Promise.all([answer(1), kite.logged(/from-the-child/)]);
    assert.equal(messages().length, 1);
  });

  scenario("a client that does not read holds up no event, and later gets every answer", async (box) => {
    const relay = await startRelay(box);
    const { kite, send, answer, messages } = spawnStdio(box, relay);
    send(toolCall("first", "wait_for_events"), request("subscribe", "resources/subscribe", { uri: RECENT }));
    relay.publish(event("big", padding(50_000)));
    await answer("first");
    kite.child.stdout.pause();
    send(...Array.from({ length: 40 }, (_, id) => toolCall(id, "get_event", { seq: 1 })));
    relay.publish(...series(50));
    await queue.reaches(box, "delivered", 51);
    kite.child.stdout.resume();
    await answer(39);
    assert.equal(messages().filter(({ result }) => result?.structuredContent?.id === "big").length, 40);
  });

  // A budget adds a commit before each event, and so makes the lane slower than the client.
  for (const options of [{}, { budget: { runs: 1000, per: "1d" } }]) {
    const title = `with ack${options.budget ? " and a budget" : ""}, a list sent at the very start has the waiting events`;
    scenario(title, async (box) => {
      const relay = await startRelay(box);
      const manifest = { sink: mcpSink({ ack: true, ...options }) };
      for (let start = 0; start < 4; start++) {
        const { kite, send, answer } = spawnStdio(box, relay, manifest);
        send(INITIALIZE, toolCall("list", "list_events", {}));
        const { events } = (await answer("list")).result.structuredContent;
        assert.deepEqual(idsOf(events), start === 0 ? [] : ["e5", "e4", "e3", "e2", "e1"]);
        if (start === 0) {
          relay.publish(...series(5));
          await relay.allAcked();
        }
        kite.child.stdin.end();
        assert.equal(await kite.ended(), 0);
      }
    });
  }

  scenario("kite exits when its client stops listening", async (box) => {
    const { kite, send } = spawnStdio(box, await startRelay(box));
    kite.child.stdout.destroy();
    send(request(1, "ping"));
    assert.equal(await kite.ended(), 0);
  });

  scenario("manifests that cannot work are refused", async (box) => {
    for (const [manifest, message] of [
      [{ sinks: [mcpSink(), { type: "stdout" }] }, /it needs stdout/],
      [{ sinks: [mcpSink({ name: "a" }), mcpSink({ name: "b" })] }, /it needs stdout/],
      [{ sink: mcpSink({ listen: "0.0.0.0:0" }) }, /needs "token_env"/],
      [{ sink: mcpSink({ listen: "nonsense" }) }, /expected an address/],
      [{ sink: mcpSink({ listen: "127.0.0.1:0", channel: true }) }, /only on stdio/],
      [{ sink: mcpSink({ buffer_size: 0, envelope: true }) }, /buffer_size[^]*envelope: it has no effect/],
    ]) {
      writeManifest(box, manifest);
      const { status, stderr } = await kiteCommand(box, ["run"]);
      assert.match(stderr, message);
      assert.equal(status, 2);
    }
  });
});
