import assert from "node:assert/strict";
import { event, idsOf, series } from "./support/events.mjs";
import { hang, startHandler } from "./support/handler.mjs";
import { kiteCommand } from "./support/kite.mjs";
import { CONSUMER, STREAM, anotherMachine, spawnWorker, startNats, startWorker } from "./support/nats.mjs";
import * as queue from "./support/queue.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { HANG, TWO_SKILLS, hanging, inTurn, installAgents, namesCalled, writeWorkflow } from "./support/skill-loop.mjs";
import { until } from "./support/until.mjs";

const NOTES = "SELECT count(*) FROM state WHERE owner = 'source'";

/** A server with a stream, and a handler that answers nothing until `letGo`. */
async function begin(box) {
  const nats = await startNats(box);
  const client = await nats.client();
  await client.createStream();
  let letGo;
  const answer = new Promise((resolve) => (letGo = (status = 200) => resolve(status)));
  return { nats, client, letGo, handler: await startHandler(box, { answer: () => answer }) };
}

/** Waits for `count` more progress acks. */
async function progressAcks({ connection }, count) {
  let seen = 0;
  connection.subscribe("$JS.ACK.>", { callback: (_, message) => (seen += message.string() === "+WPI") });
  await until(() => seen >= count);
}

topic("the nats source", () => {
  for (const [name, source, sink, taken] of [
    ["as many as its sink's concurrency", {}, { concurrency: 3 }, 3],
    ["max_in_flight", { max_in_flight: 5 }, {}, 5],
  ]) {
    scenario(`a worker takes ${name}, and acknowledges none before it is settled`, async (box) => {
      const { nats, client, handler, letGo } = await begin(box);
      await client.publish(...series(10));
      await startWorker(box, nats.source({ ack_wait: "3s", ...source }), { sink: handler.sink(sink) });
      await progressAcks(client, taken);
      const { num_ack_pending, num_pending } = await client.consumer();
      assert.deepEqual([num_ack_pending, num_pending], [taken, 10 - taken]);
      letGo();
      await client.allAcked();
      assert.deepEqual(handler.ids.sort(), idsOf(series(10)).sort());
    });
  }

  scenario("progress acks keep a run that outlasts ack_wait from a second worker", async (box) => {
    const { nats, client, handler, letGo } = await begin(box);
    for (const machine of [box, anotherMachine(box)]) {
      await startWorker(machine, nats.source({ ack_wait: "3s" }), { sink: handler.sink() });
    }
    await client.publish(event("long"));
    await progressAcks(client, 5);
    letGo();
    assert.equal((await client.allAcked()).delivered.consumer_seq, 1);
    assert.deepEqual(handler.ids, ["long"]);
  });

  scenario("a debounced sink sees a whole burst", async (box) => {
    const { nats, client, handler, letGo } = await begin(box);
    letGo();
    await client.publish(...series(5));
    await startWorker(box, nats.source(), { sink: handler.sink({ debounce: { key: ["source"], quiet: "2s" } }) });
    await client.allAcked();
    assert.deepEqual(handler.ids, ["e5"]);
  });

  scenario("invalid, unsubscribed, filtered, repeated and dead events are all acknowledged", async (box) => {
    const { nats, client } = await begin(box);
    const handler = await startHandler(box, { answer: ({ id }) => (id === "dead" ? 500 : 200) });
    const [other, dropped] = [event("other", { type: "org.other" }), event("dropped", { type: "com.example.noise" })];
    await client.publish("not JSON", "", other, dropped, event("e1"), event("e1"), event("dead"), event("dead"));
    await startWorker(box, nats.source(), {
      subscriptions: [{ type: "com.example" }],
      filters: { drop: [{ type: "com.example.noise" }] },
      sink: handler.sink({ retry: { max_attempts: 1 } }),
    });
    await client.allAcked();
    assert.deepEqual(handler.ids, ["e1", "dead", "dead"], "a dead letter that comes again is revived");
    assert.match((await queue.show(box, 1)).reason, /invalid event at message 1 of stream EVENTS/);
    await queue.reaches(box, "failed", 3);
  });

  scenario("after a kill and a restart on the same queue, it goes on with its messages, and takes no more", async (box) => {
    const { nats, client, handler, letGo } = await begin(box);
    const start = () => startWorker(box, nats.source({ ack_wait: "1h" }), { sink: handler.sink() });
    const first = await start();
    await client.publish(...series(2));
    await until(async () => (await queue.sql(box, NOTES)) === "1");
    await first.kill();
    await start();
    await handler.received(2);
    assert.equal((await client.consumer()).num_ack_pending, 1);
    letGo();
    assert.equal((await client.allAcked()).delivered.consumer_seq, 2);
    assert.deepEqual(handler.ids, ["e1", "e1", "e2"]);
  });

  scenario("a redelivery of what it was killed with, before it could note it, is not run as well", async (box) => {
    const { nats, client, handler, letGo } = await begin(box);
    const start = () => startWorker(box, nats.source({ ack_wait: "1s" }), { sink: handler.sink() });
    const first = await start();
    await client.publish(event("e1"));
    await handler.received(1);
    await first.kill();
    await queue.sql(box, "DELETE FROM state WHERE owner = 'source'");
    await start();
    await until(async () => (await client.consumer()).delivered.consumer_seq > 1);
    await progressAcks(client, 1);
    letGo();
    await client.allAcked();
    assert.deepEqual(handler.ids, ["e1", "e1"], "the run that was cut short, and one more");
  });

  scenario("a clean stop hands events back at once, and the next start does not run them too", async (box) => {
    const { nats, client, handler, letGo } = await begin(box);
    letGo();
    const away = await startHandler(box);
    await away.down();
    const source = nats.source({ ack_wait: "1h", max_in_flight: 5 });
    const scoring = { dedup: { key: ["id"], window: "1h" } };
    const first = await startWorker(box, source, { scoring, sink: away.sink() });
    await client.publish(...series(3));
    await queue.reaches(box, "ready", 3);
    assert.equal(await first.stop(), 0);
    assert.deepEqual(await queue.list(box), []);

    // They are new to it again: neither redeliveries nor duplicates.
    await startWorker(box, source, { scoring, sink: handler.sink() });
    await client.allAcked();
    assert.deepEqual(handler.ids.sort(), ["e1", "e2", "e3"]);
  });

  scenario("a stop keeps a replayed dead letter, which the stream no longer has", async (box) => {
    const { nats, client, handler, letGo } = await begin(box);
    const start = (sink) => startWorker(box, nats.source({ ack_wait: "1h" }), { sink });
    const first = await start(handler.sink({ retry: { max_attempts: 1 } }));
    await client.publish(event("e1"));
    await until(async () => (await queue.sql(box, NOTES)) === "1");
    letGo(500);
    await client.allAcked();
    assert.equal(await first.stop(), 0);
    await kiteCommand(box, ["queue", "replay"]);
    await handler.down();
    assert.equal(await (await start(handler.sink())).stop(), 0);
    assert.deepEqual(await queue.column(box, "status"), { e1: "ready" });
  });

  scenario("a stop keeps a skill loop that has begun, and the next start finishes and acknowledges it", async (box) => {
    const { nats, client } = await begin(box);
    installAgents(box, { work: inTurn(HANG, "echo done") });
    const sink = { type: "skill_loop", config: writeWorkflow(box, TWO_SKILLS) };
    const start = () => startWorker(box, nats.source({ ack_wait: "1h" }), { sink });
    const first = await start();
    await client.publish(event("e1"));
    await hanging(box);
    assert.equal(await first.stop(), 0);
    await start();
    assert.equal((await client.allAcked()).delivered.consumer_seq, 1);
    assert.deepEqual(namesCalled(box), ["plan", "work", "work"]);
  });

  scenario("an event that is settled while NATS is down is acknowledged afterwards", async (box) => {
    const { nats, client, handler, letGo } = await begin(box);
    const kite = await startWorker(box, nats.source({ ack_wait: "1h" }), { sink: handler.sink() });
    await client.publish(event("e1"));
    await handler.received(1);
    await nats.program.stop("SIGINT");
    await kite.logged(/cannot connect/);
    letGo();
    await queue.reaches(box, "delivered", 1);
    const later = await (await nats.up()).client();
    await later.publish(event("e2"));
    await later.allAcked();
    assert.deepEqual(handler.ids, ["e1", "e2"]);
  });

  scenario("a busy worker notices a silent server, and at a stop then keeps its events", async (box) => {
    const { nats, client } = await begin(box);
    const away = await startHandler(box);
    await away.down();
    const kite = await startWorker(box, nats.source({ ack_wait: "1s" }), { sink: away.sink() });
    await client.publish(event("e1"));
    await queue.reaches(box, "ready", 1);
    nats.program.child.kill("SIGSTOP");
    await kite.logged(/did not answer/);
    assert.equal(await kite.stop(), 0);
    assert.deepEqual(await queue.column(box, "status"), { e1: "ready" });
  });

  scenario("an old message's number acknowledges nothing in a stream that was made anew", async (box) => {
    const { nats, client, handler, letGo } = await begin(box);
    await startWorker(box, nats.source({ max_in_flight: 2 }), { sink: handler.sink({ concurrency: 2 }) });
    await client.publish(event("old"));
    await handler.received(1);
    handler.answer = hang;
    await client.streams.delete(STREAM);
    await client.createStream();
    await client.publish(event("new"));
    await handler.received(2);
    letGo();
    await queue.reaches(box, "delivered", 1);
    assert.equal((await client.consumer()).num_ack_pending, 1);
  });

  scenario("it waits for a missing stream, and takes only its subject", async (box) => {
    const nats = await startNats(box);
    const kite = spawnWorker(box, nats.source({ subject: "events.mine.*" }));
    await kite.logged(/stream not found/);
    const client = await nats.client();
    await client.createStream();
    await client.publish(event("theirs"));
    await client.connection.jetstream().publish("events.mine.1", JSON.stringify(event("mine")));
    await queue.reaches(box, "delivered", 1);
    await client.allAcked();
    assert.deepEqual(idsOf(box.lines("handled.jsonl")), ["mine"]);
  });

  for (const [config, message] of [
    [{ ack_policy: "all" }, /does not have explicit acks/],
    [{ deliver_subject: "pushed" }, /is not a pull consumer/],
    [{ headers_only: true }, /delivers only headers/],
    [{ max_deliver: 3 }, /has a max_deliver/],
    [{ filter_subject: "events.other" }, /exists for events.other, not for events.all/],
  ]) {
    scenario(`a consumer that exists with ${JSON.stringify(config)} is not used`, async (box) => {
      const { nats, client } = await begin(box);
      await client.consumers.add(STREAM, { durable_name: CONSUMER, ack_policy: "explicit", ...config });
      const kite = spawnWorker(box, nats.source({ subject: "events.all" }));
      await kite.logged(message);
      assert.equal(await kite.stop(), 0);
      assert.doesNotMatch(kite.stderr, /subscribed/);
    });
  }
});
