import assert from "node:assert/strict";
import { event, idsOf, series } from "./support/events.mjs";
import { inTurn, startHandler } from "./support/handler.mjs";
import { KITE, kiteCommand, runQueued, startKite } from "./support/kite.mjs";
import { Program } from "./support/program.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { until } from "./support/until.mjs";

const TWICE = { retry: { max_attempts: 2, initial_interval: "1ms" } };
const REFUSING = { sink: { type: "exec", command: "exit 65" } };

const replay = (box, ...flags) => kiteCommand(box, ["queue", "replay", ...flags]);

/** Leaves a running kite with three dead letters, and their handler well again. */
async function afterOutage(box) {
  const [relay, handler] = [await startRelay(box), await startHandler(box, { answer: () => 500 })];
  const manifest = { sink: handler.sink(TWICE) };
  const kite = await startKite(box, relay, manifest);
  relay.publish(...series(3));
  await queue.reaches(box, "failed", 3);
  handler.answer = () => 200;
  return { relay, handler, manifest, kite };
}

async function assertExplained(box) {
  assert.deepEqual(idsOf(await queue.list(box, "--status", "failed")), ["e3", "e2", "e1"]);
  assert.match((await kiteCommand(box, ["queue", "show", "e2"])).stdout, /failed \(.*500.*\), 2 attempts/);
}

