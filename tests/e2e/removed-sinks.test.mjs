import assert from "node:assert/strict";
import { socketSink } from "./support/consumer.mjs";
import { event, series } from "./support/events.mjs";
import { kiteCommand, runQueued, startKite } from "./support/kite.mjs";
import { mcpSink } from "./support/mcp.mjs";
import { idsIn, startReceiver, startServer } from "./support/mcp-events.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { reload } from "./support/reload.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { until } from "./support/until.mjs";

// A commit turns 1,000 into dead letters.
const BACKLOG = 3500;
const KEPT = { name: "kept", type: "file", path: "kept" };
const AFTER = { sinks: [KEPT] };
const BURIED = /no longer in the manifest/;

const absent = (name, options) => socketSink({ name, path: `${name}.sock`, ...options });
const totals = (lines) => lines.map((line) => line.match(/sink (\w+) is no longer in the manifest: (\d+) events/).slice(1).join(" "));

async function startWithBacklog(box, sinks = [absent("gone")], count = BACKLOG) {
  const relay = await startRelay(box);
  const kite = await startKite(box, relay, { sinks: [KEPT, ...sinks] });
  relay.publish(...series(count));
  await until(async () => (await queue.stats(box)).sinks.some(({ delivered }) => delivered === count));
  await relay.allAcked();
  return { relay, kite };
}

async function assertAllDead(box, count = BACKLOG) {
  await queue.reaches(box, "failed", count);
  assert.equal((await queue.stats(box)).statuses.ready, 0);
  for (const seq of [1, count]) {
    const { kept, gone } = await queue.statusBySink(box, seq);
    assert.deepEqual([kept, gone], ["delivered", "failed"]);
    assert.match((await queue.show(box, seq)).deliveries.find(({ sink }) => sink === "gone").reason, BURIED);
  }
  const check = await kiteCommand(box, ["queue", "check"]);
  assert.equal(check.status, 0, check.stdout);
}

topic("the backlog of a removed sink", () => {
  for (const count of [2000, BACKLOG]) {
    scenario(`a reload makes dead letters of all ${count}, and logs the total once for each sink`, async (box) => {
      const { kite } = await startWithBacklog(box, [absent("gone"), absent("gated", { approve: {} })], count);
      assert.ok(await reload(box, kite, AFTER));
      await assertAllDead(box, count);
      assert.equal(await kite.stop(), 0);
      assert.deepEqual(totals(await kite.logged(BURIED)), [`gated ${count}`, `gone ${count}`]);
      assert.equal(await queue.sql(box, "SELECT count(*) FROM lines"), "0");
    });
  }

  scenario("so does a start after a kill", async (box) => {
    const { relay, kite } = await startWithBacklog(box);
    await kite.stop("SIGKILL");
    const second = await startKite(box, relay, AFTER);
    await assertAllDead(box);
    assert.deepEqual(totals(await second.logged(BURIED)), [`gone ${BACKLOG}`]);
  });

  scenario("a start goes on where a kill left off", async (box) => {
    const { relay, kite } = await startWithBacklog(box);
    await kite.stop("SIGKILL");
    // No test can time a kill between two commits. This is the queue after the first, which forgets the sink.
    await queue.sql(box, "DELETE FROM sinks WHERE name = 'gone'");
    const second = await startKite(box, relay, AFTER);
    await assertAllDead(box);
    assert.deepEqual(totals(await second.logged(BURIED)), [`gone ${BACKLOG}`]);
  });

  scenario("a kill as the reload ends loses nothing", async (box) => {
    const { relay, kite } = await startWithBacklog(box);
    assert.ok(await reload(box, kite, AFTER));
    await kite.stop("SIGKILL");
    await startKite(box, relay, AFTER);
    await assertAllDead(box);
  });

  scenario("a run with --input does not end before all are dead letters", async (box) => {
    const { kite } = await startWithBacklog(box, undefined, 10_000);
    await kite.stop();
    const run = await runQueued(box, AFTER, []);
    assert.equal((await queue.stats(box)).statuses.ready, 0);
    assert.deepEqual(totals(await run.logged(BURIED)), ["gone 10000"]);
  });
});

topic("the records of a removed mcp_server sink", () => {
  const keys = async (box) => (await queue.sql(box, "SELECT CAST(key AS TEXT) FROM state WHERE owner = 'record'")).split("\n");
  const secrets = (box) => queue.sql(box, "SELECT count(*) FROM state WHERE CAST(value AS TEXT) LIKE '%whsec_%'");

  async function startSubscribed(box) {
    const receiver = await startReceiver(box);
    const server = await startServer(box, "HTTP", { env: receiver.env, sink: { ...receiver.sink, name: "m" } });
    await server.peer.call("events/subscribe", receiver.params());
    assert.equal(await secrets(box), "1");
    return { receiver, server };
  }

  scenario("they are deleted at a start, and those of a sink with a longer name stay", async (box) => {
    const { receiver, server } = await startSubscribed(box);
    const longer = mcpSink({ name: "m2", listen: "127.0.0.1:0" });
    assert.ok(await reload(box, server.kite, { sinks: [server.manifest.sink, longer] }));
    await server.publish(event("a"));
    await receiver.got(1);
    await until(async () => (await keys(box)).some((key) => key.startsWith('sink/"m2"/')));
    await server.kite.stop();

    await startKite(box, server.relay, { sinks: [longer] });
    await until(async () => (await secrets(box)) === "0");
    assert.deepEqual([...new Set((await keys(box)).map((key) => key.split("/")[1]))], ['"m2"']);
  });

  scenario("they are deleted at a reload, and do not come back with the sink", async (box) => {
    const { receiver, server } = await startSubscribed(box);
    assert.ok(await reload(box, server.kite, AFTER));
    await until(async () => (await secrets(box)) === "0");

    assert.ok(await reload(box, server.kite, { sink: { ...server.manifest.sink, listen: server.listen } }));
    await server.peer.call("events/subscribe", receiver.params({ path: "/new" }));
    for (const count of [1, 2]) {
      await server.publish(event(`e${count}`));
      await receiver.got(count, undefined, "/new");
    }
    assert.deepEqual(idsIn(receiver.posts(undefined, "/hook").map(({ json }) => json)), []);
    assert.equal(await secrets(box), "1");
  });
});
