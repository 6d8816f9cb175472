import assert from "node:assert/strict";
import fs from "node:fs";
import { connectConsumer, socketSink } from "./support/consumer.mjs";
import { event, githubEvent, idsOf, series } from "./support/events.mjs";
import { startHandler } from "./support/handler.mjs";
import { startKite } from "./support/kite.mjs";
import { buildPlugin } from "./support/plugin.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { askToReload, reload } from "./support/reload.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { until } from "./support/until.mjs";

const STDOUT = { type: "stdout", json: true };

topic("reloading", () => {
  scenario("row 23: the last good manifest stays in force", async (box) => {
    const relay = await startRelay(box);
    const kite = await startKite(box, relay);
    assert.ok(await reload(box, kite, { sink: STDOUT, filters: { drop: [{ source: "github" }] } }));
    for (const [manifest, why] of [
      ['{"name": "test", ', /kite\.json:1:\d+/],
      [{ sink: { type: "stdot" } }, /stdot/],
      [{ name: "other", sink: STDOUT }, /needs a restart/],
    ]) {
      assert.ok(!(await reload(box, kite, manifest)));
      await kite.logged(why);
    }
    box.remove("kite.json");
    kite.child.kill("SIGHUP");
    await kite.logged(/refused/, 4);
    relay.publish(githubEvent("dropped", "push"), event("kept"));
    assert.deepEqual(idsOf(await kite.printed(1)), ["kept"]);
    assert.equal(relay.connections.length, 1);
  });

  scenario("a flow of events loses and repeats nothing while every part changes", async (box) => {
    const [relay, handler] = [await startRelay(box), await startHandler(box)];
    const version = (n) => ({
      subscriptions: [{ source: "example" }, { source: `extra-${Math.floor(n / 2)}` }],
      filters: { drop: [{ type: `com.example.noise${n}` }] },
      enrichment: n % 3 === 2 ? [] : [{ match: { where: { subject: "hooked" } }, run: `echo '{"version":${n}}'` }],
      sinks: [
        socketSink({ name: "steady" }),
        handler.sink({ name: "web", headers: { "x-version": String(n) } }),
        { name: "log", type: "file", path: `log${n}` },
        { name: "out", ...STDOUT, timeout: `${n + 1}h` },
        { name: "run", type: "exec", command: `echo $KITE_EVENT_ID >> runs # ${n}` },
      ],
    });
    const kite = await startKite(box, relay, version(0));
    const consumer = await connectConsumer(box);
    const [versions, perVersion] = [6, 40];
    const events = series(versions * perVersion, (n) => (n % 10 === 0 ? { subject: "hooked" } : {}));
    const unsent = [...events];
    for (let n = 1; n <= versions; n++) {
      relay.publish(...unsent.splice(0, perVersion / 2));
      await handler.received((n - 1) * perVersion + 1);
      const reloaded = reload(box, kite, version(n));
      for (const next of unsent.splice(0, perVersion / 2)) {
        relay.publish(next);
        await new Promise(setImmediate);
      }
      assert.ok(await reloaded);
    }
    await queue.reaches(box, "delivered", events.length);
    await kite.stop();
    const logged = Array.from({ length: versions + 1 }, (_, n) => box.lines(`log${n}`)).flat();
    const ids = idsOf(events);
    assert.deepEqual(idsOf(await consumer.received(ids.length)), ids);
    assert.deepEqual(handler.ids, ids);
    assert.deepEqual(idsOf(logged), ids);
    assert.deepEqual(idsOf(kite.lines), ids);
    assert.deepEqual(box.lines("runs"), ids);
    assert.ok(new Set(handler.requests.map(({ headers }) => headers["x-version"])).size >= versions);
  });

  scenario("new subscriptions, hooks and scores apply to the next event", async (box) => {
    const relay = await startRelay(box, { honourScopes: true });
    const sink = { ...STDOUT, envelope: true };
    const kite = await startKite(box, relay, { sink, subscriptions: [{ source: "stripe" }] });
    await reload(box, kite, {
      sink,
      subscriptions: [{ source: "github" }],
      enrichment: [{ match: {}, run: `echo '{"new":true}'` }],
      scoring: { default_importance: "high" },
    });
    await kite.logged(/\bsubscribed/, 2);
    relay.publish(githubEvent("push", "push"));
    const { importance, enrichment } = JSON.parse((await kite.printed(1))[0]);
    assert.deepEqual([importance, enrichment], ["high", { new: true }]);
  });

  scenario("a sink that cannot open rolls the whole reload back", async (box) => {
    const relay = await startRelay(box);
    const steady = socketSink({ name: "steady" });
    const kite = await startKite(box, relay, { sinks: [steady, { name: "log", type: "file", path: "old" }] });
    const consumer = await connectConsumer(box);
    box.write("in-the-way", "");
    const sinks = [steady, { name: "log", type: "file", path: "new" }, socketSink({ name: "bad", path: "in-the-way" })];
    relay.publish(event("before"));
    assert.ok(!(await reload(box, kite, { sinks, filters: { drop: [{ source: "example" }] } })));
    await kite.logged(/in-the-way/);
    relay.publish(event("after"));
    await queue.reaches(box, "delivered", 2);
    assert.deepEqual(idsOf(await consumer.received(2)), ["before", "after"]);
    assert.deepEqual([idsOf(box.lines("old")), box.read("new")], [["before", "after"], ""]);
  });

  scenario("an admin address that is taken rolls it back too", async (box) => {
    const relay = await startRelay(box);
    const kite = await startKite(box, relay, { admin: { listen: "127.0.0.1:0" } });
    assert.ok(!(await reload(box, kite, { sink: STDOUT, admin: { listen: relay.address } })));
    const [url] = /http:\S+/.exec((await kite.logged(/admin: listening/, 2))[1]);
    assert.match(await (await fetch(`${url}/metrics`)).text(), /^kite_reloads_total\{result="refused"\} 1$/m);
  });

  scenario("a running command is waited for, while the other sinks go on", async (box) => {
    const [relay, gate] = [await startRelay(box), box.gate()];
    const running = (command) => ({ sinks: [STDOUT, { type: "exec", command }] });
    const kite = await startKite(box, relay, running(`touch began; ${gate.wait}; echo old $KITE_EVENT_ID >> runs`));
    relay.publish(event("first"));
    await until(() => box.exists("began"));
    askToReload(box, kite, running("echo new $KITE_EVENT_ID >> runs"));
    await kite.logged(/reload waits for sink exec/);
    relay.publish(event("second"));
    await kite.printed(2);
    gate.open();
    await queue.reaches(box, "delivered", 2);
    assert.deepEqual(box.lines("runs"), ["old first", "new second"]);
  });

  scenario("a command that fails while a reload waits for it has used its attempt", async (box) => {
    const [relay, gate] = [await startRelay(box), box.gate()];
    const sink = { type: "exec", command: `echo ran >> runs; ${gate.wait}; exit 1`, retry: { max_attempts: 1 } };
    const kite = await startKite(box, relay, { sink });
    relay.publish(event("once"));
    await until(() => box.exists("runs"));
    askToReload(box, kite, { sink: { ...sink, timeout: "1h" }, surprise: true });
    await kite.logged(/surprise/);
    gate.open();
    await kite.logged(/reloaded/);
    await queue.reaches(box, "failed", 1);
    assert.deepEqual(box.lines("runs"), ["ran"]);
  });

  scenario("a removed sink leaves dead letters, and a new sink starts with new events", async (box) => {
    const relay = await startRelay(box);
    const kite = await startKite(box, relay, { sinks: [socketSink({ name: "old" })] });
    relay.publish(event("waited"));
    await relay.allAcked();
    await reload(box, kite, { sinks: [STDOUT] });
    await kite.logged(/sink old is no longer in the manifest: 1 event/);
    relay.publish(event("new"));
    await queue.reaches(box, "delivered", 1);
    assert.deepEqual(await queue.column(box, "status"), { waited: "failed", new: "delivered" });
    assert.ok(!box.exists(socketSink().path));
  });

  scenario("a hung sink does not hold up another that changes with it", async (box) => {
    const [relay, gate] = [await startRelay(box), box.gate()];
    const version = (path, command) => ({
      sinks: [
        { type: "file", path },
        { type: "exec", command },
      ],
    });
    const kite = await startKite(box, relay, version("old", `touch began; ${gate.wait}`));
    relay.publish(event("first"));
    await until(() => box.exists("began") && box.lines("old").length === 1);
    askToReload(box, kite, version("new", "true"));
    await kite.logged(/reload waits for sink exec/);
    relay.publish(event("meanwhile"));
    await until(() => box.lines("old").length === 2);
    gate.open();
    await kite.logged(/reloaded/);
    relay.publish(event("last"));
    await queue.reaches(box, "delivered", 3);
    assert.deepEqual([idsOf(box.lines("old")), idsOf(box.lines("new"))], [["first", "meanwhile"], ["last"]]);
  });

  scenario("a plugin's slow call is not repeated, and it closes before it opens anew", async (box) => {
    const [relay, plugin] = [await startRelay(box), await buildPlugin(box)];
    plugin.hang();
    const kite = await startKite(box, relay, { sink: plugin.sink() });
    relay.publish(...series(2));
    await plugin.entered("deliver");
    askToReload(box, kite, { sink: plugin.sink({ config: { version: 2 } }) });
    await kite.logged(/reload waits for sink/);
    plugin.heal();
    await queue.reaches(box, "delivered", 2);
    const calls = plugin.calls.map((call) => call.split(" #")[0]);
    assert.deepEqual(calls, ["open", "deliver e1", "close", "open", "deliver e2"]);
  });

  scenario("a rollback that fails is tried again, and the sink's events wait for it", async (box) => {
    const relay = await startRelay(box);
    const version = (path) => ({ sinks: [STDOUT, { type: "file", path }] });
    box.write("out/old", "");
    const kite = await startKite(box, relay, version("out/old"));
    fs.renameSync(box.path("out"), box.path("away"));
    box.write("out", "a file where the folder was");
    assert.ok(!(await reload(box, kite, version("out/new"))));
    await kite.logged(/cannot reopen all of the last good manifest/);
    relay.publish(event("waited"));
    await kite.printed(1);
    box.remove("out");
    fs.renameSync(box.path("away"), box.path("out"));
    await queue.reaches(box, "delivered", 1);
    assert.deepEqual(idsOf(box.lines("out/old")), ["waited"]);
  });
});