topic("kite queue replay", () => {
  scenario("dead letters are found, explained and delivered while kite runs", async (box) => {
    const { handler } = await afterOutage(box);
    await assertExplained(box);
    const run = await replay(box);
    assert.deepEqual([run.status, run.stdout], [0, "Replayed 3 events.\n"]);
    await queue.reaches(box, "delivered", 3);
    assert.deepEqual(handler.accepted, ["e1", "e2", "e3"]);
    assert.equal((await queue.show(box, "e2")).history.at(-1).text, "replayed");
    assert.equal((await replay(box)).stdout, "Replayed 0 events.\n");
  });

  scenario("and after kite was killed, to go out at the next start", async (box) => {
    const { relay, handler, manifest, kite } = await afterOutage(box);
    await kite.kill();
    await assertExplained(box);
    assert.match((await replay(box)).stdout, /3 events.*when kite next runs/);
    await startKite(box, relay, manifest);
    await queue.reaches(box, "delivered", 3);
    assert.deepEqual(handler.accepted, ["e1", "e2", "e3"]);
  });

  scenario("row 17: a repeat is delivered once, another source's id and a replay are delivered", async (box) => {
    const [relay, handler] = [await startRelay(box), await startHandler(box, { answer: inTurn(200, 413) })];
    const manifest = { sink: handler.sink(), scoring: { dedup: { window: "1h", key: ["source", "id"] } } };
    const first = await startKite(box, relay, manifest);
    relay.publish(event("same"), event("dead"));
    await queue.reaches(box, "failed", 1);
    await first.stop();
    await startKite(box, relay, manifest);
    relay.publish(event("same"), event("same", { source: "/elsewhere" }));
    await queue.reaches(box, "delivered", 2);
    await replay(box);
    await queue.reaches(box, "delivered", 3);
    assert.deepEqual(handler.accepted, ["same", "same", "dead"]);
    assert.equal(handler.requests[2].headers["ce-source"], "/elsewhere");
  });

  scenario("only the sinks that failed get it again, and --sink picks one", async (box) => {
    const relay = await startRelay(box);
    const sink = (name) => ({ name, type: "exec", command: `[ -e ${name}.ok ] || exit 65; cat >> ${name}` });
    box.write("a.ok", "");
    await startKite(box, relay, { sinks: ["a", "b", "c"].map(sink) });
    relay.publish(event("x"));
    await queue.reaches(box, "failed", 1);
    for (const name of ["b.ok", "c.ok"]) box.write(name, "");
    await replay(box, "--sink", "b");
    await until(async () => (await queue.statusBySink(box, "x")).b === "delivered");
    assert.equal((await queue.statusBySink(box, "x")).c, "failed");
    await replay(box);
    await queue.reaches(box, "delivered", 1);
    for (const name of ["a", "b", "c"]) assert.deepEqual(idsOf(box.lines(name)), ["x"]);
  });

  scenario("--to hands over the dead letters of a sink that is gone", async (box) => {
    await runQueued(box, REFUSING, series(2));
    const kite = await startKite(box, await startRelay(box), { sinks: [{ name: "new", type: "stdout", json: true }] });
    const refused = await replay(box);
    assert.equal(refused.status, 1);
    assert.match(refused.stdout, /#1 +its sink default is gone; name another with --to/);
    assert.equal((await replay(box, "--sink", "default", "--to", "new")).status, 0);
    await queue.reaches(box, "delivered", 2);
    assert.deepEqual(idsOf(await kite.printed(2)), ["e1", "e2"]);
  });

  scenario("--seq repeats a delivered event, and --status filtered gets past a drop rule and dedup", async (box) => {
    const relay = await startRelay(box);
    const kite = await startKite(box, relay, {
      filters: { drop: [{ type: "com.example.noise" }] },
      scoring: { dedup: { window: "1h", key: ["type"] } },
    });
    relay.publish(event("first"), event("twin"), event("noise", { type: "com.example.noise" }));
    await queue.reaches(box, "filtered", 2);
    await queue.reaches(box, "delivered", 1);
    await replay(box, "--seq", "1");
    await replay(box, "--status", "filtered");
    assert.deepEqual(idsOf(await kite.printed(4)), ["first", "first", "twin", "noise"]);
  });

  scenario("more than a page of dead letters arrive in order", async (box) => {
    const [relay, events] = [await startRelay(box), series(1100)];
    const old = await startKite(box, relay, { sinks: [{ name: "old", type: "socket", path: "old.sock" }] });
    relay.publish(...events);
    await relay.allAcked();
    await old.stop();
    const kite = await startKite(box, relay);
    await kite.logged(/became dead letters/);
    assert.equal(JSON.parse((await replay(box, "--to", "default", "--json")).stdout).replayed, events.length);
    assert.deepEqual(idsOf(await kite.printed(events.length)), idsOf(events));
  });

  scenario("--target settles what it accepts, goes past a failure and stops at an outage", async (box) => {
    await runQueued(box, REFUSING, ["{}", ...series(5)]);
    const handler = await startHandler(box, { answer: inTurn(200, 500, 200, 503) });
    const run = await replay(box, "--target", `${handler.sink().target}?token=hush`, "--json");
    const { replayed, reasons } = JSON.parse(run.stdout);
    assert.deepEqual([run.status, replayed, handler.ids], [1, 2, ["e1", "e2", "e3", "e4"]]);
    assert.match(reasons.map(({ reason }) => reason).join("\n"), /valid event\n.*500.*\n.*503.*not tried/);
    assert.deepEqual(idsOf(await queue.list(box, "--status", "delivered")), ["e3", "e1"]);
    assert.doesNotMatch(JSON.stringify(await queue.show(box, "e1")), /hush/);
  });

  scenario("a long replay shows progress on a terminal, and nowhere else", async (box) => {
    await runQueued(box, REFUSING, series(2));
    // Progress appears after 200 ms.
    const slowly = () => new Promise((resolve) => setTimeout(resolve, 150, 500));
    const { target } = (await startHandler(box, { answer: slowly })).sink();
    const terminal = new Program(box, ["script", "-qec", `"$KITE" retry --target ${target}`, "/dev/null"], {
      env: { KITE },
    });
    assert.equal((await replay(box, "--target", target)).stderr, "");
    assert.equal(await terminal.ended(), 1);
    assert.ok(terminal.stdout.startsWith("\rreplaying 2 of 2\x1b[K\r\x1b[KReplayed 0"), terminal.stdout);
  });

  scenario("what cannot be meant is refused", async (box) => {
    await runQueued(box, REFUSING, series(1));
    const { target } = (await startHandler(box)).sink();
    for (const [flags, status, message] of [
      [["--seq", "9"], 1, /no event #9/],
      [["--sink", "nope"], 2, /no sink named "nope"; it has default/],
      [["--to", "default", "--target", target], 2, /either --target or --to/],
      [["--status", "dead"], 2, /--status: expected one of/],
    ]) {
      const run = await replay(box, ...flags);
      assert.equal(run.status, status);
      assert.match(run.stderr, message);
    }
    assert.deepEqual(await queue.column(box, "status"), { e1: "failed" });
  });
});
