import assert from "node:assert/strict";
import { socketSink } from "./support/consumer.mjs";
import { event, idsOf } from "./support/events.mjs";
import { runInput, spawnKite } from "./support/kite.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";

const PLAIN = `{\n  "name": "test",\n  "sink": { "type": "stdout", "json": true }\n}\n`;
const withKeys = (text) => PLAIN.replace("{\n", `{\n  ${text},\n`);

const ACCEPTED = {
  "a byte-order mark": `\ufeff${PLAIN}`,
  "little-endian UTF-16": Buffer.from(`\ufeff${PLAIN}`, "utf16le"),
  "big-endian UTF-16": Buffer.from(`\ufeff${PLAIN}`, "utf16le").swap16(),
  "CRLF line ends": PLAIN.replaceAll("\n", "\r\n"),
  comments: `// why\n${withKeys(`/* a "quote" */ "subscriptions": [{ "source": "https://example.test" }]`)}// end`,
  "trailing commas": `{ "name": "test", "subscriptions": [{ "type": "ping", },], "sink": { "type": "stdout", "json": true }, }`,
  $schema: withKeys(`"$schema": "./kite.schema.json"`),
  "enumerated values in any case": { sink: { type: "STDOUT", json: true, importance: "Normal" } },
  "every form of duration": {
    enrichment: ["500ms", "30s", "5m", "1h30m", "7d"].map((timeout) => ({
      match: { type: "x" },
      run: "true",
      timeout,
    })),
  },
  "capitals in a URL or an actor": { filters: { drop: [{ source: "https://github.com/Octo/*", actor: "Ann" }] } },
  "a count as a number": { queue: { max_size: 1000 } },
  "a count as a string": { queue: { max_size: "1000" } },
  "a count with underscores": { queue: { max_size: "1_000" } },
};

const REFUSED = {
  "no name": [{ name: undefined }, /error: .*name/],
  "no sink": [{ sink: undefined }, /error: .*sink/],
  "an unknown sink type": [{ sink: { type: "pigeon" } }, /error: sink\.type: .*stdout/],
  "a proxy without a target": [{ sink: { type: "proxy" } }, /error: sink.*target/],
  "a target that is no HTTP URL": [{ sink: { type: "proxy", target: "file:///x" } }, /error: sink\.target/],
  "a value of the wrong type": [{ sink: { type: "stdout", json: [] } }, /error: sink\.json: .*(true|boolean)/],
  "an unknown importance": [{ scoring: { default_importance: "urgent" } }, /default_importance: .*critical/],
  "a bad duration": [{ queue: { retention: "soon" } }, /error: queue\.retention: .*duration/],
  "a negative count": [{ queue: { max_size: -1 } }, /error: queue\.max_size/],
  "an unknown key in a rule": [{ filters: { drop: [{ colour: "red" }] } }, /error: filters\.drop.*colour/],
  "a key close to a known one": [{ filtres: {} }, /error: filtres: .*filters/],
  "a duplicate key": [withKeys(`"name": "other"`), /kite\.json:3:3: error: name: .*(duplicate|twice)/i],
  "an unknown operator": [{ filters: { drop: [{ where: { "data.n": { above: 1 } } }] } }, /error: .*above/],
  "a bad regular expression": [
    { filters: { drop: [{ where: { subject: { regex: "(" } } }] } },
    /error: filters\.drop\[0\]\.where\.subject/,
  ],
  "broken JSON": [PLAIN.replace("true", "tru"), /kite\.json:3:\d+: error/],
  "text after the end": [`${PLAIN}{}`, /kite\.json:5:1: error/],
  "a NUL in a string": [{ name: "a\0b" }, /error: name: .*\\u0000/],
  "an empty file": ["", /kite\.json.*error/],
  "more than 1 MiB": [PLAIN + " ".repeat(1 << 20), /kite\.json.*limit/],
};

const keeping = (rule) => ({ filters: { keep_only: [rule] } });

const WARNED_OF = {
  "a drop rule with nothing in it": [{ filters: { drop: [{}] } }, /drop\[0\]: .*every event/],
  "a drop rule with only an empty where": [{ filters: { drop: [{ where: {} }] } }, /drop\[0\]: .*every event/],
  "concurrency on stdout": [{ sink: { type: "stdout", concurrency: 2 } }, /sink\.concurrency: .*no effect/],
  "a timeout on stdout": [{ sink: { type: "stdout", timeout: "1s" } }, /sink\.timeout: .*no effect/],
  "concurrency on a socket": [{ sink: socketSink({ concurrency: 2 }) }, /sink\.concurrency: .*no effect/],
  "capitals in a source name": [keeping({ source: "GitHub" }), /source: .*capital/],
  "spaces around a source": [keeping({ source: " github" }), /source: .*white space/],
  "a period after a source": [keeping({ source: "github." }), /source: .*period/],
  "full-width letters in a source": [keeping({ source: "\uff47ithub" }), /source: .*full-width/],
  "capitals in a subscription": [{ subscriptions: [{ source: "GitHub" }] }, /source: .*capital/],
};

topic("reading the manifest", () => {
  for (const [what, manifest] of Object.entries(ACCEPTED)) {
    scenario(`accepts ${what}`, async (box) => {
      const run = await runInput(box, manifest, [event("a")]);
      assert.equal(run.status, 0);
      assert.deepEqual(idsOf(run.lines), ["a"]);
      assert.doesNotMatch(run.stderr, /warning:/);
    });
  }

  for (const [what, [manifest, diagnostic]] of Object.entries(REFUSED)) {
    scenario(`refuses ${what}`, async (box) => {
      const run = await runInput(box, manifest, [event("a")]);
      assert.equal(run.status, 2);
      assert.match(run.stderr, diagnostic);
      assert.equal(run.stdout, "");
    });
  }

  scenario("lists every error with its place, before anything connects", async (box) => {
    const manifest = [
      `{ "name": "test",`,
      `  "sink": { "type": "stdout" },`,
      `  "filters": { "drop": [{`,
      `    "tpye": "com.github.ping" }] },`,
      `  "queue": {`,
      `      "retention": "soon" } }`,
    ].join("\n");
    const relay = await startRelay(box);
    const kite = spawnKite(box, relay, manifest);
    assert.equal(await kite.ended(), 2);
    assert.match(kite.stderr, /kite\.json:4:5: error: filters\.drop\[0\]\.tpye: .*type/);
    assert.match(kite.stderr, /kite\.json:6:(7|20): error: queue\.retention/);
    assert.equal(relay.sockets.length, 0);
  });

  scenario("warns of any other unknown key, and runs", async (box) => {
    const run = await runInput(box, withKeys(`"maintained_by": "platform"`), [event("a")]);
    assert.equal(run.status, 0);
    assert.match(run.stderr, /kite\.json:2:3: warning: maintained_by/);
    assert.deepEqual(idsOf(run.lines), ["a"]);
  });

  for (const [what, [manifest, warning]] of Object.entries(WARNED_OF)) {
    scenario(`warns of ${what}`, async (box) => {
      const run = await runInput(box, manifest, []);
      assert.equal(run.status, 0);
      assert.match(run.stderr, new RegExp(`warning: .*${warning.source}`));
    });
  }
});
