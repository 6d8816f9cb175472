import assert from "node:assert/strict";
import { connectConsumer, socketSink } from "./support/consumer.mjs";
import { event, idsOf, series } from "./support/events.mjs";
import { startHandler } from "./support/handler.mjs";
import { KITE, kiteCommand, runQueued, startKite } from "./support/kite.mjs";
import { connectHttp, startHttp } from "./support/mcp.mjs";
import { outputOf } from "./support/program.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { until } from "./support/until.mjs";

const FOR_AN_HOUR = { retry: { initial_interval: "1h", max_interval: "1h" } };

async function flush(box, ...flags) {
  return JSON.parse(await outputOf(box, [KITE, "queue", "flush", "0s", "--json", ...flags]));
}

topic("kite queue flush", () => {
  scenario("removes settled events that are old enough, with no kite running", async (box) => {
    const sink = { type: "exec", command: '[ "$KITE_EVENT_ID" != e2 ] || exit 65' };
    await runQueued(box, { sink }, series(3));
    await queue.sql(box, "UPDATE events SET received_at = received_at - 7200000 WHERE seq < 3");
    assert.equal((await kiteCommand(box, ["queue", "flush", "1h"])).stdout, "Flushed 2 events.\n");
    assert.deepEqual(idsOf(await queue.list(box)), ["e3"]);
    for (const args of [[], ["soon"], ["1h", "--sink", "nope"]]) {
      assert.equal((await kiteCommand(box, ["queue", "flush", ...args])).status, 2);
    }
  });

  scenario("spares waiting events, which are still delivered", async (box) => {
    const relay = await startRelay(box);
    await startKite(box, relay, { sink: socketSink() });
    relay.publish(...series(2));
    await relay.allAcked();
    assert.match((await kiteCommand(box, ["queue", "flush", "0s"])).stdout, /Flushed 0.*\nSpared 2.*--force/);
    assert.deepEqual(idsOf(await (await connectConsumer(box)).received(2)), ["e1", "e2"]);
  });

  scenario("--force ends a back-off, and what waited behind it never goes out", async (box) => {
    const relay = await startRelay(box);
    const handler = await startHandler(box, { answer: ({ id }) => (id === "e1" ? 500 : 200) });
    const kite = await startKite(box, relay, { sink: handler.sink(FOR_AN_HOUR) });
    relay.publish(...series(3));
    await Promise.all([relay.allAcked(), kite.logged(/retrying/)]);
    assert.deepEqual(await flush(box), { flushed: 0, spared: 3 });
    assert.deepEqual(await flush(box, "--force"), { flushed: 3, spared: 0 });
    relay.publish(event("later"));
    await queue.reaches(box, "delivered", 1);
    assert.deepEqual(handler.ids, ["e1", "later"]);
  });

  for (const [hold, options] of Object.entries({
    debounce: { debounce: { key: ["subject"], quiet: "1h" } },
    "rate limit": { rate_limit: { key: ["subject"], max: 1, per: "1h" } },
  })) {
    scenario(`--force removes what a ${hold} holds, and the lane goes on`, async (box) => {
      const relay = await startRelay(box);
      const kite = await startKite(box, relay, { sink: { type: "stdout", json: true, ...options } });
      relay.publish(...series(2, () => ({ subject: "same" })));
      await queue.explains(box, "e2", new RegExp(hold));
      await queue.reaches(box, "ready", 1);
      assert.deepEqual(await flush(box), { flushed: 1, spared: 1 });
      assert.deepEqual(await flush(box, "--force"), { flushed: 1, spared: 0 });
      relay.publish(event("later"));
      await until(() => idsOf(kite.lines).includes("later"));
      assert.ok(!idsOf(kite.lines).includes("e2"));
      assert.equal(await kite.stop(), 0);
    });
  }

  scenario("an event that takes a flushed one's place in a burst is delivered", async (box) => {
    const relay = await startRelay(box);
    const sink = { type: "stdout", json: true, debounce: { key: ["source"], quiet: "2s" } };
    const kite = await startKite(box, relay, { sink });
    relay.publish(event("flushed"));
    await relay.allAcked();
    await flush(box, "--force");
    relay.publish(event("later"));
    await queue.reaches(box, "delivered", 1);
    assert.deepEqual(await queue.column(box, "status"), { later: "delivered" });
    assert.equal(await kite.stop(), 0);
  });

  scenario("--sink gives up on one sink, and the other still gets its events", async (box) => {
    const [relay, handler] = [await startRelay(box), await startHandler(box, { answer: () => 500 })];
    const sinks = [handler.sink({ name: "broken", ...FOR_AN_HOUR }), socketSink({ name: "late" })];
    const kite = await startKite(box, relay, { sinks });
    relay.publish(...series(2));
    await Promise.all([relay.allAcked(), kite.logged(/retrying/)]);
    assert.deepEqual(await flush(box, "--sink", "broken"), { flushed: 0, spared: 2 });
    assert.deepEqual(await flush(box, "--sink", "broken", "--force"), { flushed: 2, spared: 0 });
    assert.deepEqual(await queue.statusBySink(box, "e1"), { broken: "filtered", late: "ready" });
    handler.answer = () => 200;
    relay.publish(event("later"));
    assert.deepEqual(idsOf(await (await connectConsumer(box)).received(3)), ["e1", "e2", "later"]);
    await queue.reaches(box, "delivered", 3);
    assert.deepEqual(handler.ids, ["e1", "later"]);
  });

  scenario("--force makes room in a full queue, and releases acks that waited for delivery", async (box) => {
    const relay = await startRelay(box);
    const manifest = { sink: socketSink(), queue: { max_size: 2, ack: "delivered" } };
    const kite = await startKite(box, relay, manifest, { env: { KITE_CLIENT_ID: "pod" } });
    relay.publish(...series(3));
    await kite.logged(/intake paused/);
    await flush(box, "--force");
    await until(() => relay.acked === 2);
    assert.deepEqual(idsOf(await (await connectConsumer(box)).received(1)), ["e3"]);
  });

  scenario("--force during a hook and a command leaves nothing behind", async (box) => {
    const [relay, gate] = [await startRelay(box), box.gate()];
    const kite = await startKite(box, relay, {
      enrichment: [{ match: { where: { id: "e2" } }, run: `touch hooked; ${gate.wait}; echo '{"a":1}'` }],
      sink: { type: "exec", command: `echo $KITE_EVENT_ID >> runs; ${gate.wait}; [ $KITE_EVENT_ID = later ]` },
    });
    relay.publish(...series(2));
    await until(() => box.exists("hooked") && box.exists("runs"));
    assert.equal((await flush(box, "--force")).flushed, 2);
    gate.open();
    relay.publish(event("later"));
    await queue.reaches(box, "delivered", 1);
    await kite.stop();
    assert.deepEqual(box.lines("runs"), ["e1", "later"]);
    const rows = ["deliveries", "history", "enrichments", "payloads"].map((table) => `SELECT seq FROM ${table}`);
    assert.equal(await queue.sql(box, rows.join(" UNION ")), "3");
  });

  scenario("--force during an attempt that then fails does not make the lane wait for its retry", async (box) => {
    const [relay, gate] = [await startRelay(box), box.gate()];
    const command = `touch running; ${gate.wait}; [ $KITE_EVENT_ID = later ]`;
    await startKite(box, relay, { sink: { type: "exec", command, ...FOR_AN_HOUR } });
    relay.publish(event("flushed"));
    await until(() => box.exists("running"));
    await flush(box, "--force");
    gate.open();
    relay.publish(event("later"));
    await queue.reaches(box, "delivered", 1);
  });

  scenario("--force takes events out of an MCP inbox, and makes room for later ones", async (box) => {
    const relay = await startRelay(box);
    const { url } = await startHttp(box, relay, { sink: { ack: true, buffer_size: 2 } });
    const agent = await connectHttp(box, url);
    relay.publish(...series(2));
    await agent.sees("e2");
    await flush(box, "--force");
    relay.publish(event("later"));
    await agent.sees("later");
    assert.deepEqual(idsOf(await agent.list()), ["later"]);
  });
});
