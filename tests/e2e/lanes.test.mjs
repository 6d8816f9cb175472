import assert from "node:assert/strict";
import { event, idsOf, series } from "./support/events.mjs";
import { hang, inTurn, startHandler } from "./support/handler.mjs";
import { countsOf, runQueued, startKite } from "./support/kite.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { until } from "./support/until.mjs";

const quickRetry = (attempts) => ({ retry: { max_attempts: attempts, initial_interval: "10ms", multiplier: 1 } });
const gapsOf = (requests) => requests.slice(1).map(({ time }, index) => time - requests[index].time);

topic("order, retry and dead letters", () => {
  for (const [outcome, failures] of [
    ["a failed first attempt", 1],
    ["a dead letter", 3],
  ]) {
    scenario(`100 events stay in order behind a slow hook and ${outcome}`, async (box) => {
      const relay = await startRelay(box);
      const handler = await startHandler(box, { answer: inTurn(...Array(failures).fill(500)) });
      const gate = box.gate();
      const enrichment = [{ match: {}, run: `if grep -q '"e1"'; then ${gate.wait}; else echo >> overtook; fi` }];
      await startKite(box, relay, { sink: handler.sink(quickRetry(3)), enrichment });
      const events = series(100);
      relay.publish(...events);
      await until(() => box.lines("overtook").length >= 3);
      gate.open();

      await until(() => handler.accepted.includes("e100"));
      assert.deepEqual(handler.ids, [...Array(Math.min(failures + 1, 3)).fill("e1"), ...idsOf(events.slice(1))]);
      assert.equal((await queue.show(box, "e1")).status, failures === 3 ? "failed" : "delivered");
    });
  }

  for (const status of [400, 404, 500]) {
    scenario(`HTTP ${status} is retried, then becomes a dead letter with its story`, async (box) => {
      const handler = await startHandler(box, { answer: ({ id }) => (id === "e1" ? status : 204) });
      const run = await runQueued(box, { sink: handler.sink(quickRetry(3)) }, series(2));
      assert.equal(run.status, 1);
      assert.deepEqual(countsOf(run), { received: 2, delivered: 1, failed: 1 });
      assert.match(run.stderr, /dead letter/);
      assert.deepEqual(handler.ids, ["e1", "e1", "e1", "e2"]);

      const {
        deliveries: [delivery],
        history,
      } = await queue.show(box, "e1");
      assert.deepEqual([delivery.sink, delivery.status, delivery.attempts], ["default", "failed", 3]);
      assert.match(delivery.reason, new RegExp(status));
      assert.ok(history.filter(({ text }) => text.includes(status)).length >= 3);
    });
  }

  scenario("five attempts are the default, and the waits between them grow", async (box) => {
    const handler = await startHandler(box, { answer: () => 500 });
    await runQueued(box, { sink: handler.sink({ retry: { initial_interval: "40ms", multiplier: 3 } }) }, series(1));
    const gaps = gapsOf(handler.requests);
    assert.equal(handler.requests.length, 5);
    // Jitter may halve a wait. A slow machine only makes it longer.
    assert.ok(
      gaps.every((gap, index) => gap > 18 * 3 ** index),
      `gaps in ms: ${gaps}`,
    );
  });

  scenario("max_interval caps the wait", async (box) => {
    const handler = await startHandler(box, { answer: inTurn(500, 500, 500, 500) });
    const retry = { initial_interval: "10ms", multiplier: 100, max_interval: "20ms" };
    assert.equal((await runQueued(box, { sink: handler.sink({ retry }) }, series(1))).status, 0);
    assert.equal(handler.requests.length, 5);
  });

  scenario("HTTP 413 is a dead letter at once", async (box) => {
    const handler = await startHandler(box, { answer: inTurn(413) });
    await runQueued(box, { sink: handler.sink(quickRetry(3)) }, series(2));
    assert.deepEqual(handler.ids, ["e1", "e2"]);
    assert.deepEqual(await queue.column(box, "status"), { e1: "failed", e2: "delivered" });
  });

  scenario("a time-out uses up an attempt", async (box) => {
    const handler = await startHandler(box, { answer: hang });
    await runQueued(box, { sink: handler.sink({ timeout: "300ms", ...quickRetry(2) }) }, series(1));
    const [delivery] = (await queue.show(box, "e1")).deliveries;
    assert.deepEqual([delivery.status, delivery.attempts], ["failed", 2]);
    assert.match(delivery.reason, /time/i);
  });

  for (const status of [429, 502, 503, 504]) {
    scenario(`HTTP ${status} uses up no attempt`, async (box) => {
      const handler = await startHandler(box, { answer: inTurn(status, status) });
      const run = await runQueued(box, { sink: handler.sink(quickRetry(1)) }, series(2));
      assert.equal(run.status, 0);
      assert.match(run.stderr, /unavailable/);
      assert.deepEqual(handler.ids, ["e1", "e1", "e1", "e2"]);
    });
  }

  scenario("Retry-After is honoured", async (box) => {
    const handler = await startHandler(box, { answer: inTurn({ status: 429, headers: { "retry-after": "2" } }) });
    await runQueued(box, { sink: handler.sink() }, series(1));
    assert.ok(gapsOf(handler.requests)[0] > 1900, `gaps in ms: ${gapsOf(handler.requests)}`);
  });

  scenario("events wait in order for a handler that is down, and stats show why", async (box) => {
    const [relay, handler] = [await startRelay(box), await startHandler(box)];
    await handler.down();
    const kite = await startKite(box, relay, { sink: handler.sink(quickRetry(1)) });
    const events = series(20);
    relay.publish(...events);
    await kite.logged(/unavailable/);
    await queue.reaches(box, "ready", 20);
    const [lane] = (await queue.stats(box)).running.sinks;
    assert.match(lane.state, /unavailable/);
    assert.match(lane.last_error, /connect/i);

    await handler.up();
    await queue.reaches(box, "delivered", 20);
    assert.deepEqual(handler.ids, idsOf(events));
  });

  for (const concurrency of [1, 4]) {
    scenario(`concurrency ${concurrency} has just that many attempts under way`, async (box) => {
      let release;
      const released = new Promise((resolve) => (release = resolve));
      const [relay, handler] = [await startRelay(box), await startHandler(box, { answer: () => released })];
      await startKite(box, relay, { sink: handler.sink({ concurrency }) });
      const events = series(12);
      relay.publish(...events);
      await handler.received(concurrency);
      await queue.reaches(box, "ready", 12);
      assert.deepEqual(handler.ids.sort(), idsOf(events.slice(0, concurrency)));

      release(200);
      await queue.reaches(box, "delivered", 12);
      assert.deepEqual(handler.ids.sort(), idsOf(events).sort());
    });
  }

  scenario("used attempts are remembered across a restart", async (box) => {
    const [relay, handler] = [await startRelay(box), await startHandler(box, { answer: () => 500 })];
    const first = await startKite(box, relay, {
      sink: handler.sink({ retry: { max_attempts: 3, initial_interval: "2s" } }),
    });
    relay.publish(event("a"));
    await handler.received(1);
    await until(async () => (await queue.show(box, "a")).deliveries[0].attempts >= 1);
    await first.stop();
    await startKite(box, relay, { sink: handler.sink(quickRetry(3)) });
    await queue.reaches(box, "failed", 1);
    assert.equal(handler.requests.length, 3);
  });
});
