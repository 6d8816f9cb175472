import assert from "node:assert/strict";
import { event } from "./support/events.mjs";
import { kiteCommand, runQueued, writeManifest } from "./support/kite.mjs";
import * as queue from "./support/queue.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { explained, resource } from "./support/trial.mjs";

const EVENT = event("e1", { data: { domain: "example.test", nothing: null, list: [1, { a: 2 }] } });
const shell = (line, options) => ({ command: "sh", args: ["-c", line], ...options });
const writeOperation = (box, spec) => box.write("op.yaml", JSON.stringify(resource("Operation", "op", spec)));

/** The enrichment that the sink gets from an operation, and the event's history as text. */
async function enrich(box, spec, hook) {
  writeOperation(box, spec);
  const manifest = { sink: { type: "stdout", json: true, envelope: true }, enrichment: [{ operation: "op.yaml", ...hook }] };
  const run = await runQueued(box, manifest, JSON.stringify(EVENT, null, 2));
  assert.deepEqual([run.status, run.lines.length], [0, 1]);
  return { enrichment: JSON.parse(run.stdout).enrichment, history: JSON.stringify(await queue.show(box, 1)) };
}

topic("an Operation as a hook", () => {
  scenario("runs without a shell, and gives text when asked to", async (box) => {
    const args = ["<%s>\\n", "$HOME; touch x", "*", "", 5];
    const { enrichment } = await enrich(box, { script: { command: "printf", args, parseStdoutAsJson: false } });
    assert.deepEqual(enrichment, { stdout: "<$HOME; touch x>\n<*>\n<>\n<5>" });
  });

  scenario("gets the event, and its output is the enrichment, unless it says otherwise", async (box) => {
    assert.deepEqual((await enrich(box, { script: { command: "cat" } })).enrichment, EVENT);
  });

  scenario("paramBindings build one line of stdin", async (box) => {
    const paths = { domain: "$.data.domain", item: "$.data.list[1]", nothing: "$.data.nothing", absent: "$.no", all: "$" };
    const paramBindings = Object.fromEntries(Object.entries(paths).map(([name, path]) => [name, { from: "input", path }]));
    const { enrichment } = await enrich(box, { script: { command: "head", args: ["-n", "1"] }, paramBindings });
    assert.deepEqual(enrichment, { domain: "example.test", item: { a: 2 }, nothing: null, all: EVENT });
  });

  scenario("resultMapping picks from any JSON, and skips what is optional and absent", async (box) => {
    const resultMapping = {
      first: { from: "$.stdout[0].name" },
      all: { from: "$.stdout" },
      second: { from: "$.stdout[1].name", optional: true },
    };
    const { enrichment } = await enrich(box, { script: { command: "echo", args: ['[{"name": "a"}]'] }, resultMapping });
    assert.deepEqual(enrichment, { first: "a", all: [{ name: "a" }] });
  });

  for (const [name, spec, why, hook] of [
    ["lacks a mapped path", { script: shell("echo {}"), resultMapping: { a: { from: "$.stdout.b" } } }, /no \$\.stdout\.b/],
    ["prints no JSON", { script: shell("echo hello") }, /not JSON/],
    ["is not there", { script: { command: "./missing" } }, /missing/],
    ["outlasts timeoutMs", { script: shell("sleep 60"), timeoutMs: 50 }, /timed out after 50ms/],
    ["outlasts the hook's timeout", { script: shell("sleep 60"), timeoutMs: 60_000 }, /after 70ms/, { timeout: "70ms" }],
  ]) {
    scenario(`the event goes on, with a note, if the script ${name}`, async (box) => {
      const { enrichment, history } = await enrich(box, spec, hook);
      assert.equal(enrichment, null);
      assert.match(history, new RegExp(`enrichment\\[0\\] failed: [^"]*${why.source}`));
    });
  }

  for (const [maxAttempts, runs, expected] of [[undefined, 1, null], [2, 2, null], [5, 3, { ok: true }]]) {
    scenario(`with maxAttempts ${maxAttempts}, a script that fails twice is run ${runs} times`, async (box) => {
      const script = shell(`cat >> runs; [ $(wc -l < runs) -ge 3 ] && echo '{"ok": true}'`);
      const { enrichment } = await enrich(box, { script, retry: { maxAttempts, initialIntervalMs: 1 } });
      assert.deepEqual([enrichment, box.lines("runs").length], [expected, runs]);
    });
  }

  scenario("text that is not UTF-8 still makes JSON", async (box) => {
    const { enrichment } = await enrich(box, { script: shell("printf 'a\\377\\0b'", { parseStdoutAsJson: false }) });
    assert.deepEqual(enrichment, { stdout: "a\ufffd\0b" });
  });

  scenario("feeds scoring, in kite explain too", async (box) => {
    writeOperation(box, { script: shell(`echo '["src/a.c"]'`), resultMapping: { changed_files: { from: "$.stdout" } } });
    writeManifest(box, { enrichment: [{ operation: "op.yaml" }], scoring: { rules: [{ paths: ["src/*"], importance: "high" }] } });
    assert.equal((await explained(box, ["-"], { stdin: JSON.stringify(EVENT) }))[0].importance, "high");
  });

  scenario("what kite cannot run is refused at load, by file and line", async (box) => {
    writeManifest(box, { enrichment: [{ operation: "op.yaml" }, { operation: "gone.yaml" }, { operation: "op.yaml", run: "x" }] });
    box.write(
      "op.yaml",
      `apiVersion: kora/v1
kind: Operation
metadata: {name: lookup}
spec:
  script: {command: node}
  bindings:
    extensions:
      crm: {name: crm-primary, functions: [lookupCompany]}
  paramBindings:
    key: {from: secret}
  resultMapping:
    company: {from: $.company}
`,
    );
    const { status, stderr } = await kiteCommand(box, ["validate"]);
    assert.equal(status, 2);
    for (const error of [
      /op\.yaml:8:\d+: error: .*the extension "crm"/,
      /op\.yaml:10:\d+: error: .*input.*"secret"/,
      /op\.yaml:12:\d+: error: .*\$\.stdout/,
      /kite\.json:\d+:\d+: error: enrichment\[1\]\.operation: cannot read gone\.yaml/,
      /kite\.json:\d+:\d+: error: enrichment\[2\].*run/,
    ]) {
      assert.match(stderr, error);
    }
  });
});
