import assert from "node:assert/strict";
import { socketSink } from "./support/consumer.mjs";
import { event, githubEvent, idsOf, series } from "./support/events.mjs";
import { QUEUE, kiteCommand, runInput, runQueued, startKite } from "./support/kite.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { until } from "./support/until.mjs";

const PUSH = githubEvent("push", "push", { ref: "main" });

/** Leaves a queue with a delivered, a filtered, a failed and another delivered event. */
function fill(box) {
  const manifest = {
    sink: { type: "exec", command: '[ "$KITE_EVENT_ID" != refused ] || exit 65' },
    filters: { drop: [{ type: "com.github.ping" }] },
    scoring: { rules: [{ match: { type: "com.github.push" }, importance: "high", reason: "a push" }] },
  };
  return runQueued(box, manifest, [PUSH, githubEvent("ping", "ping"), event("refused"), event("plain")]);
}

topic("kite queue", () => {
  scenario("list gives the newest first, and narrows by each flag", async (box) => {
    await fill(box);
    const listed = async (...flags) => idsOf(await queue.list(box, ...flags));
    assert.deepEqual(await listed(), ["plain", "refused", "ping", "push"]);
    assert.deepEqual(await listed("--status", "delivered"), ["plain", "push"]);
    assert.deepEqual(await listed("--source", "github"), ["ping", "push"]);
    assert.deepEqual(await listed("--importance", "high"), ["push"]);
    assert.deepEqual(await listed("--limit", "1"), ["plain"]);
    assert.deepEqual(await listed("--source", "github", "--status", "failed"), []);
    assert.equal((await listed("--since", "1h")).length, 4);
    await until(async () => (await listed("--since", "1s")).length === 0);
  });

  scenario("list is a table of 50 rows at most", async (box) => {
    await runQueued(box, {}, series(60));
    const { lines } = await kiteCommand(box, ["queue", "list"]);
    assert.deepEqual(lines[0].trim().split(/\s+/), ["SEQ", "STATUS", "IMPORTANCE", "SOURCE", "TYPE", "CREATED"]);
    assert.match(lines[1], /^\s*60\s+delivered\s+normal\s+\S*example\S*\s+com\.example\.ping\s+\S/);
    assert.equal(lines.filter((line) => line.includes("com.example.ping")).length, 50);
  });

  scenario("show finds an event by id or seq, and tells its story", async (box) => {
    await fill(box);
    const shown = await queue.show(box, "push");
    assert.deepEqual(await queue.show(box, shown.seq), shown);
    assert.deepEqual([shown.event, shown.type, shown.importance, shown.reason], [PUSH, PUSH.type, "high", "a push"]);
    assert.deepEqual(
      shown.deliveries.map(({ sink, status }) => [sink, status]),
      [["default", "delivered"]],
    );

    const { stdout } = await kiteCommand(box, ["queue", "show", "refused"]);
    for (const part of [/failed/, /\b65\b/, /com\.example\.ping/]) assert.match(stdout, part);
  });

  scenario("show fails for an event that is not there", async (box) => {
    await fill(box);
    const { status, stderr } = await kiteCommand(box, ["queue", "show", "4040"]);
    assert.equal(status, 1);
    assert.match(stderr, /4040/);
  });

  scenario("stats counts each status, and each sink's", async (box) => {
    await fill(box);
    const {
      total,
      statuses,
      sinks: [sink],
      running,
    } = await queue.stats(box);
    assert.deepEqual(statuses, { pending: 0, enriching: 0, ready: 0, delivered: 2, failed: 1, filtered: 1 });
    assert.deepEqual([total, running], [4, null]);
    assert.deepEqual([sink.name, sink.ready, sink.delivered, sink.failed], ["default", 0, 2, 1]);
    assert.match((await kiteCommand(box, ["queue", "stats"])).stdout, /delivered\W+2/i);
  });

  scenario("stats describes a running kite, and not a killed one", async (box) => {
    const relay = await startRelay(box);
    const kite = await startKite(box, relay, { sink: socketSink() });
    relay.publish(...series(3));
    await queue.reaches(box, "ready", 3);
    const { ready, intake_paused, sources, sinks, counters } = (await queue.stats(box)).running;
    assert.deepEqual(
      [ready, intake_paused, sources[0].ready, sinks[0].name, counters.received],
      [true, null, true, "default", 3],
    );
    await kite.kill();
    assert.equal((await queue.stats(box)).running, null);
  });

  scenario("among several queues, one is chosen with --queue or --manifest", async (box) => {
    await runQueued(box, {}, [event("ours")]);
    await runInput(box, { name: "other" }, [event("theirs")], { args: ["--queue", "data/queues/other.db"] });
    assert.deepEqual(idsOf(await queue.list(box, "--queue", QUEUE)), ["ours"]);
    assert.deepEqual(idsOf(await queue.list(box, "--manifest", "kite.json")), ["theirs"]);

    box.remove("kite.json");
    const { status, stderr } = await kiteCommand(box, ["queue", "list"]);
    assert.notEqual(status, 0);
    assert.match(stderr, /--queue|--manifest/);
  });

  scenario("a missing queue is named, and not created", async (box) => {
    const { status, stderr } = await kiteCommand(box, ["queue", "stats", "--queue", "absent.db"]);
    assert.equal(status, 1);
    assert.match(stderr, /absent\.db/);
    assert.ok(!box.exists("absent.db"));
  });
});
