import assert from "node:assert/strict";
import { connectConsumer, socketSink } from "./support/consumer.mjs";
import { event, githubEvent, idsOf, rawEvent, series } from "./support/events.mjs";
import { hang, inTurn, startHandler } from "./support/handler.mjs";
import { countsOf, kiteCommand, runInput, runQueued, startKite } from "./support/kite.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { until } from "./support/until.mjs";

/** A sink that appends its events to the file of its name. */
const recorder = (name, options) => ({ name, type: "exec", command: `cat >> ${name}`, ...options });
const recorded = (box, name) => idsOf(box.lines(name));
const TWO = [recorder("a"), recorder("b")];

const REFUSED = {
  "both sink and sinks": [{ sink: recorder("a"), sinks: TWO }, /sinks: .*not both/],
  "an empty list of sinks": [{ sinks: [] }, /sinks: /],
  "two sinks of one name": [{ sinks: [recorder("a"), recorder("a")] }, /sinks\[1\].*"a"/],
  "two unnamed sinks of one type": [{ sinks: [{ type: "stdout" }, { type: "stdout" }] }, /sinks\[1\].*name/],
  "a route to an unknown sink": [{ sinks: TWO, routes: [{ to: ["a", "c"] }] }, /routes\[0\]\.to\[1\]: .*"c".*a, b/],
  "a route without to": [{ sinks: TWO, routes: [{ match: {} }] }, /routes\[0\]: .*"to"/],
  "a mistyped key in a route": [{ sinks: TWO, routes: [{ when: {}, to: ["a", "b"] }] }, /routes\[0\]\.when/],
  "an empty list of routes": [{ sinks: TWO, routes: [] }, /routes: /],
  "a broken sink that a route names": [
    { sinks: [recorder("a"), { name: "b", type: "pigeon" }], routes: [{ to: ["a", "b"] }] },
    /sinks\[1\]\.type/,
  ],
};

