// These wait on kite's fixed deadlines, so they share a file and do their waiting together.
import assert from "node:assert/strict";
import { socketSink } from "./support/consumer.mjs";
import { event, idsOf, series } from "./support/events.mjs";
import { countsOf, runInput, spawnKite, startKite } from "./support/kite.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { until } from "./support/until.mjs";

const isReady = async (box) => (await queue.stats(box)).running.ready;

topic("outages", () => {
  scenario("--input gives up on a sink that stays unavailable", async (box) => {
    const run = await runInput(box, { sink: socketSink() }, series(2), { deadlineMs: 60_000 });
    assert.equal(run.status, 1);
    assert.deepEqual(countsOf(run), { received: 2, waiting: 2 });
  });

  scenario("a relay that keeps TCP open and goes silent is left, and kite catches up", async (box) => {
    const relay = await startRelay(box);
    const kite = await startKite(box, relay, { sources: relay.sources({ ping_interval: "500ms" }) });
    const stream = relay.latest.request.socket;
    stream.pause();
    stream.cork();
    relay.publish(event("missed"));
    assert.deepEqual(idsOf(await kite.printed(1)), ["missed"]);
    assert.ok(relay.connections.length > 1);
  });

  scenario("a quiet relay that answers pings is kept", async (box) => {
    const relay = await startRelay(box);
    await startKite(box, relay, { sources: relay.sources({ ping_interval: "1s" }) });
    let pings = 0;
    relay.latest.socket.on("ping", () => pings++);
    await until(() => pings >= 4);
    assert.equal(relay.connections.length, 1);
  });

  for (const [hook, request] of [
    ["onUpgrade", "upgrade"],
    ["onConnection", "connect message"],
  ]) {
    scenario(`a relay that never answers the ${request} is left, and kite catches up`, async (box) => {
      const relay = await startRelay(box);
      const answer = relay[hook];
      relay[hook] = () => (relay[hook] = answer);
      relay.publish(event("missed"));
      const kite = spawnKite(box, relay);
      await kite.logged(/started/);
      assert.equal(await isReady(box), false);
      assert.deepEqual(idsOf(await kite.printed(1)), ["missed"]);
      assert.equal(relay.sockets.length, 2);
    });
  }

  scenario("a relay that accepts and closes at once meets growing delays", async (box) => {
    const relay = await startRelay(box);
    const times = [];
    relay.onConnection = (connection) => {
      times.push(performance.now());
      relay.serve(connection);
      // Even a completed handshake must not reset the delay.
      if (times.length <= 4) connection.socket.once("message", () => connection.socket.close());
    };
    const kite = spawnKite(box, relay);
    await kite.logged(/reconnecting/, 4);
    assert.equal(await isReady(box), false);
    relay.publish(event("at-last"));
    assert.deepEqual(idsOf(await kite.printed(1)), ["at-last"]);

    // The delays are 1, 2, 4 and 8 s, and jitter may halve them. A slow machine only makes them longer.
    const gaps = times.slice(1).map((time, index) => time - times[index]);
    assert.ok(
      gaps.every((gap, index) => gap > 450 * 2 ** index),
      `gaps in ms: ${gaps}`,
    );
  });

  scenario("a relay that is down at the start is waited for, and kite is ready only then", async (box) => {
    const relay = await startRelay(box);
    await relay.down();
    const kite = spawnKite(box, relay);
    await kite.logged(/reconnecting/, 3);
    assert.equal(await isReady(box), false);
    assert.doesNotMatch(kite.stderr, /\bsubscribed/);

    await relay.up();
    relay.publish(event("a"));
    assert.deepEqual(idsOf(await kite.printed(1)), ["a"]);
    assert.equal(await isReady(box), true);
  });
});
