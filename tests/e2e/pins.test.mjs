import assert from "node:assert/strict";
import { event, series } from "./support/events.mjs";
import { KITE, QUEUE, kiteCommand, runQueued, startKite, writeManifest } from "./support/kite.mjs";
import { outputOf } from "./support/program.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { koraTest, testReport, writeTests } from "./support/trial.mjs";
import { until } from "./support/until.mjs";

const onQueue = (box, ...args) => outputOf(box, [KITE, "queue", ...args]);
const pins = async (box) => JSON.parse(await onQueue(box, "pins", "--json")).map(({ name, seq }) => [name, seq]);
const replayOf = (run, spec) => koraTest(run, { input: { ref: { run } }, expected: { ref: { run } }, ...spec });

async function refused(box, args, status, why) {
  const run = await kiteCommand(box, args);
  assert.equal(run.status, status);
  assert.match(run.stderr, why);
}

topic("pins", () => {
  scenario("outlive a flush, and catch a change of the manifest", async (box) => {
    const manifest = {
      filters: { drop: [{ type: "noise" }] },
      enrichment: [{ run: `echo '{"changed_files": ["src/a.c"]}'` }],
      scoring: { rules: [{ paths: ["src/**"], importance: "high", reason: "source" }] },
    };
    await runQueued(box, manifest, [event("e1"), event("e2", { type: "noise" })]);
    assert.equal(await onQueue(box, "pin", "1", "--as", "kept"), '"kept" is pinned.\n');
    await onQueue(box, "pin", "2", "--as", "dropped");
    await onQueue(box, "flush", "0s", "--force");
    assert.deepEqual([await queue.list(box), await pins(box)], [[], [["dropped", 2], ["kept", 1]]]);

    writeTests(box, [replayOf("kept"), replayOf("dropped")]);
    assert.equal((await testReport(box)).passed, 2);
    writeManifest(box, { ...manifest, enrichment: [{ run: "echo {}" }] });
    const { status, tests } = await testReport(box);
    assert.deepEqual([status, tests[1].passed], [1, true]);
    assert.deepEqual(
      tests[0].checks.filter(({ passed }) => !passed).map(({ expected, actual }) => [expected, actual]),
      [["source", null], ["high", "normal"], [{ changed_files: ["src/a.c"] }, {}]],
    );
  });

  scenario("are made and let go while kite runs, and outlive retention", async (box) => {
    const relay = await startRelay(box);
    const gate = box.gate();
    await startKite(box, relay, { sink: { type: "exec", command: gate.wait }, queue: { retention: "1ms" } });
    relay.publish(event("e1"));
    await queue.reaches(box, "ready", 1);
    await onQueue(box, "pin", "1", "--as", "live");
    gate.open();
    await until(async () => (await queue.list(box)).length === 0);
    writeTests(box, [replayOf("live")]);
    assert.equal((await testReport(box)).passed, 1);
    await onQueue(box, "unpin", "live");
    await refused(box, ["test"], 2, /^tests\/all\.yaml:1:\d+: error: spec\.input\.ref\.run: there is no pin named "live"/);
  });

  scenario("wait for an event's hooks", async (box) => {
    const relay = await startRelay(box);
    await startKite(box, relay, { enrichment: [{ run: box.gate().wait }] });
    relay.publish(event("e1"));
    await until(async () => (await queue.list(box)).length === 1);
    await refused(box, ["queue", "pin", "1", "--as", "early"], 1, /still waiting for its hooks/);
  });

  scenario("a pinned duplicate is one again, until dedup goes", async (box) => {
    await runQueued(box, { scoring: { dedup: { window: "1h", key: ["type"] } } }, series(2));
    await onQueue(box, "pin", "1", "--as", "first");
    await onQueue(box, "pin", "2", "--as", "again");
    writeTests(box, [replayOf("again"), replayOf("first")]);
    const { status, tests } = await testReport(box);
    assert.deepEqual([status, ...tests.map(({ result }) => result.reason)], [0, "scoring.dedup: a duplicate of #1", null]);
    writeManifest(box, {});
    assert.deepEqual((await testReport(box)).tests.map(({ passed }) => passed), [false, true]);
  });

  scenario("hold the pipeline's result, whatever a sink did afterwards", async (box) => {
    const sinks = [
      { name: "failing", type: "exec", command: "exit 65" },
      { name: "quiet", type: "stdout", debounce: { key: ["type"], quiet: "200ms" } },
      { name: "pager", type: "exec", command: "true", importance: "critical" },
    ];
    await runQueued(box, { sinks }, series(2));
    await onQueue(box, "pin", "1", "--as", "dead");
    writeTests(box, [replayOf("dead")]);
    const { status, tests } = await testReport(box);
    assert.deepEqual([status, tests[0].result.sinks], [0, ["failing", "quiet"]]);
  });

  scenario("are read from --queue, and need checks before the last node", async (box) => {
    await runQueued(box, {}, series(1));
    await onQueue(box, "pin", "1", "--as", "one");
    writeManifest(box, { name: "other" });
    const target = { node: "filter" };
    writeTests(box, [replayOf("one", { target, checks: [{ type: "exact", path: "$.outcome", gate: true }] })]);
    await refused(box, ["test"], 2, /there is no queue at/);
    assert.equal((await testReport(box, "--queue", QUEUE)).passed, 1);
    writeTests(box, [replayOf("one", { target })]);
    await refused(box, ["test", "--queue", QUEUE], 2, /needs "checks"/);
  });

  scenario("a name is only replaced with --force, and never by an event that cannot be pinned", async (box) => {
    await runQueued(box, {}, [...series(2), '{"id": "invalid"}']);
    await onQueue(box, "pin", "1", "--as", "x");
    await refused(box, ["queue", "pin", "2", "--as", "x"], 1, /--force/);
    await refused(box, ["queue", "pin", "3", "--as", "x", "--force"], 1, /not a valid event/);
    await refused(box, ["queue", "pin", "4", "--as", "x", "--force"], 1, /no event #4/);
    await refused(box, ["queue", "pin", "2"], 2, /--as/);
    await refused(box, ["queue", "unpin", "y"], 1, /no pin named "y"/);
    assert.deepEqual(await pins(box), [["x", 1]]);
    await onQueue(box, "pin", "2", "--as", "x", "--force");
    assert.deepEqual(await pins(box), [["x", 2]]);
  });
});