topic("sinks and routes", () => {
  scenario("without routes, each sink gets every event of its importance", async (box) => {
    const scoring = { rules: [{ match: { where: { id: "e2" } }, importance: "high" }] };
    const sinks = [recorder("all"), recorder("urgent", { importance: "high" }), { type: "stdout", json: true }];
    const run = await runQueued(box, { scoring, sinks }, series(3));
    assert.deepEqual([recorded(box, "all"), recorded(box, "urgent")], [["e1", "e2", "e3"], ["e2"]]);
    assert.deepEqual(idsOf(run.lines), ["e1", "e2", "e3"]);
    assert.deepEqual(await queue.statusBySink(box, "e1"), {
      all: "delivered",
      urgent: "filtered",
      stdout: "delivered",
    });
    assert.deepEqual(countsOf(run), { received: 3, delivered: 3 });
  });

  scenario("the first matching route wins, and an event without one is filtered", async (box) => {
    const routes = [
      { match: { actor: "bot" }, to: [] },
      { match: { type: "com.github.push" }, to: ["a", "b"] },
      { match: { source: "github" }, to: ["b"] },
    ];
    const events = [
      githubEvent("push", "push"),
      githubEvent("issue", "issues"),
      githubEvent("bot", "push", { sender: { login: "bot" } }),
      event("other"),
    ];
    const run = await runQueued(box, { sinks: TWO, routes }, events);
    assert.deepEqual([recorded(box, "a"), recorded(box, "b")], [["push"], ["push", "issue"]]);
    assert.deepEqual(countsOf(run), { received: 4, delivered: 2, filtered: 2 });
    const { bot, other } = await queue.column(box, "reason");
    assert.match(bot, /routes\[0\]/);
    assert.match(other, /no route/);
  });

  scenario("routes also apply after hooks, and one without a match takes the rest", async (box) => {
    const routes = [{ match: { where: { id: "e2" } }, to: ["a"] }, { to: ["b"] }];
    await runInput(box, { sinks: TWO, routes, enrichment: [{ run: "echo {}" }] }, series(3));
    assert.deepEqual([recorded(box, "a"), recorded(box, "b")], [["e2"], ["e1", "e3"]]);
  });

  for (const [what, [manifest, diagnostic]] of Object.entries(REFUSED)) {
    scenario(`refuses ${what}, with one error`, async (box) => {
      const run = await runInput(box, manifest, []);
      assert.equal(run.status, 2);
      assert.match(run.stderr, new RegExp(`error: ${diagnostic.source}`));
      assert.equal(run.stderr.match(/: error: /g).length, 1);
    });
  }

  scenario("warns of a sink that no route leads to", async (box) => {
    const run = await runInput(box, { sinks: TWO, routes: [{ to: ["a"] }] }, []);
    assert.equal(run.status, 0);
    assert.match(run.stderr, /warning: routes: no route leads to b/);
  });

  scenario("a sink that never answers does not slow another, or make it see repeats", async (box) => {
    const [relay, hung] = [await startRelay(box), await startHandler(box, { answer: hang })];
    const healthy = await startHandler(box);
    const retry = { max_attempts: 1000, initial_interval: "10ms", multiplier: 1 };
    const sinks = [hung.sink({ name: "hung", timeout: "200ms", retry }), healthy.sink({ name: "healthy" })];
    await startKite(box, relay, { sinks });
    const events = series(200);
    relay.publish(...events);
    await healthy.received(200);
    await hung.received(hung.requests.length + 3);
    await relay.allAcked();
    assert.deepEqual(healthy.ids, idsOf(events));
    assert.deepEqual(new Set(hung.ids), new Set(["e1"]));
    assert.deepEqual(await queue.statusBySink(box, "e1"), { hung: "ready", healthy: "delivered" });
  });

  scenario("a dead letter that arrives again goes only to the sink that failed", async (box) => {
    const manifest = { sinks: [recorder("a"), recorder("b", { command: "[ -e fixed ] || exit 65; cat >> b" })] };
    assert.equal((await runQueued(box, manifest, series(1))).status, 1);
    assert.deepEqual(await queue.statusBySink(box, "e1"), { a: "delivered", b: "failed" });
    box.write("fixed", "");
    assert.equal((await runQueued(box, manifest, series(1))).status, 0);
    assert.deepEqual([recorded(box, "a"), recorded(box, "b")], [["e1"], ["e1"]]);
  });

  scenario("a sink added later starts with new events, even while old ones wait", async (box) => {
    const relay = await startRelay(box);
    const first = await startKite(box, relay, { sinks: [socketSink({ name: "a" })] });
    relay.publish(event("old"));
    await relay.allAcked();
    await first.stop();
    await runQueued(box, { sinks: TWO }, [event("new")]);
    assert.deepEqual([recorded(box, "a"), recorded(box, "b")], [["old", "new"], ["new"]]);
  });

  for (const [change, sinks] of [
    ["removed", [recorder("a")]],
    ["renamed", [recorder("a"), socketSink({ name: "renamed" })]],
  ]) {
    scenario(`what waited for a ${change} sink becomes dead letters, and kite says so`, async (box) => {
      const relay = await startRelay(box);
      const first = await startKite(box, relay, { sinks: [recorder("a"), socketSink({ name: "gone" })] });
      relay.publish(...series(2));
      await until(() => box.lines("a").length === 2);
      await first.stop();

      const second = await startKite(box, relay, { sinks });
      await second.logged(/WARN.*sink gone .*2 events.*dead letters/);
      assert.deepEqual(await queue.statusBySink(box, "e2"), { a: "delivered", gone: "failed" });
      assert.deepEqual(await queue.column(box, "status"), { e1: "failed", e2: "failed" });
      assert.match((await queue.column(box, "reason")).e1, /no longer in the manifest/);
    });
  }

  scenario("a route that names a sink twice gives it each event once", async (box) => {
    const run = await runQueued(box, { sinks: TWO, routes: [{ to: ["a", "b", "a"] }] }, series(2));
    assert.deepEqual([run.status, recorded(box, "a")], [0, ["e1", "e2"]]);
  });

  // Past 12 sinks, verdicts are stored one by one, and each looks at the sinks on both sides of its own name.
  scenario("with many sinks, an event's status follows from all its deliveries", async (box) => {
    const relay = await startRelay(box);
    const files = [..."bcdefhijkprstu"].map((name) => ({ name, type: "file", path: name }));
    const sinks = [
      ...files,
      { name: "a-urgent", type: "file", path: "urgent", importance: "high" },
      recorder("g-strict", { command: "exit 65" }),
      socketSink({ name: "m-absent" }),
      { name: "z-gated", type: "file", path: "gated", approve: {} },
    ];
    const plain = ["a-urgent", ...files.map(({ name }) => name)];
    const targets = {
      plain,
      filtered: ["a-urgent"],
      failed: [...plain, "g-strict"],
      absent: [...plain, "m-absent"],
      gated: [...plain, "z-gated"],
      denied: ["a-urgent", "z-gated"],
      all: sinks.map(({ name }) => name),
    };
    const kinds = Object.keys(targets);
    const routes = kinds.map((kind) => ({ match: { where: { "data.kind": kind } }, to: targets[kind] }));
    const events = kinds.flatMap((kind) => [1, 2, 3].map((n) => event(`${kind}-${n}`, { data: { kind } })));
    const waitingAt = async () => {
      const waiting = (await queue.stats(box)).sinks.filter(({ ready }) => ready > 0);
      return waiting.map(({ name }) => name).sort().join(" ");
    };
    async function assertStatuses(waiting, byKind) {
      await until(async () => (await waitingAt()) === waiting, { what: `only "${waiting}" to have a backlog` });
      const expected = Object.fromEntries(events.map(({ id, data }) => [id, byKind[data.kind] ?? "ready"]));
      assert.deepEqual(await queue.column(box, "status"), expected);
      const check = await kiteCommand(box, ["queue", "check"]);
      assert.equal(check.status, 0, check.stdout);
    }

    await startKite(box, relay, { sinks, routes });
    relay.publish(...events);
    await relay.allAcked();
    const settled = { plain: "delivered", filtered: "filtered", failed: "failed" };
    await assertStatuses("m-absent z-gated", settled);

    await (await connectConsumer(box)).received(6);
    await assertStatuses("z-gated", { ...settled, absent: "delivered" });

    await until(async () => (await queue.list(box, "--search=status:awaiting")).length === 9);
    for (const [index, { data }] of events.entries()) {
      if (!targets[data.kind].includes("z-gated")) continue;
      const decision = await kiteCommand(box, ["queue", data.kind === "denied" ? "deny" : "approve", String(index + 1)]);
      assert.equal(decision.status, 0, decision.stderr);
    }
    await assertStatuses("", { ...settled, absent: "delivered", gated: "delivered", denied: "filtered", all: "failed" });
    for (const { name } of files) assert.equal(box.lines(name).length, 15);
  });

  scenario("when one sink fills the queue, kite names that one", async (box) => {
    const relay = await startRelay(box);
    const sinks = [{ name: "healthy", type: "stdout" }, socketSink({ name: "absent" })];
    const kite = await startKite(box, relay, { sinks, queue: { max_size: 5 } });
    relay.publish(...series(5));
    await until(async () => (await queue.stats(box)).sinks.some(({ delivered }) => delivered === 5));
    relay.publish(event("more"));
    const [line] = await kite.logged(/intake paused.*absent/);
    assert.doesNotMatch(line, /healthy/);
  });
});

