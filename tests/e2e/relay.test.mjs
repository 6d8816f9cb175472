import assert from "node:assert/strict";
import { connectConsumer, socketSink } from "./support/consumer.mjs";
import { event, idsOf, series, textOf } from "./support/events.mjs";
import { spawnKite, startKite } from "./support/kite.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { until } from "./support/until.mjs";

topic("the relay protocol", () => {
  scenario("acks rise, and come once events are stored, before any is delivered", async (box) => {
    const relay = await startRelay(box);
    const kite = await startKite(box, relay, { sink: socketSink() });
    relay.publish(...series(500));
    await relay.allAcked();
    await kite.kill();

    const { acks } = relay.latest;
    assert.ok(
      acks.every((seq, index) => index === 0 || seq > acks[index - 1]),
      `acks: ${acks}`,
    );
    const { total, statuses } = await queue.stats(box);
    assert.deepEqual([total, statuses.delivered], [500, 0]);
  });

  scenario("a seq may have gaps and take all 64 bits", async (box) => {
    const relay = await startRelay(box);
    const kite = await startKite(box, relay);
    const seqs = [7n, 1000n, 2n ** 53n + 1n, 2n ** 64n - 1n];
    for (const seq of seqs) {
      relay.nextSeq = seq;
      relay.publish(event(`seq-${seq}`, { kiteseq: String(seq) }));
      await relay.allAcked();
    }
    assert.deepEqual(relay.latest.acks, seqs);
    assert.deepEqual(
      idsOf(await kite.printed(4)),
      seqs.map((seq) => `seq-${seq}`),
    );
  });

  scenario("a relay whose seq starts over is still heard", async (box) => {
    const relay = await startRelay(box);
    const kite = await startKite(box, relay);
    relay.publish(...series(3));
    await relay.allAcked();
    relay.reset();
    relay.publish(event("after-reset"));
    await relay.allAcked();
    assert.deepEqual(idsOf(await kite.printed(4)), ["e1", "e2", "e3", "after-reset"]);
  });

  scenario("a restart catches up on what was published meanwhile", async (box) => {
    const relay = await startRelay(box);
    const first = await startKite(box, relay);
    relay.publish(event("before"));
    await first.printed(1);
    await first.stop();
    relay.publish(event("meanwhile"));
    const second = await startKite(box, relay);
    assert.deepEqual(idsOf(await second.printed(1)), ["meanwhile"]);
  });

  scenario("unknown messages and fields, in any order, are no obstacle", async (box) => {
    const relay = await startRelay(box);
    const kite = await startKite(box, relay);
    relay.send({ type: "weather", event: event("not-an-event-message") });
    relay.send({ type: "quota_snapshot", provider: "stripe", events_used: 1, events_limit: 9 });
    relay.send("not JSON");
    relay.transmit = (socket, message) => {
      const { type, seq, event } = JSON.parse(message);
      socket.send(JSON.stringify({ extra: { type: "error", seq: 99 }, event, seq, type }, null, 1));
    };
    relay.publish(event("a"));
    await relay.allAcked();
    assert.deepEqual(await kite.printed(1), [textOf(event("a"))]);
    assert.equal(relay.connections.length, 1);
  });

  scenario("an expired cursor and a billing block are reported", async (box) => {
    const relay = await startRelay(box);
    const kite = await startKite(box, relay);
    relay.send({ type: "cursor_expired", oldest_available_seq: 40, message: "too old" });
    await kite.logged(/WARN.*(missed|expired)/);
    relay.send({ type: "billing_block", provider: "stripe", reason: "card declined", retryable: true, action: "pay" });
    await kite.logged(/card declined/);
    relay.publish(event("a"));
    assert.deepEqual(idsOf(await kite.printed(1)), ["a"]);
  });

  scenario("an error other than bad credentials is shown, and kite comes back", async (box) => {
    const relay = await startRelay(box);
    const kite = await startKite(box, relay);
    relay.send({ type: "error", code: 4004, message: "slow consumer" });
    relay.latest.socket.close();
    relay.publish(event("a"));
    assert.deepEqual(idsOf(await kite.printed(1)), ["a"]);
    assert.match(kite.stderr, /slow consumer/);
  });

  scenario("lanes keep delivering while the link is down", async (box) => {
    const relay = await startRelay(box);
    const kite = await startKite(box, relay, { sink: socketSink() });
    relay.publish(...series(3));
    await relay.allAcked();
    await relay.down();
    await kite.logged(/reconnecting/);
    const consumer = await connectConsumer(box);
    assert.deepEqual(idsOf(await consumer.received(3)), ["e1", "e2", "e3"]);
  });

  scenario("the CloudEvents binding takes bare events, needs no key, and sends nothing", async (box) => {
    const relay = await startRelay(box);
    const heard = [];
    relay.onConnection = ({ socket }) => socket.on("message", (message) => heard.push(String(message)));
    const kite = spawnKite(box, undefined, { sources: relay.sources({ protocol: "cloudevents" }) });
    const { socket } = await until(() => relay.latest);
    const events = series(3);
    for (const bare of events) relay.send(bare);

    assert.deepEqual(await kite.printed(3), events.map(textOf));
    assert.equal(socket.protocol, "cloudevents.json");
    await kite.stop();
    await until(() => socket.readyState === socket.CLOSED);
    assert.deepEqual(heard, []);
  });
});
