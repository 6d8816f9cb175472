import assert from "node:assert/strict";
import { githubEvent } from "./support/events.mjs";
import { kiteCommand, runInput, writeManifest } from "./support/kite.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";

async function warningsOf(box, manifest) {
  writeManifest(box, manifest);
  const run = await kiteCommand(box, ["validate", "--json"]);
  assert.equal(run.status, 0, run.stdout);
  return JSON.parse(run.stdout).diagnostics;
}

const covering = (drop, kept) => ({ filters: { drop: [drop], keep_only: [kept] } });
const scored = (...rules) => ({ scoring: { rules: rules.map((rule) => ({ importance: "high", ...rule })) } });

topic("kite init and validate", () => {
  scenario("the starter is plain JSON, has no warnings, and drops bots", async (box) => {
    assert.equal((await kiteCommand(box, ["init", "--name", 'my "agent"'])).status, 0);
    assert.equal(JSON.parse(box.read("kite.json")).name, 'my "agent"');
    const check = await kiteCommand(box, ["validate"]);
    assert.deepEqual([check.status, check.stdout, check.stderr], [0, "kite.json is valid.\n", ""]);
    const by = (login) => githubEvent(login, "push", { sender: { login } }, { kitesummary: login });
    const { lines } = await runInput(box, box.read("kite.json"), [by("renovate[bot]"), by("robert")]);
    assert.match(lines.join("\n"), /^[^\n]*robert$/);
  });

  scenario("init replaces a file only with --force", async (box) => {
    const mine = "mine\n".repeat(1000);
    box.write("other.json", mine);
    const refused = await kiteCommand(box, ["init", "--manifest", "other.json"]);
    assert.deepEqual([refused.status, box.read("other.json")], [1, mine]);
    assert.match(refused.stderr, /other\.json already exists; --force/);
    await kiteCommand(box, ["init", "--manifest", "other.json", "--force"]);
    assert.equal(box.path(""), box.path(`../${JSON.parse(box.read("other.json")).name}`));
  });

  scenario("validate connects to nothing, opens nothing and needs no secrets", async (box) => {
    const relay = await startRelay(box);
    writeManifest(box, {
      sources: relay.sources({ api_key_env: "UNSET" }),
      sinks: [
        { type: "file", path: "out" },
        { type: "proxy", target: `http://${relay.address}/`, bearer_env: "UNSET" },
      ],
    });
    assert.equal((await kiteCommand(box, ["validate"])).status, 0);
    assert.deepEqual([relay.sockets.length, box.exists("out"), box.exists("data")], [0, false, false]);
  });

  scenario("validate lists every error, and exits with 2", async (box) => {
    writeManifest(box, { sink: { type: "exec", comand: "true" } });
    const text = await kiteCommand(box, ["validate"]);
    assert.equal(text.status, 2);
    assert.match(text.stderr, /^kite\.json:\d+:\d+: error: .*missing.*\n.*did you mean "command"/);
    const json = await kiteCommand(box, ["validate", "--json"]);
    assert.equal(json.status, 2);
    assert.deepEqual(JSON.parse(json.stdout), { valid: false, diagnostics: text.stderr.trimEnd().split("\n") });
    assert.equal((await kiteCommand(box, ["validate", "--manifest", "absent.json"])).status, 2);
  });

  scenario("rules that cannot do what they seem to get one warning", async (box) => {
    const useless = /keep_only\[0\].*can keep nothing.*drop\[0\]/;
    for (const [manifest, warning] of [
      [{ filters: { drop: [{ actor: "*[bot]" }] } }, /\[bot\] here is one letter/],
      [covering({ source: "github" }, { source: "github", type: "com.github.push" }), useless],
      [covering({ source: "github" }, { type: "com.github.push" }), useless],
      [covering({ type: "com.github.*" }, { type: "com.github.pull_request.*" }), useless],
      [covering({ type: "com.github.issues" }, { type: "com.github.issues.opened" }), useless],
      [covering({ ref: "refs/**" }, { ref: "refs/heads/*" }), useless],
      [covering({ where: { "data.a": 1 } }, { where: { "data.a": 1, "data.b": 2 } }), useless],
      [scored({ match: { source: "github" } }, { match: { type: "com.github.push" } }), /rules\[1\].*never reached/],
      [{ routes: [{ to: ["default"] }, { match: { source: "a" }, to: [] }] }, /routes\[1\].*never reached/],
    ]) {
      const warnings = await warningsOf(box, manifest);
      assert.equal(warnings.length, 1, JSON.stringify([manifest, warnings]));
      assert.match(warnings[0], warning);
    }
  });

  scenario("rules that only look like those get none", async (box) => {
    for (const manifest of [
      { filters: { drop: [{ actor: "dependabot[bot]" }, { actor: "*\\[bot\\]" }] } },
      covering({ source: "github", actor: "me" }, { source: "github" }),
      covering({ type: "com.github.issues.closed" }, { type: "com.github.issues" }),
      covering({ type: "com.github.pull_request" }, { type: "com.github.pull_request_review" }),
      covering({ ref: "refs/*" }, { ref: "refs/heads/*" }),
      covering({ actor: "!me" }, { actor: "me" }),
      covering({ where: { "data.a": 1 } }, { where: { "data.a": 2 } }),
      covering({ where: { "data.a": null } }, { source: "github" }),
      scored({ match: { source: "github" }, paths: ["src/**"] }, { match: { source: "github" } }),
    ]) {
      assert.deepEqual(await warningsOf(box, manifest), [], JSON.stringify(manifest));
    }
  });
});
