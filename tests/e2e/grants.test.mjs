import assert from "node:assert/strict";
import { event } from "./support/events.mjs";
import { kiteCommand, runInput, startKite, writeManifest } from "./support/kite.mjs";
import { reload } from "./support/reload.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { explained } from "./support/trial.mjs";
import { check, operation, reportOf } from "./support/trust.mjs";

const ENV = { T_A: "1", T_AB: "2", T_C_FILE: "c.txt", KITE_API_KEY: "key" };
const ALWAYS = ["HOME", "KITE_EVENT_ID", "PATH"];
const GRANTS = [
  [undefined, [...Object.keys(ENV), "T_DOT"]],
  ["ALL", [...Object.keys(ENV), "T_DOT"]],
  ["none", []],
  [[], []],
  [["T_A", "T_C", "T_DOT", "T_UNSET"], ["T_A", "T_C_FILE", "T_DOT"]],
];

const namesIn = (text) => text.match(/^(T_\w+|KITE_API_KEY|KITE_EVENT_ID|HOME|PATH)(?==)/gm).sort();

topic("env grants", () => {
  scenario("a command, a hook and an operation get what is granted, and no more", async (box) => {
    box.write(".env", "T_DOT=3\n");
    const enrichment = GRANTS.flatMap(([env], at) => {
      box.write(`op${at}.json`, operation({ script: { command: "sh", args: ["-c", `env > op${at}; echo {}`] } }));
      return [{ run: `env > hook${at}`, env }, { operation: `op${at}.json`, env }];
    });
    const sinks = GRANTS.map(([env], at) => ({ name: `s${at}`, type: "exec", command: `env > sink${at}`, env }));
    assert.equal((await runInput(box, { enrichment, sinks }, [event("a")], { env: ENV })).status, 0);
    for (const [at, [, names]] of GRANTS.entries()) {
      for (const file of [`hook${at}`, `op${at}`, `sink${at}`])
        assert.deepEqual(namesIn(box.read(file)), [...ALWAYS, ...names].sort(), file);
    }
  });

  scenario("the hooks of kite explain keep to their grant", async (box) => {
    writeManifest(box, { enrichment: [{ run: 'echo "{\\"seen\\": \\"$T_A$T_AB\\"}"', env: ["T_AB"] }] });
    const [{ enrichment }] = await explained(box, ["-"], { stdin: JSON.stringify(event("a")), env: ENV });
    assert.deepEqual(enrichment, { seen: "2" });
  });
});

topic("env.required and env.optional", () => {
  const env = { required: ["T_A", "T_X", "T_C", "T_Y"], optional: ["T_AB", "T_Z"] };

  scenario("a start lists all that is missing; validate only warns", async (box) => {
    const run = await runInput(box, { env }, [event("a")], { env: { ...ENV, T_Y: "" } });
    assert.deepEqual([run.status, run.stdout], [2, ""]);
    assert.match(run.stderr, /not set: T_X, T_Y\n/);
    const { status, stderr } = await kiteCommand(box, ["validate"], { env: ENV });
    assert.equal(status, 0);
    assert.match(stderr, /env\.required: not set here: T_X, T_Y\n.*env\.optional: not set here: T_Z\n/);
    box.write(".env", "T_X=1\nT_Y=2\n");
    assert.equal((await runInput(box, { env }, [event("a")], { env: ENV })).lines.length, 1);
  });

  scenario("a reload that needs a missing one is refused", async (box) => {
    const manifest = { sources: [{ type: "cron", cron: "@yearly" }], sink: { type: "stdout" } };
    const kite = await startKite(box, null, manifest, { env: ENV });
    assert.equal(await reload(box, kite, { ...manifest, env }), false);
    assert.equal(await reload(box, kite, { ...manifest, env: { required: ["T_A"] } }), true);
  });
});

topic("kite trust, on triggers, prompts and grants", () => {
  const exec = (options) => ({ sink: { type: "exec", command: "cat", ...options } });
  const hook = (env) => ({ enrichment: [{ run: "cat", env }] });
  const cron = (options) => ({ sources: [{ type: "cron", cron: "@daily", ...options }] });
  const kortix = (options) => ({
    sink: { type: "kortix", api_url: "https://k.test", project_id: "p", trigger: "t", secret_env: "S", ...options },
  });
  /** `reportOf` checks that a change of the field `environment` has no hash. */
  async function changes(box, ...manifests) {
    const [base, candidate] = manifests.map((part) => ({ name: "test", sink: { type: "stdout" }, ...part }));
    return [...new Set(reportOf(await check(box, base, candidate)).changes.map((c) => `${c.direction} ${c.field}`))];
  }

  scenario("a smaller grant narrows, and a larger one expands", async (box) => {
    for (const holding of [(env) => exec({ env }), hook]) {
      for (const [wide, narrow] of [
        [undefined, ["A"]],
        ["all", "none"],
        [["A", "B"], ["B"]],
        [["A"], "none"],
        [["A"], []],
      ]) {
        const what = JSON.stringify([holding(wide), narrow]);
        assert.deepEqual(await changes(box, holding(wide), holding(narrow)), ["narrowing environment"], what);
        assert.deepEqual(await changes(box, holding(narrow), holding(wide)), ["expansion environment"], what);
      }
      assert.deepEqual(await changes(box, holding(["A", "B"]), holding(["B", "A"])), []);
    }
  });

  scenario("any other change to them expands", async (box) => {
    for (const [base, candidate, field] of [
      [exec({ env: ["A"] }), exec({ env: ["B"] }), "environment"],
      [exec({ env: ["all"] }), exec({ env: "all" }), "environment"],
      [{}, { env: { required: ["A"] } }, "environment"],
      [exec({ prompt: "a" }), exec({ prompt: "b" }), "executor"],
      [exec({ prompt: "a" }), exec(), "executor"],
      [exec(), exec({ session_mode: "reuse" }), "executor"],
      [cron(), cron({ cron: "@hourly" }), "delivery"],
      [cron(), cron({ timezone: "Asia/Tokyo" }), "delivery"],
      [kortix(), kortix({ trigger: "u" }), "network"],
      [kortix(), kortix({ secret_env: "T" }), "secrets"],
      [{ filters: { drop: [{ origin: "a" }] } }, { filters: { drop: [{ origin: "b" }] } }, "gate"],
    ]) {
      assert.ok((await changes(box, base, candidate)).includes(`expansion ${field}`), JSON.stringify(candidate));
    }
  });
});
