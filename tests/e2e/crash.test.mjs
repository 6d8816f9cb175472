import assert from "node:assert/strict";
import { randomInt } from "node:crypto";
import { event, idsOf, series, withoutRepeats } from "./support/events.mjs";
import { startHandler } from "./support/handler.mjs";
import { spawnKite, startKite } from "./support/kite.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { seededRandom } from "./support/seeded.mjs";
import { until } from "./support/until.mjs";

const KILLS = 50;
const EVENTS_PER_KILL = 200;
// With dedup on, a crash must not make an event a duplicate of itself.
const DEDUP = { scoring: { dedup: { window: "1h", key: ["id"] } } };

topic("SIGKILL", () => {
  scenario("50 kills at random moments during 10,000 events lose nothing", async (box, t) => {
    const seed = process.env.KITE_TEST_SEED ?? randomInt(1e9);
    t.diagnostic(`KITE_TEST_SEED=${seed} repeats these choices`);
    const below = seededRandom(seed);
    const [relay, handler] = [await startRelay(box), await startHandler(box)];
    const manifest = { sink: handler.sink(), ...DEDUP };
    const events = series(KILLS * EVENTS_PER_KILL, (n) => ({ data: { n } }));

    for (let round = 0; round < KILLS; round++) {
      const unpublished = events.slice(round * EVENTS_PER_KILL, (round + 1) * EVENTS_PER_KILL);
      const [sockets, acked, requests] = [relay.sockets.length, relay.acked, handler.requests.length];
      const count = 1 + below(EVENTS_PER_KILL);
      const kite = spawnKite(box, relay, manifest);
      const moments = [
        () => unpublished.length < EVENTS_PER_KILL - count / 2,
        () => relay.sockets.length > sockets,
        () => relay.acked >= acked + count,
        () => handler.requests.length >= requests + count,
      ];
      const isTime = moments[below(moments.length)];
      // Events trickle in, so that a kill can find intake, pipeline and delivery all at work.
      await until(() => {
        relay.publish(...unpublished.splice(0, 25));
        return isTime() || kite.status !== undefined;
      });
      await kite.kill();
      assert.equal(kite.status, "SIGKILL", "the queue opened, and kite ran until it was killed");
      relay.publish(...unpublished);
    }

    const kite = await startKite(box, relay, manifest);
    await relay.allAcked();
    await until(() => handler.requests.at(-1)?.id === events.at(-1).id, { deadlineMs: 200_000 });
    await queue.reaches(box, "delivered", events.length);
    assert.deepEqual(withoutRepeats(handler.ids), idsOf(events));
    assert.ok(handler.requests.every(({ id, body }) => String(body) === `{"n":${id.slice(1)}}`));
    assert.equal(await kite.stop(), 0);
    assert.equal(await queue.sql(box, "PRAGMA integrity_check"), "ok");
  });

  scenario("only the command that was under way is repeated", async (box) => {
    const relay = await startRelay(box);
    const gate = box.gate();
    const sink = { type: "exec", command: `echo $KITE_EVENT_ID >> runs; [ $KITE_EVENT_ID != e20 ] || ${gate.wait}` };
    const first = await startKite(box, relay, { sink });
    const ids = idsOf(series(30));
    relay.publish(...series(30));
    await until(() => box.lines("runs").includes("e20"));
    await first.kill();
    gate.open();

    await startKite(box, relay, { sink });
    await queue.reaches(box, "delivered", 30);
    assert.deepEqual(box.lines("runs"), [...ids.slice(0, 20), ...ids.slice(19)]);
  });

  scenario("an event caught in its hook is enriched again, and is no duplicate of itself", async (box) => {
    const relay = await startRelay(box);
    const gate = box.gate();
    const manifest = { enrichment: [{ match: {}, run: `touch begun; ${gate.wait}; echo '{"done": true}'` }], ...DEDUP };
    const first = await startKite(box, relay, manifest);
    relay.publish(event("a"));
    await until(() => box.exists("begun"));
    await first.kill();
    gate.open();

    await startKite(box, relay, manifest);
    await queue.reaches(box, "delivered", 1);
    assert.deepEqual((await queue.show(box, "a")).enrichment, { done: true });
  });
});
