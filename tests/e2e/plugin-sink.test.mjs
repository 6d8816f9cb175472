import assert from "node:assert/strict";
import fs from "node:fs";
import { event, idsOf, padding, series, textOf } from "./support/events.mjs";
import { runInput, runQueued, startKite } from "./support/kite.mjs";
import { buildPlugin, SDK } from "./support/plugin.mjs";
import { outputOf, Program } from "./support/program.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { reload } from "./support/reload.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { until } from "./support/until.mjs";

const STDOUT = { type: "stdout", json: true };

const BROKEN_BUILDS = {
  "no entry": ["-Dkite_sink_entry=another_name", /does not export the symbol kite_sink_entry/],
  "an undefined symbol": ["-Dstrdup=not_anywhere", /cannot be loaded: .*undefined symbol: not_anywhere/],
  "another version": ["-DABI_VERSION=2", /built for version 2 .* has version 1/],
  "too small a struct": ["-DSIZE=16", /gives 16 as its size/],
  "no deliver": ["-DDELIVER=NULL", /has no deliver function/],
  "an initializer that hangs": ["-DHANG_AT_LOAD", /did not load within 5s/],
};

// Node has no Unix datagram sockets.
const SYSLOG_DAEMON = `
import socket
listener = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
listener.bind("log.sock")
while True:
    print(listener.recv(1 << 20).decode(), flush=True)
`;

async function assertRefused(box, sink, message) {
  const run = await runInput(box, { sink }, series(1));
  assert.equal(run.status, 1);
  assert.match(run.stderr, message);
  assert.ok(run.stderr.includes(`sink default: the plugin ${sink.path}`), run.stderr);
}

/** A second signal skips the wait for attempts under way. */
async function stopInAHurry(kite) {
  kite.child.kill("SIGTERM");
  await kite.logged(/stopping/);
  return kite.stop();
}

