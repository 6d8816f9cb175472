import assert from "node:assert/strict";
import { event, idsOf, textOf } from "./support/events.mjs";
import { inTurn, startHandler } from "./support/handler.mjs";
import { startKite, survivors } from "./support/kite.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";

topic("events that come again", () => {
  scenario("the same event before and after a restart is delivered once", async (box) => {
    const relay = await startRelay(box);
    const first = await startKite(box, relay);
    relay.publish(event("same"));
    await first.printed(1);
    await first.stop();

    const second = await startKite(box, relay);
    relay.publish(event("same"), event("next"));
    await relay.allAcked();
    assert.deepEqual(idsOf(await second.printed(1)), ["next"]);
    const { total, running } = await queue.stats(box);
    assert.deepEqual([total, running.counters.redelivered], [2, 1]);
  });

  scenario("the same id from another source is another event", async (box) => {
    const relay = await startRelay(box);
    const kite = await startKite(box, relay);
    const events = [event("1", { source: "urn:a" }), event("1", { source: "urn:b" })];
    relay.publish(...events);
    assert.deepEqual(await kite.printed(2), events.map(textOf));
  });

  scenario("source and id are not run together", async (box) => {
    const events = [event("bc", { source: "urn:a" }), event("c", { source: "urn:ab" })];
    assert.deepEqual(await survivors(box, {}, events), ["bc", "c"]);
  });

  scenario("a dead letter that is sent again is revived, past dedup", async (box) => {
    const relay = await startRelay(box);
    const handler = await startHandler(box, { answer: inTurn(413) });
    await startKite(box, relay, { sink: handler.sink(), scoring: { dedup: { window: "1h", key: ["type"] } } });
    relay.publish(event("a"));
    await queue.reaches(box, "failed", 1);
    relay.publish(event("a"));
    await queue.reaches(box, "delivered", 1);
    assert.deepEqual(handler.ids, ["a", "a"]);
    assert.equal((await queue.stats(box)).statuses.failed, 0);
  });
});
