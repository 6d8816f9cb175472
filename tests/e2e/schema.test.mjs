import assert from "node:assert/strict";
import fs from "node:fs";
import Ajv from "ajv";
import { documentedManifests, ROOT, validateDocumented } from "./support/documented.mjs";
import { KITE, kiteCommand } from "./support/kite.mjs";
import { outputOf } from "./support/program.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { operation, printedSchema } from "./support/trust.mjs";

const STDOUT = { type: "stdout" };
const URL = "http://127.0.0.1:9/in";
const withSink = (sink) => ({ sink });
const withSource = (source) => ({ sources: [source] });

/** Each is completed with a name and a sink. */
const GOOD = [
  {},
  { $schema: "./kite.schema.json" },
  { filters: null, routes: null, sinks: null, queue: { path: null } },
  { sink: undefined, sinks: [STDOUT, { type: "file", path: "a" }], routes: [{ to: ["file"] }] },
  { queue: { retention: "1h30m", dead_letter_retention: 0, max_size: "1_000", ack: "Stored" } },
  { filters: { drop: [{ where: { "data.n": { gte: 1 } } }], keep_only: [] } },
  { scoring: { rules: [{ importance: "HIGH", reason: "" }], dedup: { window: "0s", key: ["id"] } } },
  { enrichment: [{ run: "cat", timeout: "500ms" }, { operation: "operation.json" }] },
  { http: { listen: "[::1]:80" }, admin: { listen: ":7701" } },
  ...[
    { type: "StdOut", json: true },
    { type: "http", url: URL },
    { type: "proxy", target: URL, url: undefined, headers: { a: "" }, sign: { scheme: "github", secret_env: "S" } },
    { type: "exec", command: "cat", concurrency: 256, retry: { multiplier: 1.5, max_attempts: "3" } },
    { type: "socket", path: "a.sock", mode: "0660", ack: true },
    { type: "plugin", path: "a.so", config: { any: [null, {}] } },
    { type: "mcp_server", rate_limit: { max: 1, per: "1s" } },
  ].map(withSink),
  ...[
    { type: "relay", url: "wss://relay.test/ws" },
    { type: "github", secret_env: "S" },
    { type: "stripe", verify: { secretEnv: "S" } },
    { type: "webhook", token_env: "T" },
  ].map(withSource),
];

const BAD = [
  { name: undefined },
  { name: "" },
  { name: null },
  { sink: undefined },
  { sinks: [STDOUT] },
  { sink: undefined, sinks: [] },
  { filter: {} },
  { filters: [] },
  { filters: { drop: [{ sorce: "github" }] } },
  { filters: { drop: [null] } },
  { routes: [] },
  { routes: [{ match: {} }] },
  { queue: { retention: "7 moons" } },
  { queue: { retention: 7 } },
  { queue: { max_size: 0 } },
  { queue: { max_size: 1.5 } },
  { queue: { max_size: "many" } },
  { scoring: { rules: [{ importance: "urgent" }] } },
  { scoring: { dedup: { window: "1m", key: [] } } },
  { enrichment: [{}] },
  { enrichment: [{ run: "cat", operation: "operation.json" }] },
  { http: { listen: "http://localhost" } },
  ...[
    "stdout",
    {},
    { type: "stdot" },
    { type: "stdout", json: "yes" },
    { type: "exec" },
    { type: "EXEC", command: "" },
    { type: "exec", command: "cat", concurrency: 257 },
    { type: "exec", command: "cat", timeout: "0s" },
    { type: "exec", command: "cat", timeot: "1s" },
    { type: "exec", command: "cat", retry: { multiplier: 0.5 } },
    { type: "exec", command: "cat", debounce: { quiet: "1s" } },
    { type: "proxy" },
    { type: "proxy", target: "ftp://127.0.0.1/" },
    { type: "proxy", target: URL, url: URL },
    { type: "proxy", target: URL, headers: { a: 1 } },
    { type: "proxy", target: URL, bearer_env: "not a name" },
  ].map(withSink),
  ...[{ type: "github" }, { type: "slack", secret_env: null }, { type: "relay", url: URL }, STDOUT].map(withSource),
];

