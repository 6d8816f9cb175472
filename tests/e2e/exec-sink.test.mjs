import assert from "node:assert/strict";
import { once } from "node:events";
import { event, githubEvent, idsOf, padding, series, textOf, withoutRepeats } from "./support/events.mjs";
import { countsOf, runInput, runQueued, startKite } from "./support/kite.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { isRunning } from "./support/system.mjs";
import { until } from "./support/until.mjs";

const RETRY = { max_attempts: 3, initial_interval: "10ms", multiplier: 1 };
const exec = (command, options) => ({ sink: { type: "exec", command, retry: RETRY, ...options } });

topic("the exec sink", () => {
  scenario("the event and a newline are on stdin, and output is inherited", async (box) => {
    const run = await runInput(box, exec("cat; echo complaint >&2"), [event("a")]);
    assert.equal(run.stdout, `${textOf(event("a"))}\n`);
    assert.match(run.stderr, /^complaint$/m);
  });

  scenario("variables describe the event, beside kite's own environment", async (box) => {
    const command = "echo $KITE_EVENT_ID $KITE_EVENT_TYPE $KITE_EVENT_SOURCE $KITE_IMPORTANCE $KITE_ATTEMPT $OWN";
    const run = await runInput(box, exec(command), [githubEvent("a", "push")], { env: { OWN: "mine" } });
    assert.deepEqual(run.lines, ["a com.github.push https://github.com/octo/repo normal 1 mine"]);
  });

  for (const [what, command, attempts, status] of [
    ["exit 1 is retried, then a dead letter", "exit 1", ["1", "2", "3"], "failed"],
    ["death by a signal is retried too", "kill -KILL $$", ["1", "2", "3"], "failed"],
    ["a later attempt may succeed", '[ "$KITE_ATTEMPT" = 2 ]', ["1", "2"], "delivered"],
    ["exit 65 is a dead letter at once", "exit 65", ["1"], "failed"],
    ["exit 75 uses up no attempt", 'echo >> runs; [ "$(wc -l < runs)" = 3 ] || exit 75', ["1", "1", "1"], "delivered"],
  ]) {
    scenario(what, async (box) => {
      const run = await runQueued(box, exec(`echo $KITE_ATTEMPT; ${command}`), [event("a")]);
      assert.deepEqual(run.lines, attempts);
      assert.deepEqual(await queue.column(box, "status"), { a: status });
    });
  }

  scenario("a 2 MB event is delivered to a child that never reads", async (box) => {
    const run = await runInput(
      box,
      exec("true"),
      series(3, () => padding(2_000_000)),
    );
    assert.equal(run.status, 0);
    assert.deepEqual(countsOf(run), { received: 3, delivered: 3 });
  });

  scenario("a 2 MB event reaches a hook and a command that first write 1 MB to stderr", async (box) => {
    const noisy = (file) => `yes noise | head -c 1000002 >&2; cat > ${file}`;
    const line = textOf(event("a", padding(2_000_000)));
    const enrichment = [
      { match: {}, run: noisy("hooked") },
      { match: {}, run: "true" },
    ];
    const run = await runInput(box, { ...exec(noisy("handled")), enrichment }, [line]);
    assert.deepEqual(countsOf(run), { received: 1, delivered: 1 });
    for (const file of ["hooked", "handled"]) assert.ok(box.read(file).trimEnd() === line, `${file} holds the event`);
  });

  scenario("event text never becomes part of a command", async (box) => {
    const title = "$(touch x) `touch x` '; touch x; ' \"; touch x; \"";
    const tricky = event(title, { type: title, source: title, subject: title, data: { title } });
    const manifest = { ...exec('printf "%s\\n" "$KITE_EVENT_ID"'), enrichment: [{ match: {}, run: "cat" }] };
    const run = await runInput(box, manifest, [tricky]);
    assert.deepEqual(run.lines, [title]);
    assert.ok(!box.exists("x"));
  });

  scenario("an id that no variable can hold does not stop the event", async (box) => {
    const events = [event("nul\u0000byte"), event("x".repeat(200_000))];
    const run = await runInput(box, exec("cat"), events);
    assert.ok(idsOf(run.lines).join() === idsOf(events).join());
  });

  scenario("a time-out ends the whole process group", async (box) => {
    const sink = exec("sleep 60 & echo $! > pid; wait", { timeout: "1s", retry: { max_attempts: 1 } });
    await runQueued(box, sink, [event("a")]);
    assert.match(box.read("pid"), /^\d+\n$/);
    await until(() => !isRunning(Number(box.read("pid"))));
    assert.match((await queue.show(box, "a")).deliveries[0].reason, /time/);
  });

  scenario("with batch, the events of one window reach one run, one a line", async (box) => {
    const lines = series(5).map(textOf);
    const run = await runInput(box, exec("cat; echo end", { batch: "1s" }), lines);
    assert.deepEqual(run.lines, [...lines, "end"]);
  });

  scenario("a failed batch is tried again, whole and in order", async (box) => {
    const lines = series(3).map(textOf);
    const run = await runInput(box, exec('cat; [ "$KITE_ATTEMPT" = 2 ]', { batch: "1s" }), lines);
    assert.deepEqual(run.lines, [...lines, ...lines]);
    assert.deepEqual(countsOf(run), { received: 3, delivered: 3 });
  });

  scenario("a closed stdout ends kite, and makes no dead letters", async (box) => {
    const relay = await startRelay(box);
    const kite = await startKite(box, relay, exec("cat", { retry: { max_attempts: 1 } }));
    await once(kite.child.stdout.destroy(), "close");
    relay.publish(...series(3));
    assert.equal(await kite.ended(), 0);
    assert.deepEqual(withoutRepeats(Object.values(await queue.column(box, "status"))), ["ready"]);
  });
});
