import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { connectConsumer, socketSink } from "./support/consumer.mjs";
import { event, idsOf, series } from "./support/events.mjs";
import { startHandler } from "./support/handler.mjs";
import { runQueued, startKite } from "./support/kite.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { until } from "./support/until.mjs";

const DROP_NOISE = { drop: [{ type: "*.noise" }] };
const noise = (id) => event(id, { type: "com.example.noise" });
const rejectDead = ({ id }) => (id.startsWith("dead") ? 413 : 200);
const storedIds = async (box) => idsOf(await queue.list(box)).reverse();

/** Waits until an event is removed, while filtered ones keep arriving, as limits may apply only on an insert. */
function removal(box, relay, id) {
  let ticks = 0;
  return until(
    async () => {
      relay.publish(noise(`${id}-tick-${ticks++}`));
      return !(id in (await queue.column(box, "status")));
    },
    { what: `the removal of ${id}` },
  );
}

topic("retention and max_size", () => {
  scenario("retention removes what is settled, and spares dead letters and waiting events", async (box) => {
    const relay = await startRelay(box);
    const handler = await startHandler(box, {
      answer: (request) => (request.id === "waiting" ? 503 : rejectDead(request)),
    });
    await startKite(box, relay, { sink: handler.sink(), filters: DROP_NOISE, queue: { retention: "1s" } });
    relay.publish(event("delivered"), event("dead"), event("waiting"), noise("filtered"));
    await relay.allAcked();
    await removal(box, relay, "delivered");
    await removal(box, relay, "filtered");
    const { dead, waiting } = await queue.column(box, "status");
    assert.deepEqual([dead, waiting], ["failed", "ready"]);
  });

  scenario("dead_letter_retention removes dead letters, with a warning", async (box) => {
    const [relay, handler] = [await startRelay(box), await startHandler(box, { answer: rejectDead })];
    const kite = await startKite(box, relay, {
      sink: handler.sink(),
      filters: DROP_NOISE,
      queue: { dead_letter_retention: "1s" },
    });
    relay.publish(event("delivered"), event("dead"));
    await relay.allAcked();
    await removal(box, relay, "dead");
    await kite.logged(/WARN.*remov/);
    assert.equal((await queue.show(box, "delivered")).status, "delivered");
  });

  scenario(
    "max_size removes the oldest settled events, and dead letters only when nothing else is left",
    async (box) => {
      const [relay, handler] = [await startRelay(box), await startHandler(box, { answer: rejectDead })];
      const kite = await startKite(box, relay, { sink: handler.sink(), queue: { max_size: "3" } });
      const settle = async (...ids) => {
        for (const id of ids) {
          relay.publish(event(id));
          await until(async () => /delivered|failed/.test((await queue.column(box, "status"))[id]));
        }
        await until(async () => (await queue.stats(box)).total <= 3);
        return storedIds(box);
      };
      assert.deepEqual(await settle("dead1", "a", "b", "c", "d"), ["dead1", "c", "d"]);
      assert.doesNotMatch(kite.stderr, /WARN.*remov/);
      assert.deepEqual(await settle("dead2", "dead3", "dead4"), ["dead2", "dead3", "dead4"]);
      await kite.logged(/WARN.*remov/);
    },
  );

  scenario("a queue full of waiting events pauses intake, names the sink, and resumes by itself", async (box) => {
    const relay = await startRelay(box);
    const kite = await startKite(box, relay, { sink: socketSink(), queue: { max_size: 10 } });
    const events = series(100);
    relay.publish(...events);
    await kite.logged(/intake paused.*default/);
    const { total, running } = await queue.stats(box);
    assert.equal(total, 10);
    assert.match(running.intake_paused, /default/);
    assert.ok(relay.acked <= 10, `${relay.acked} acknowledged`);

    const consumer = await connectConsumer(box);
    assert.deepEqual(idsOf(await consumer.received(100)), idsOf(events));
    await relay.allAcked();
    await kite.logged(/intake resumed/);
  });

  scenario("a link that kite has paused is not taken for dead", async (box) => {
    const [relay, handler] = [await startRelay(box), await startHandler(box, { answer: () => 503 })];
    const sources = relay.sources({ ping_interval: "500ms" });
    const kite = await startKite(box, relay, { sources, sink: handler.sink(), queue: { max_size: 5 } });
    relay.publish(...series(20));
    await kite.logged(/intake paused/);
    // The sink's growing probes are the clock: four of them outlast a ping and its deadline.
    await handler.received(4);
    handler.answer = () => 200;
    await relay.allAcked();
    assert.equal(relay.connections.length, 1);
  });

  scenario("the space of removed events is used again", async (box) => {
    const manifest = { sink: { type: "stdout" }, queue: { max_size: 20 } };
    const EVENT_BYTES = 40_000;
    await runQueued(
      box,
      manifest,
      series(300, () => ({ data_base64: randomBytes(EVENT_BYTES).toString("base64") })),
    );
    const { total, bytes } = await queue.stats(box);
    assert.equal(total, 20);
    assert.ok(bytes < 100 * EVENT_BYTES, `${bytes} bytes on disk`);
  });

  scenario("events that max_size has removed are still known when a lost link brings them again", async (box) => {
    const relay = await startRelay(box);
    const kite = await startKite(box, relay, { sink: socketSink(), queue: { max_size: 100 } });
    const events = series(1500);
    relay.publish(...events);
    await kite.logged(/intake paused/);
    relay.hangUp();
    const consumer = await connectConsumer(box);
    await relay.allAcked();
    relay.publish(event("last"));
    await until(() => consumer.lines.at(-1)?.includes('"last"'));
    assert.deepEqual(idsOf(consumer.lines), [...idsOf(events), "last"]);
  });
});