topic("the plugin sink", () => {
  scenario("opens, delivers in order, and closes", async (box) => {
    const plugin = await buildPlugin(box);
    const events = [...series(200), event("large", padding(3_000_000))];
    const config = { text: "café\n", nested: { a: [1] }, nothing: null };
    // A bare name is a file in the working directory too.
    const run = await runInput(box, { sink: plugin.sink({ config, path: "librecorder.so" }) }, events);
    assert.equal(run.status, 0);
    assert.deepEqual(plugin.lines, events.map(textOf));
    const call = ({ id, type, source }, index) => `deliver ${id} #${index + 1} attempt 1 normal ${type} ${source}`;
    assert.deepEqual(plugin.calls, ["open", ...events.map(call), "close"]);
    const json = JSON.stringify({ files: "recorder", ...config });
    assert.equal(box.read("recorder.config"), `${json}\nrecorder\ncafé\n\n{"a":[1]}\n`);
  });

  scenario("a plugin with a larger struct, from a later header, works and gets envelopes", async (box) => {
    const plugin = await buildPlugin(box, { flags: ["-DSIZE=sizeof(kite_sink_plugin)+16"] });
    await runInput(box, { sink: { type: "plugin", name: "recorder", path: plugin.library, envelope: true } }, series(1));
    assert.deepEqual(JSON.parse(plugin.lines[0]).event, event("e1"));
    assert.equal(box.read("recorder.config"), "{}\n");
  });

  for (const [verdict, message, expected] of [
    ["delivered", "stored", ["delivered", 1, "stored"]],
    ["failed", "try later", ["failed", 2, "try later"]],
    ["failed", "x".repeat(600), ["failed", 2, "x".repeat(511)]],
    ["rejected", "", ["failed", 1, "the plugin gave no reason"]],
    ["skipped", "not for me", ["filtered", 1, "not for me"]],
    [-7, "", ["failed", 2, "the plugin returned -7, which is no verdict"]],
  ]) {
    scenario(`the verdict ${verdict}, with a message of ${message.length} bytes`, async (box) => {
      const plugin = await buildPlugin(box);
      plugin.answer(verdict, message);
      await runQueued(box, { sink: plugin.sink({ retry: { max_attempts: 2, initial_interval: "0s" } }) }, series(1));
      const [{ status, attempts, reason }] = (await queue.show(box, 1)).deliveries;
      assert.deepEqual([status, attempts, reason], expected);
    });
  }

  scenario("while it is unavailable, events wait and use no attempt", async (box) => {
    const [relay, plugin] = [await startRelay(box), await buildPlugin(box)];
    plugin.answer("unavailable", "come back soon", 10);
    const kite = await startKite(box, relay, { sink: plugin.sink({ retry: { max_attempts: 1 } }) });
    relay.publish(...series(3));
    await kite.logged(/unavailable.*come back soon/);
    // At kite's own pace this many would take longer than the test waits.
    await plugin.entered("deliver e1", 15);
    plugin.heal();
    assert.deepEqual(idsOf(await plugin.received(3)), ["e1", "e2", "e3"]);
  });

  scenario("a file that is missing or no library stops the start", async (box) => {
    await assertRefused(box, { type: "plugin", path: "./missing.so" }, /cannot be loaded: .*No such file/);
    await assertRefused(box, { type: "plugin", path: "./kite.json" }, /cannot be loaded/);
  });

  for (const [what, [flag, message]] of Object.entries(BROKEN_BUILDS)) {
    scenario(`a library with ${what} stops the start`, async (box) => {
      const plugin = await buildPlugin(box, { flags: [flag] });
      await assertRefused(box, plugin.sink(), message);
      assert.deepEqual(plugin.calls, []);
    });
  }

  scenario("a failing open stops the start, and nothing is closed", async (box) => {
    const plugin = await buildPlugin(box);
    plugin.failOpen("no such table");
    await assertRefused(box, plugin.sink(), /failed to open: no such table/);
    assert.deepEqual(plugin.calls, ["open"]);
  });

  scenario("a slow open holds up no other sink, and its events follow", async (box) => {
    const [relay, plugin] = [await startRelay(box), await buildPlugin(box)];
    plugin.hang("open");
    const kite = await startKite(box, relay, { sinks: [plugin.sink(), STDOUT] });
    relay.publish(...series(3));
    await kite.printed(3);
    await kite.logged(/unavailable.*still opening/);
    plugin.heal();
    assert.deepEqual(idsOf(await plugin.received(3)), ["e1", "e2", "e3"]);
  });

  scenario("a slow open that fails ends kite", async (box) => {
    const plugin = await buildPlugin(box);
    plugin.hang("open");
    plugin.failOpen("no such table");
    const kite = await startKite(box, await startRelay(box), { sink: plugin.sink() });
    plugin.heal();
    assert.equal(await kite.ended(), 1);
    assert.match(kite.stderr, /failed to open: no such table/);
  });

  scenario("after a reload, a slow open that fails makes the sink unavailable until it works", async (box) => {
    const [relay, plugin] = [await startRelay(box), await buildPlugin(box)];
    const kite = await startKite(box, relay, { sinks: [STDOUT] });
    plugin.hang("open");
    plugin.failOpen("no such table");
    assert.ok(await reload(box, kite, { sinks: [STDOUT, plugin.sink({ retry: { max_attempts: 1 } })] }));
    relay.publish(...series(2));
    await kite.printed(2);
    plugin.heal();
    await until(async () => (await queue.stats(box)).sinks.some((sink) => /no such table/.test(sink.unavailable)));
    await plugin.entered("open", 2);
    box.remove("recorder.open-answer");
    await queue.reaches(box, "delivered", 2);
    assert.deepEqual(plugin.ids, ["e1", "e2"]);
  });

  scenario("a library that never loads has the reload refused, and then ends kite rather than hang it", async (box) => {
    const [relay, plugin] = [await startRelay(box), await buildPlugin(box, { flags: ["-DHANG_AT_LOAD"] })];
    const kite = await startKite(box, relay, { sinks: [STDOUT] });
    assert.ok(!(await reload(box, kite, { sinks: [STDOUT, plugin.sink()] })));
    await kite.logged(/did not load within 1s/);
    relay.publish(event("after"));
    assert.equal(await kite.ended(), 1);
    assert.match(kite.stderr, /cannot go on while it loads/);
  });

  scenario("a refused library can be mended, and one in use needs a restart", async (box) => {
    const [relay, plugin] = [await startRelay(box), await buildPlugin(box, { flags: ["-DDELIVER=NULL"] })];
    const replace = async () => {
      const { library } = await buildPlugin(box, { name: "new" });
      fs.renameSync(box.path(library), box.path(plugin.library));
    };
    const kite = await startKite(box, relay);
    assert.ok(!(await reload(box, kite, { sink: plugin.sink() })));
    await replace();
    assert.ok(await reload(box, kite, { sink: plugin.sink() }));
    relay.publish(event("mended"));
    await queue.reaches(box, "delivered", 1);
    assert.doesNotMatch(kite.stderr, /needs a restart/);
    await replace();
    assert.ok(await reload(box, kite, { sink: plugin.sink() }));
    await kite.logged(/a changed library needs a restart/);
  });

  scenario("nothing piles up behind a call that timed out, and its twin goes on", async (box) => {
    const [relay, plugin] = [await startRelay(box), await buildPlugin(box)];
    const twin = plugin.twin("twin");
    plugin.hang();
    const options = { timeout: "500ms", retry: { max_attempts: 3, initial_interval: "0s" } };
    const kite = await startKite(box, relay, { sinks: [plugin.sink(options), twin.sink({ name: "twin" })] });
    relay.publish(...series(20));
    await kite.logged(/unavailable.*still in a call that timed out/);
    await twin.received(20);
    assert.equal(plugin.calls.length, 2);
    plugin.heal();
    await queue.reaches(box, "delivered", 20);
    assert.match(plugin.calls[2], /^deliver e1 #1 attempt 2/);
    assert.deepEqual(plugin.ids, ["e1", ...idsOf(series(20))]);
  });

  scenario("a stop leaves a hung call behind, and the next run delivers its event", async (box) => {
    const [relay, plugin] = [await startRelay(box), await buildPlugin(box)];
    plugin.hang();
    const kite = await startKite(box, relay, { sink: plugin.sink() });
    relay.publish(...series(2));
    await plugin.entered("deliver");
    assert.equal(await stopInAHurry(kite), 0);
    assert.ok(!plugin.calls.includes("close"));
    plugin.heal();
    await startKite(box, relay, { sink: plugin.sink() });
    assert.deepEqual(idsOf(await plugin.received(2)), ["e1", "e2"]);
  });

  for (const call of ["open", "close"]) {
    scenario(`a hung ${call} does not keep kite from stopping`, async (box) => {
      const plugin = await buildPlugin(box);
      plugin.hang(call);
      const kite = await startKite(box, await startRelay(box), { sink: plugin.sink() });
      assert.equal(await kite.stop(), 0);
      assert.match(kite.stderr, /left behind/);
    });
  }

  scenario("the example builds outside the tree against the installed SDK, and reaches syslog", async (box) => {
    fs.cpSync(SDK, box.path("sdk"), { recursive: true });
    await outputOf(box, ["meson", "setup", "--prefix", box.path("prefix"), "sdk/build", "sdk"]);
    await outputOf(box, ["meson", "install", "-C", "sdk/build"]);
    fs.copyFileSync(box.path("sdk/examples/syslog.c"), box.path("syslog.c"));
    fs.rmSync(box.path("sdk"), { recursive: true });
    const compile = "cc -shared -fPIC $(pkg-config --cflags kite-sink-sdk) syslog.c -o libkite-syslog.so";
    await outputOf(box, ["sh", "-c", compile], { env: { PKG_CONFIG_PATH: box.path("prefix/share/pkgconfig") } });

    const sink = (config) => ({ type: "plugin", path: "./libkite-syslog.so", config: { socket: "log.sock", ...config } });
    await assertRefused(box, sink({ facility: "local8" }), /facility is not .*: local8/);
    await assertRefused(box, sink({ tga: "x" }), /key is not .*: tga/);

    const relay = await startRelay(box);
    const scoring = { rules: [{ match: { type: "com.example.fire" }, importance: "critical" }] };
    const kite = await startKite(box, relay, { sink: sink({ tag: "hooks", facility: "local3" }), scoring });
    const [plain, urgent] = [event("plain"), event("urgent", { type: "com.example.fire" })];
    relay.publish(plain, event("large", padding(8 << 20)), urgent);
    await kite.logged(/unavailable.*log\.sock: No such file/);
    const daemon = new Program(box, ["python3", "-c", SYSLOG_DAEMON], { env: process.env });
    const line = (priority, sent) => `<${priority}>hooks[${kite.pid}]: ${textOf(sent)}`;
    assert.deepEqual(await daemon.printed(2), [line(19 * 8 + 5, plain), line(19 * 8 + 2, urgent)]);
    await kite.logged(/#2 is a dead letter after 1 attempt: .*Message too long/);
    assert.equal(await kite.stop(), 0);
  });
});
