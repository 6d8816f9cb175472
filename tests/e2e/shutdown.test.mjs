import assert from "node:assert/strict";
import fs from "node:fs";
import { event, idsOf, padding, series, withoutRepeats } from "./support/events.mjs";
import { hang, startHandler } from "./support/handler.mjs";
import { QUEUE, startKite } from "./support/kite.mjs";
import { outputOf } from "./support/program.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { wholeLines } from "./support/sandbox.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { after, isRunning } from "./support/system.mjs";
import { until } from "./support/until.mjs";

const GRACE_PERIOD_MS = 10_000;

async function assertStopsInTime(kite, signal = "SIGTERM") {
  kite.child.kill(signal);
  assert.equal(await kite.ended({ deadlineMs: GRACE_PERIOD_MS }), 0);
}

topic("stopping", () => {
  for (const signal of ["SIGTERM", "SIGINT"]) {
    scenario(`${signal} stops an idle kite cleanly`, async (box) => {
      const kite = await startKite(box, await startRelay(box));
      await assertStopsInTime(kite, signal);
      assert.match(kite.stderr, /stopped/);
      assert.ok(!box.exists(`${QUEUE}.sock`));
    });
  }

  scenario("SIGTERM while the relay has not answered", async (box) => {
    const relay = await startRelay(box);
    const kite = await startKite(box, relay);
    relay.onUpgrade = () => {};
    relay.hangUp();
    await until(() => relay.sockets.length === 2);
    await assertStopsInTime(kite);
  });

  for (const [during, answer, attempts] of [
    ["back-off", () => 500, 2],
    ["a hung request", hang, 1],
  ]) {
    scenario(`SIGTERM during ${during} leaves the rest for the next start`, async (box) => {
      const [relay, handler] = [await startRelay(box), await startHandler(box, { answer })];
      // A single attempt shows that an interrupted one is not counted.
      const retry = { max_attempts: attempts, initial_interval: "1h", max_interval: "1h" };
      const first = await startKite(box, relay, { sink: handler.sink({ retry }) });
      relay.publish(...series(3));
      await relay.allAcked();
      await handler.received(1);
      await assertStopsInTime(first);

      handler.answer = () => 200;
      await startKite(box, relay, { sink: handler.sink({ retry }) });
      await queue.reaches(box, "delivered", 3);
      assert.deepEqual(handler.accepted, ["e1", "e2", "e3"]);
    });
  }

  scenario("SIGTERM during a hook ends it, and it runs again at the next start", async (box) => {
    const relay = await startRelay(box);
    const gate = box.gate();
    const manifest = {
      enrichment: [{ match: {}, run: `echo $$ >> pids; trap '' TERM; ${gate.wait}; echo '{"done": true}'` }],
    };
    const first = await startKite(box, relay, manifest);
    relay.publish(event("a"));
    const pid = await until(() => box.lines("pids")[0]);
    await assertStopsInTime(first);
    await until(() => !isRunning(pid));
    assert.equal(first.stdout, "");

    gate.open();
    await startKite(box, relay, manifest);
    await queue.reaches(box, "delivered", 1);
    assert.deepEqual((await queue.show(box, "a")).enrichment, { done: true });
  });

  scenario("SIGTERM with stdout blocked leaves the rest for the next start", async (box) => {
    await outputOf(box, ["mkfifo", "pipe"]);
    const pipe = fs.openSync(box.path("pipe"), fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
    box.defer(() => fs.closeSync(pipe));
    const relay = await startRelay(box);
    const first = await startKite(box, relay, {}, { wrapper: after("exec > pipe") });
    const events = series(200, () => padding(10_000));
    relay.publish(...events);
    await relay.allAcked();
    await until(async () => (await queue.stats(box)).statuses.pending === 0);
    await assertStopsInTime(first);

    const before = wholeLines(fs.readFileSync(pipe, "utf8"));
    assert.ok(before.length > 0 && before.length < 200, `${before.length} lines fitted the pipe`);
    const second = await startKite(box, relay);
    await until(() => second.lines.at(-1)?.includes('"e200"'));
    assert.deepEqual(withoutRepeats(idsOf([...before, ...second.lines])), idsOf(events));
  });

  scenario("a command under way may finish, and no other is begun", async (box) => {
    const relay = await startRelay(box);
    const gate = box.gate();
    // The command sends the signal itself, so it is certain to be under way.
    const command = `${gate.wait}; kill -TERM $PPID; sleep 0.5; echo $KITE_EVENT_ID`;
    const kite = await startKite(box, relay, { sink: { type: "exec", command } });
    relay.publish(...series(2));
    await queue.reaches(box, "ready", 2);
    gate.open();
    assert.equal(await kite.ended(), 0);
    assert.deepEqual(kite.lines, ["e1"]);
    assert.deepEqual(await queue.column(box, "status"), { e1: "delivered", e2: "ready" });
  });

  scenario("a second signal interrupts a command under way, which stays waiting", async (box) => {
    const relay = await startRelay(box);
    // After one signal, this command would have time to finish.
    const command = "kill -TERM $PPID; kill -INT $PPID; sleep 4; echo finished";
    const kite = await startKite(box, relay, { sink: { type: "exec", command } });
    relay.publish(event("a"));
    assert.equal(await kite.ended(), 0);
    assert.equal(kite.stdout, "");
    assert.deepEqual(await queue.column(box, "status"), { a: "ready" });
  });

  scenario("a stop that signals the command too uses no attempt", async (box) => {
    const relay = await startRelay(box);
    const command = `echo $$ > pid; ${box.gate().wait}`;
    const kite = await startKite(box, relay, { sink: { type: "exec", command, retry: { max_attempts: 1 } } });
    relay.publish(event("a"));
    const pid = Number(await until(() => box.lines("pid")[0]));
    // As systemd does: the main process, and straight after it the others.
    kite.child.kill("SIGTERM");
    process.kill(pid, "SIGTERM");
    assert.equal(await kite.ended(), 0);
    const [{ status, attempts }] = (await queue.show(box, "a")).deliveries;
    assert.deepEqual([status, attempts], ["ready", 0]);
  });
});