topic("envelope", () => {
  const PIPELINE = {
    enrichment: [{ run: `echo '{"owner": "ann"}'` }],
    scoring: { rules: [{ match: {}, importance: "high", reason: "always" }] },
  };
  const envelope = (attempt) => ({
    seq: 1,
    attempt,
    event: event("a"),
    importance: "high",
    reason: "always",
    enrichment: { owner: "ann" },
  });

  scenario("it wraps the event for the sinks that ask, and counts attempts", async (box) => {
    const handler = await startHandler(box, { answer: inTurn(500) });
    const options = { envelope: true, retry: { initial_interval: "1ms" } };
    const sinks = [
      recorder("bare"),
      recorder("wrapped", { ...options, command: "cat >> wrapped; [ $KITE_ATTEMPT = 2 ]" }),
      handler.sink(options),
      { type: "stdout", envelope: true },
    ];
    const run = await runInput(box, { ...PIPELINE, sinks }, [event("a")]);
    const parsed = (texts) => texts.map((text) => JSON.parse(text));
    assert.deepEqual(parsed(box.lines("bare")), [event("a")]);
    assert.deepEqual(parsed(run.lines), [envelope(1)]);
    assert.deepEqual(parsed(box.lines("wrapped")), [envelope(1), envelope(2)]);
    assert.deepEqual(parsed(handler.requests.map(({ body }) => body)), [envelope(1), envelope(2)]);
  });

  scenario("it is one line, keeps the event's digits, and has nulls for what is unknown", async (box) => {
    const text = rawEvent("a", '{\n  "n": 18446744073709551616,\n  "price": 1.50\n}');
    const { lines } = await runInput(box, { sink: { type: "stdout", envelope: true } }, [text]);
    assert.equal(lines.length, 1);
    assert.ok(lines[0].includes('{"n":18446744073709551616,"price":1.50}'), lines[0]);
    const { importance, reason, enrichment } = JSON.parse(lines[0]);
    assert.deepEqual([importance, reason, enrichment], ["normal", null, null]);
  });
});
