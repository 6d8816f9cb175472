import assert from "node:assert/strict";
import { event, idsOf, padding, series, withoutRepeats } from "./support/events.mjs";
import { startHandler } from "./support/handler.mjs";
import { kiteCommand, startKite } from "./support/kite.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { SINK_ADAPTERS } from "./support/sink-adapters.mjs";
import { until } from "./support/until.mjs";

const GRACE_PERIOD_MS = 10_000;

const numbered = (count) => series(count, (n) => ({ data: { n } }));
const arrived = (adapter) => idsOf(adapter.received());

/** A relay, an adapter and a running kite. With a single attempt, any that is used up in error is a dead letter. */
async function begin(box, makeAdapter) {
  const [relay, adapter] = [await startRelay(box), await makeAdapter(box)];
  async function start() {
    const kite = await startKite(
      box,
      relay,
      { ...adapter.manifest, sink: { ...adapter.sink, retry: { max_attempts: 1 } } },
      adapter.options,
    );
    await adapter.attach?.(kite);
    return kite;
  }
  async function delivered(events) {
    await until(() => arrived(adapter).includes(events.at(-1).id));
    await queue.reaches(box, "delivered", events.length);
  }
  /** Delivers the first three events, and has the rest stored during an outage. */
  async function breakDown(events) {
    relay.publish(...events.slice(0, 3));
    await delivered(events.slice(0, 3));
    await adapter.down();
    relay.publish(...events.slice(3));
    await relay.allAcked();
    if (!adapter.hidesOutage) await until(async () => (await queue.stats(box)).sinks[0].unavailable);
    if (adapter.keepsBacklog) await queue.reaches(box, "delivered", events.length);
    else assert.equal((await queue.stats(box)).statuses.ready, events.length - 3);
    assert.deepEqual(arrived(adapter), idsOf(events.slice(0, 3)));
  }
  return { relay, adapter, start, delivered, breakDown, kite: await start() };
}

topic("every sink", () => {
  scenario("each type in the reference has an adapter", async (box) => {
    const { stdout } = await kiteCommand(box, ["reference"]);
    const listed = [...stdout.matchAll(/^#+ Sink `(\w+)`/gm)].map(([, type]) => type);
    const adapted = [];
    for (const makeAdapter of Object.values(SINK_ADAPTERS)) adapted.push((await makeAdapter(box)).sink.type);
    assert.deepEqual(withoutRepeats(adapted).sort(), listed.sort());
  });

  for (const [name, makeAdapter] of Object.entries(SINK_ADAPTERS)) {
    scenario(`${name}: events arrive once, and in order`, async (box) => {
      const { relay, adapter, delivered } = await begin(box, makeAdapter);
      const events = numbered(70);
      relay.publish(...events);
      await delivered(events);
      assert.deepEqual(arrived(adapter), idsOf(events));
    });

    scenario(`${name}: an outage uses no attempt, and afterwards all arrive in order`, async (box) => {
      const { adapter, delivered, breakDown } = await begin(box, makeAdapter);
      const events = numbered(12);
      await breakDown(events);
      await adapter.up();
      await delivered(events);
      assert.deepEqual(arrived(adapter), idsOf(events));
      assert.equal((await queue.stats(box)).sinks[0].unavailable, null);
    });

    scenario(`${name}: after a kill the backlog arrives, and nothing is repeated`, async (box) => {
      const { adapter, kite, start, delivered, breakDown } = await begin(box, makeAdapter);
      const events = numbered(12);
      await breakDown(events);
      await kite.kill();
      await adapter.up();
      await start();
      await delivered(events);
      assert.deepEqual(arrived(adapter), idsOf(events));
    });

    scenario(`${name}: a kill in mid-flow loses nothing, and what was recorded is not repeated`, async (box) => {
      const { relay, adapter, kite, start, delivered } = await begin(box, makeAdapter);
      const events = numbered(40);
      relay.publish(...events.slice(0, 3));
      await delivered(events.slice(0, 3));
      relay.publish(...events.slice(3));
      await until(() => relay.acked > 3);
      await kite.kill();
      await start();
      await delivered(events);
      assert.deepEqual(withoutRepeats(arrived(adapter)), idsOf(events));
      assert.equal(arrived(adapter).lastIndexOf("e3"), 2);
    });

    scenario(`${name}: a large event arrives between its neighbours`, async (box) => {
      const { relay, adapter, delivered } = await begin(box, makeAdapter);
      const [before, later] = numbered(2);
      const large = event("large", padding(5_000_000));
      relay.publish(before, large, later);
      await delivered([before, large, later]);
      assert.deepEqual(arrived(adapter), ["e1", "large", "e2"]);
      if (!adapter.omitsData) assert.ok(adapter.received()[1].data.padding === large.data.padding, "it is whole");
    });

    scenario(`${name}: a stop during an outage is clean, and the next start delivers the rest`, async (box) => {
      const { adapter, kite, start, delivered, breakDown } = await begin(box, makeAdapter);
      const events = numbered(12);
      await breakDown(events);
      kite.child.kill("SIGTERM");
      assert.equal(await kite.ended({ deadlineMs: GRACE_PERIOD_MS }), 0);
      await adapter.up();
      await start();
      await delivered(events);
      assert.deepEqual(arrived(adapter), idsOf(events));
    });
  }

  scenario("with one of six sinks hung, five get all of 5,000 events, and the sixth catches up", async (box) => {
    const DEADLINE = { deadlineMs: 120_000 };
    let heal;
    const healed = new Promise((resolve) => (heal = resolve));
    const [relay, hung] = [await startRelay(box), await startHandler(box, { answer: () => healed })];
    const others = [];
    for (const name of ["stdout", "file", "socket", "exec", "plugin"]) others.push(await SINK_ADAPTERS[name](box));
    const sinks = others.map(({ sink }) => (sink.type === "exec" ? { ...sink, batch: "50ms" } : sink));
    const kite = await startKite(box, relay, { sinks: [hung.sink({ timeout: "1h" }), ...sinks] }, others[0].options);
    for (const adapter of others) await adapter.attach?.(kite);

    const events = numbered(5000);
    relay.publish(...events);
    await relay.allAcked();
    for (const adapter of others) await until(() => adapter.received().length >= events.length, DEADLINE);
    assert.deepEqual(hung.ids, ["e1"]);

    heal(200);
    await until(() => hung.requests.length >= events.length, DEADLINE);
    await queue.reaches(box, "delivered", events.length);
    assert.deepEqual(hung.ids, idsOf(events));
    for (const adapter of others) assert.deepEqual(arrived(adapter), idsOf(events), adapter.sink.type);
  });
});
