import assert from "node:assert/strict";
import { setTimeout as pause } from "node:timers/promises";
import { connectConsumer, socketSink } from "./support/consumer.mjs";
import { event, idsOf, series } from "./support/events.mjs";
import { startKite } from "./support/kite.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { until } from "./support/until.mjs";

const eventIds = (consumer) => consumer.messages.map(({ event }) => event.id);

async function start(box, options, manifest) {
  const relay = await startRelay(box);
  await startKite(box, relay, { sink: socketSink({ ack: true, ...options }), ...manifest });
  return { relay, consumer: await connectConsumer(box) };
}

topic("the socket sink with ack", () => {
  scenario("a line is an envelope, and is delivered only by its ack", async (box) => {
    const { relay, consumer } = await start(
      box,
      {},
      {
        enrichment: [{ match: {}, run: `echo '{"owner": "ann"}'` }],
        scoring: { rules: [{ match: {}, importance: "high", reason: "always" }] },
      },
    );
    relay.publish(event("a"));
    await consumer.received(1);
    const { seq, status } = await queue.show(box, "a");
    const envelope = {
      seq,
      attempt: 1,
      event: event("a"),
      importance: "high",
      reason: "always",
      enrichment: { owner: "ann" },
    };
    assert.deepEqual(consumer.messages, [envelope]);
    assert.equal(status, "ready");
    consumer.ack(envelope);
    await queue.reaches(box, "delivered", 1);
  });

  for (const [window, outstanding] of [
    [undefined, 64],
    [3, 3],
  ]) {
    scenario(`with window ${window ?? "unset"}, ${outstanding} lines are outstanding`, async (box) => {
      const { relay, consumer } = await start(box, { window });
      relay.publish(...series(100));
      await consumer.received(outstanding);
      await queue.reaches(box, "ready", 100);
      assert.equal(consumer.lines.length, outstanding);

      consumer.ack(consumer.messages[0]);
      await queue.reaches(box, "delivered", 1);
      await consumer.received(outstanding + 1);
      assert.deepEqual(eventIds(consumer), idsOf(series(outstanding + 1)));
    });
  }

  scenario("what a leaving consumer read but did not acknowledge is sent again", async (box) => {
    const { relay, consumer } = await start(box);
    relay.publish(...series(4));
    await consumer.received(4);
    consumer.ack(consumer.messages[1]);
    await queue.reaches(box, "delivered", 1);
    consumer.leave();

    const next = await connectConsumer(box);
    await next.received(3);
    assert.deepEqual(eventIds(next), ["e1", "e3", "e4"]);
  });

  scenario("each event goes to one consumer", async (box) => {
    const { relay, consumer } = await start(box);
    const consumers = [consumer, await connectConsumer(box)];
    const events = series(40);
    relay.publish(...events);
    await until(() => consumers.flatMap(eventIds).length >= 40);
    for (const one of consumers) one.ack(...one.messages);
    await queue.reaches(box, "delivered", 40);
    assert.deepEqual(consumers.flatMap(eventIds).sort(), idsOf(events).sort());
  });

  scenario("an ack may come in pieces, and an unknown seq settles nothing", async (box) => {
    const { relay, consumer } = await start(box);
    relay.publish(...series(2));
    await consumer.received(2);
    consumer.socket.write('{"ack":999}\n{ "ack"');
    assert.equal((await queue.stats(box)).statuses.delivered, 0);
    consumer.socket.write(`: ${consumer.messages[1].seq} }\r\n`);
    await queue.reaches(box, "delivered", 1);
    assert.deepEqual(await queue.column(box, "status"), { e1: "ready", e2: "delivered" });
  });

  scenario("the time-out does not run for events that only wait behind others", async (box) => {
    const { relay, consumer } = await start(box, { timeout: "2s", retry: { max_attempts: 1 } });
    const events = series(30);
    relay.publish(...events);
    await consumer.received(30);
    // A consumer that is healthy, but needs longer than one time-out for the whole window.
    for (const envelope of consumer.messages) {
      await pause(100);
      consumer.ack(envelope);
    }
    await until(async () => (await queue.stats(box)).statuses.ready === 0);
    assert.equal((await queue.stats(box)).statuses.delivered, 30);
    assert.deepEqual(eventIds(consumer), idsOf(events));
  });
});