async function validatorOf(box, resource) {
  // Ajv would only log a schema whose types are loose.
  return new Ajv({ strictTypes: true }).compile(await printedSchema(box, resource));
}

topic("kite schema get", () => {
  scenario("kite.schema.json is current, and the example names it", async (box) => {
    const printed = await outputOf(box, [KITE, "schema", "get", "manifest"]);
    const committed = (name) => fs.readFileSync(ROOT + name, "utf8");
    assert.ok(committed("kite.schema.json") === printed, "run: build/kite schema get manifest > kite.schema.json");
    assert.equal(JSON.parse(committed("kite.example.json")).$schema, "./kite.schema.json");
  });

  for (const [isGood, table] of [
    [true, GOOD],
    [false, BAD],
  ]) {
    scenario(`Ajv and kite both ${isGood ? "take good" : "refuse bad"} manifests`, async (box) => {
      const fits = await validatorOf(box);
      box.write("operation.json", operation());
      for (const row of table) {
        const text = JSON.stringify({ name: "test", sink: STDOUT, ...row });
        box.write("kite.json", text);
        const { status } = await kiteCommand(box, ["validate"]);
        assert.deepEqual({ text, ajv: fits(JSON.parse(text)), status }, { text, ajv: isGood, status: isGood ? 0 : 2 });
      }
    });
  }

  scenario("Ajv and kite both take every manifest that the project shows or ships", async (box) => {
    const fits = await validatorOf(box);
    const all = documentedManifests(fits.schema);
    for (const file of ["README.md", "kite.example.json", "docs/sinks.md", "docs/writing-a-sink.md", "packaging/"]) {
      assert.ok(
        all.some(({ place }) => place.startsWith(file)),
        `none was found in ${file}`,
      );
    }
    for (const documented of all) {
      assert.ok(fits(documented.manifest), `${documented.place}: ${JSON.stringify(fits.errors)}`);
      const { status, stderr } = await validateDocumented(box, documented);
      assert.equal(status, 0, `${documented.place}: ${stderr}`);
    }
  });

  scenario("the schema refuses a key that kite only warns of", async (box) => {
    const manifest = { name: "test", sink: { ...STDOUT, command: "cat" } };
    assert.ok(!(await validatorOf(box))(manifest));
    const { status, stderr } = await validateDocumented(box, { manifest });
    assert.equal(status, 0);
    assert.match(stderr, /unknown key/);
  });

  scenario("there are schemas of tests, operations and workflows, and of nothing else", async (box) => {
    const [fitsTest, fitsOperation] = [await validatorOf(box, "test"), await validatorOf(box, "operation")];
    assert.ok(fitsOperation(JSON.parse(operation({ script: { command: "jq", args: [".", 1] } }))));
    assert.ok(!fitsOperation(JSON.parse(operation({ script: {} }))));
    const test = (spec) => ({ apiVersion: "kora/v1", kind: "Test", metadata: { name: "a" }, spec });
    assert.ok(fitsTest(test({ input: { file: "a.json" }, expected: { inline: { outcome: "filtered" } } })));
    assert.ok(!fitsTest(test({ input: { file: "a.json", inline: {} }, expected: { file: "b.json" } })));
    const fitsWorkflow = await validatorOf(box, "skill-loop");
    assert.ok(fitsWorkflow({ default_entrypoint: "a", skills: { a: { next: [{ id: "end", done: true }] } } }));
    assert.ok(!fitsWorkflow({ default_entrypoint: "a", skills: { a: { next: [] } } }));
    assert.equal((await kiteCommand(box, ["schema", "get", "queue"])).status, 2);
  });
});
