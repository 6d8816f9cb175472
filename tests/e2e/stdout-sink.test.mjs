import assert from "node:assert/strict";
import fs from "node:fs";
import { event, githubEvent, padding, rawEvent, series, textOf } from "./support/events.mjs";
import { KITE, runInput, runQueued, startKite, writeManifest } from "./support/kite.mjs";
import { outputOf, runToEnd } from "./support/program.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { wholeLines } from "./support/sandbox.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { after } from "./support/system.mjs";

const stdout = (options) => ({ sink: { type: "stdout", ...options } });

topic("the stdout sink", () => {
  scenario("a summary line has the local time, a seq that finds the event, the type and the summary", async (box) => {
    const events = [event("first"), githubEvent("push", "push", {}, { kitesummary: "ann pushed 2 commits" })];
    const hourInTokyo = () => String((new Date().getUTCHours() + 9) % 24).padStart(2, "0");
    const hours = [hourInTokyo()];
    const run = await runQueued(box, stdout(), events, { env: { TZ: "JST-9" } });
    hours.push(hourInTokyo());

    const line = /^\[(\d\d):\d\d:\d\d\] #(\d+) com\.github\.push {2}ann pushed 2 commits$/;
    assert.match(run.lines[1], line);
    const [, hour, seq] = line.exec(run.lines[1]);
    assert.ok(hours.includes(hour), `hour ${hour}, expected ${hours}`);
    assert.equal((await queue.show(box, seq)).id, "push");
  });

  scenario("compact prints the summary, or the type", async (box) => {
    const run = await runInput(box, stdout({ compact: true }), [event("a", { kitesummary: "héllo 😀" }), event("b")]);
    assert.deepEqual(run.lines, ["héllo 😀", "com.example.ping"]);
  });

  scenario("control characters cannot forge a line or reach the terminal", async (box) => {
    const text = "one\ntwo\r\u001b[2J\u0007\u009bend";
    const run = await runInput(box, stdout(), [event("a", { type: text, kitesummary: text })]);
    assert.equal(run.lines.length, 1);
    assert.match(run.lines[0], /one.+two.+end/);
    assert.doesNotMatch(run.lines[0], /\p{Cc}/u);
  });

  scenario("json strips white space between tokens, and changes nothing else", async (box) => {
    const indented = rawEvent("a", `{\n\t"z" : 1.50,\r\n "a": [ "x  y \\" \\u00e9\\/", 1E3 ]\n}`);
    const run = await runInput(box, stdout({ json: true }), [indented]);
    assert.deepEqual(run.lines, [rawEvent("a", `{"z":1.50,"a":["x  y \\" \\u00e9\\/",1E3]}`)]);
  });

  scenario("output can be appended to a file", async (box) => {
    writeManifest(box, {});
    box.write("out", "earlier\n");
    await runToEnd(box, ["sh", "-c", '"$0" run --input - >> out', KITE], { stdin: textOf(event("a")) });
    assert.deepEqual(box.lines("out"), ["earlier", textOf(event("a"))]);
  });

  scenario("a closed pipe ends kite quietly", async (box) => {
    const lines = series(200, () => padding(10_000)).map(textOf);
    writeManifest(box, {});
    box.write("input", lines.join("\n"));
    const run = await runToEnd(box, ["sh", "-c", '{ "$0" run --input input; echo $? > status; } | head -n 1', KITE]);
    assert.deepEqual(run.lines, lines.slice(0, 1));
    assert.deepEqual(box.lines("status"), ["0"]);
    assert.doesNotMatch(run.stderr, /ERROR|dead letter/);
  });

  scenario("a write that stops in mid-line spoils no other line, and repeats none", async (box) => {
    const LIMIT_BYTES = 20_000_000;
    // A sparse file, so that the queue's own files stay far below the limit.
    box.write("out", "");
    fs.truncateSync(box.path("out"), LIMIT_BYTES - 250);
    const relay = await startRelay(box);
    const wrapper = [...after("exec >> out"), "prlimit", `--fsize=${LIMIT_BYTES}:unlimited`];
    const kite = await startKite(box, relay, {}, { wrapper });
    const events = series(6);
    relay.publish(...events);
    await kite.logged(/unavailable.*stdout/);
    await outputOf(box, ["prlimit", "--pid", String(kite.pid), "--fsize=unlimited"]);
    await queue.reaches(box, "delivered", 6);
    const lines = wholeLines(box.read("out").slice(LIMIT_BYTES - 250));
    const [fragment] = lines.splice(2, 1);
    assert.deepEqual(lines, events.map(textOf));
    assert.ok(lines[2].startsWith(fragment));
  });
});
