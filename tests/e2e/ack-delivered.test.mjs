import assert from "node:assert/strict";
import fs from "node:fs";
import { connectConsumer, socketSink } from "./support/consumer.mjs";
import { event, idsOf, series } from "./support/events.mjs";
import { startHandler } from "./support/handler.mjs";
import { spawnKite, startKite } from "./support/kite.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { until } from "./support/until.mjs";

const ON_DELIVERY = { queue: { ack: "delivered" } };
const start = (box, relay, manifest) =>
  startKite(box, relay, { ...ON_DELIVERY, ...manifest }, { env: { KITE_CLIENT_ID: "pod-1" } });

topic('queue.ack "delivered"', () => {
  scenario("it needs an explicit client id", async (box) => {
    const relay = await startRelay(box);
    const kite = spawnKite(box, relay, ON_DELIVERY);
    assert.equal(await kite.ended(), 2);
    assert.match(kite.stderr, /KITE_CLIENT_ID/);
    assert.equal(relay.sockets.length, 0);
  });

  scenario("the ack waits for every sink, and covers only an unbroken prefix", async (box) => {
    const relay = await startRelay(box);
    const kite = await start(box, relay, { sinks: [{ type: "stdout" }, socketSink({ ack: true })] });
    const consumer = await connectConsumer(box);
    relay.publish(...series(4));
    await Promise.all([kite.printed(4), consumer.received(4)]);
    const [first, second, third] = consumer.messages;
    consumer.ack(second, third);
    await queue.reaches(box, "delivered", 2);
    assert.deepEqual(relay.latest.acks, []);
    consumer.ack(first);
    await queue.reaches(box, "delivered", 3);
    assert.equal(await kite.stop(), 0);
    await until(() => relay.acked >= 3);
    assert.deepEqual(relay.latest.acks, [3n]);
  });

  scenario("every way of settling an event acknowledges it", async (box) => {
    const relay = await startRelay(box);
    const handler = await startHandler(box, { answer: ({ id }) => (id === "dead" ? 413 : 200) });
    await start(box, relay, {
      subscriptions: [{ type: "ping" }],
      filters: { drop: [{ where: { id: "dropped" } }] },
      enrichment: [{ match: { where: { id: { glob: "hooked*" } } }, run: "echo {}" }],
      routes: [{ match: { where: { id: { ne: "hooked-unrouted" } } }, to: ["default"] }],
      sink: handler.sink({ debounce: { key: ["subject"], quiet: "200ms" } }),
    });
    const batches = [
      ...["plain", "plain", "dead", "dead", "dropped", "hooked", "hooked-unrouted"].map((id) => [event(id)]),
      [event("unsubscribed", { type: "other" })],
      ['{"id": "invalid", "type": "ping"}'],
      ["superseded", "newest", "newest"].map((id) => event(id, { subject: "s" })),
    ];
    for (const batch of batches) {
      relay.publish(...batch);
      await relay.allAcked();
    }
    assert.equal((await queue.stats(box)).statuses.ready, 0);
  });

  scenario("a waiting event that a new connection brings again is acknowledged only once delivered", async (box) => {
    const relay = await startRelay(box);
    await start(box, relay, { sink: socketSink() });
    relay.publish(...series(2));
    await queue.reaches(box, "ready", 2);
    relay.hangUp();
    relay.publish(event("later"));
    await queue.reaches(box, "ready", 3);
    assert.equal(relay.acked, 0);
    const consumer = await connectConsumer(box);
    await relay.allAcked();
    assert.deepEqual(idsOf(await consumer.received(3)), ["e1", "e2", "later"]);
  });

  scenario("nothing is lost when the queue vanishes", async (box) => {
    const relay = await startRelay(box);
    const first = await start(box, relay, { sink: socketSink() });
    relay.publish(...series(3));
    await queue.reaches(box, "ready", 3);
    await first.kill();
    fs.rmSync(box.path("data"), { recursive: true });

    const second = await start(box, relay);
    assert.deepEqual(idsOf(await second.printed(3)), ["e1", "e2", "e3"]);
    await relay.allAcked();
  });
});
