import assert from "node:assert/strict";
import { socketSink } from "./support/consumer.mjs";
import { event, idsOf, series, textOf } from "./support/events.mjs";
import { KITE, countsOf, kiteCommand, runInput, runQueued, spawnKite, writeManifest } from "./support/kite.mjs";
import { Program } from "./support/program.mjs";
import { scenario, topic } from "./support/scenario.mjs";

// The strings would mislead a splitter that only counted brackets.
const EVENTS = series(3, () => ({ data: { text: 'a "}" and a ],\n{ \\', list: [{}, []] } }));
const LINES = EVENTS.map(textOf);

const LAYOUTS = {
  "one event a line": `${LINES.join("\n")}\n`,
  "no final newline": LINES.join("\n"),
  "CRLF and blank lines": `\r\n${LINES.join("\r\n\r\n")}\r\n`,
  "a byte-order mark": `\ufeff${LINES.join("\n")}\n`,
  "an array": JSON.stringify(EVENTS),
  "an indented array": JSON.stringify(EVENTS, null, 2),
  "indented events one after another": EVENTS.map((one) => JSON.stringify(one, null, "\t")).join("\n"),
};

topic("kite run --input", () => {
  for (const [layout, text] of Object.entries(LAYOUTS)) {
    scenario(`reads ${layout}`, async (box) => {
      const run = await runInput(box, {}, text);
      assert.equal(run.status, 0);
      assert.deepEqual(run.lines, LINES);
    });
  }

  scenario("an empty file is no error", async (box) => {
    const run = await runInput(box, {}, "");
    assert.deepEqual([run.status, run.stdout], [0, ""]);
    assert.match(run.stderr, /0 received/);
  });

  scenario("a missing file is named", async (box) => {
    writeManifest(box, {});
    const run = await kiteCommand(box, ["run", "--input", "absent.jsonl"]);
    assert.ok([1, 2].includes(run.status), `status ${run.status}`);
    assert.match(run.stderr, /absent\.jsonl/);
  });

  scenario("events on stdin are delivered as they come", async (box) => {
    writeManifest(box, {});
    const kite = new Program(box, [KITE, "run", "--input", "-"]);
    kite.child.stdin.write(`${LINES[0]}\n`);
    await kite.printed(1);
    kite.child.stdin.end(LINES[1]);
    assert.equal(await kite.ended(), 0);
    assert.deepEqual(kite.lines, LINES.slice(0, 2));
  });

  scenario("the last line counts every outcome", async (box) => {
    const manifest = { subscriptions: [{ source: "example" }], filters: { drop: [{ type: "*.noise" }] } };
    const noise = (id) => event(id, { type: "com.example.noise" });
    const foreign = event("foreign", { source: "urn:other", type: "com.other.ping" });
    const run = await runInput(box, manifest, [...series(3), noise("n1"), noise("n2"), event("e1"), foreign]);
    assert.equal(run.status, 0);
    assert.deepEqual(countsOf(run), { received: 7, delivered: 3, filtered: 2, redelivered: 1, unsubscribed: 1 });
  });

  for (const [what, line] of [
    ["a cut line", LINES[1].slice(0, 30)],
    ["a line of prose", "not an event"],
  ]) {
    scenario(`${what} fails the run, and spares its neighbours`, async (box) => {
      const run = await runInput(box, {}, [LINES[0], line, LINES[2]]);
      assert.equal(run.status, 1);
      assert.deepEqual(idsOf(run.lines), ["e1", "e3"]);
      assert.equal(countsOf(run).failed, 1);
    });
  }

  scenario("an array that is cut short fails the run", async (box) => {
    const run = await runInput(box, {}, `[${LINES[0]},${LINES[1].slice(0, 30)}`);
    assert.equal(run.status, 1);
    assert.deepEqual(idsOf(run.lines), ["e1"]);
  });

  scenario("the queue is thrown away", async (box) => {
    await runInput(box, {}, EVENTS);
    assert.deepEqual((await runInput(box, {}, EVENTS)).lines, LINES);
    assert.ok(!box.exists("data/queues/test.db"));
  });

  scenario("with --queue, a second run sees redeliveries", async (box) => {
    await runQueued(box, {}, EVENTS);
    const again = await runQueued(box, {}, [...EVENTS, event("new")]);
    assert.deepEqual(idsOf(again.lines), ["new"]);
    assert.equal(countsOf(again).redelivered, 3);
  });

  scenario("a run that is stopped with events waiting fails", async (box) => {
    box.write("input", LINES.join("\n"));
    const kite = spawnKite(box, undefined, { sink: socketSink() }, { args: ["--input", "input"] });
    await kite.logged(/unavailable/);
    assert.equal(await kite.stop(), 1);
    assert.ok(countsOf(kite).waiting > 0);
  });

  scenario("files joined with their byte-order marks are read", async (box) => {
    const run = await runInput(box, {}, LINES.map((line) => `\ufeff${line}\r\n`).join(""));
    assert.deepEqual(run.lines, LINES);
    assert.equal(run.status, 0);
  });
});
