import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import fs from "node:fs";
import { event } from "./support/events.mjs";
import { HOOK_ENV, SECRET, startIntake, WRONG_SECRET } from "./support/hooks.mjs";
import { kiteCommand, runQueued, writeManifest } from "./support/kite.mjs";
import { startKortix } from "./support/kortix.mjs";
import * as queue from "./support/queue.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { explained, koraTest, testReport, writeTests } from "./support/trial.mjs";
import { until } from "./support/until.mjs";

const COMMAND = '{ cat; echo "|$DEPLOY_KEY|$MAIL_KEY|${HOOK_SECRET:+secret}"; }';
const CRON = { slug: "a", type: "cron", cron: "@daily", prompt: "p" };

const signature = (body, secret = SECRET) => ({
  "x-kortix-signature": `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`,
});
const sample = (name) => fs.readFileSync(new URL(`data/kortix/${name}`, import.meta.url));

function runImport(box, name, text) {
  box.write(name, text);
  return kiteCommand(box, ["import", name, "--exec", COMMAND]);
}

async function imported(box, kortix) {
  const { status, stdout, stderr } = await runImport(box, "kortix.yaml", JSON.stringify(kortix));
  assert.equal(status, 0, stderr);
  return JSON.parse(stdout);
}

topic("kite import", () => {
  scenario("TOML and YAML give one manifest, which runs each trigger with its prompt and grant", async (box) => {
    const toml = await runImport(box, "kortix.toml", sample("kortix.toml"));
    assert.equal(toml.status, 0);
    assert.match(toml.stderr, /Sections left out: connectors, sandboxes\n.*Disabled triggers left out: unfinished\n/);
    assert.equal((await runImport(box, "kortix.yaml", sample("kortix.yaml"))).stdout, toml.stdout);

    // Only the port is added, so that tests can run side by side.
    const intake = await startIntake(box, JSON.parse(toml.stdout), { env: { DEPLOY_KEY: "d", MAIL_KEY: "m" } });
    const body = JSON.stringify({ order: { id: 7 }, note: "{{ body.order }} $(x) --flag" });
    assert.equal((await intake.post("/hooks/new_order", body, signature(body, WRONG_SECRET))).status, 401);
    await intake.accept("/hooks/new_order", body, signature(body));
    for (const text of [
      "Order 7 for the café:\n{{ body.order }} $(x) --flag",
      "|d||\n",
      "Launch at 2020-01-01T08:00:00.000Z",
      "|||\n",
      "Digest by * * * * * *",
      "|d|m|secret\n",
    ]) {
      await until(() => intake.kite.stdout.includes(text), { what: text });
    }
  });

  scenario("a sender cannot reach another trigger by its choice of type", async (box) => {
    const triggers = [CRON, { slug: "github", type: "webhook", secret_env: "HOOK_SECRET", prompt: "p" }];
    const intake = await startIntake(box, await imported(box, { triggers }));
    const body = JSON.stringify(event("x", { type: "com.kite.cron.a", source: "/cron/a" }));
    await intake.accept("/hooks/github", body, { ...signature(body), "content-type": "application/cloudevents+json" });
    assert.deepEqual(Object.keys(await queue.statusBySink(box, "x")), ["github"]);

    const sinksOf = async (...args) => (await explained(box, args, { stdin: body }))[0].sinks;
    assert.deepEqual([await sinksOf("-"), await sinksOf("-", "--origin", "a")], [[], ["a"]]);
    assert.deepEqual(await sinksOf("--seq", "1"), ["github"]);
    writeTests(box, [koraTest("t", { target: { origin: "a" }, expected: { inline: { sinks: ["a"] } } })]);
    assert.equal((await testReport(box)).status, 0);
  });

  scenario("every spelling of enabled is read", async (box) => {
    const on = [undefined, true, 1, -0.5, "TRUE", "1", "yEs", "On"];
    const off = [false, 0, "False", "0", "NO", "off"];
    const triggers = [...on, ...off].map((enabled, at) => ({ ...CRON, slug: `t${at}`, enabled }));
    const { sources } = await imported(box, { triggers });
    assert.deepEqual(sources.map(({ name }) => name), on.map((_, at) => `t${at}`));
  });

  scenario("each agent gets its grant", async (box) => {
    const agents = [{ name: "open" }, { name: "shut", env: "none" }, { name: "some", env: ["A"] }];
    const names = [undefined, "default", "open", "shut", "some", "unlisted"];
    const triggers = names.map((agent, at) => ({ ...CRON, slug: `t${at}`, agent }));
    const grants = async (agents) => (await imported(box, { agents, triggers })).sinks.map(({ env }) => env).join(" ");
    assert.equal(await grants(undefined), "all all all all all all");
    assert.equal(await grants(agents), "all all all none A none");
    assert.equal(await grants([{ name: "default", env: ["B"] }]), "B B none none none none");
  });

  scenario("all faults are listed, with file and line", async (box) => {
    const wrong = [
      [{ cron: "61 * * * *" }, /the minute "61"/],
      [{ timezone: "Nowhere" }, /no time zone/],
      [{ enabled: "maybe" }, /enabled: expected/],
      [{ prompt: undefined }, /no "prompt"/],
      [{ type: "webhook" }, /no "secret_env"/],
      [{ type: "email" }, /cron or webhook/],
      [{ slug: "Big" }, /"slug"/],
      [{ slug: "-a" }, /"slug"/],
      [{ slug: "t0" }, /another trigger/],
      [{ session_mode: "keep" }, /session_mode/],
      [{ agent: 7 }, /agent: expected a string/],
    ];
    const rows = wrong.map(([options], at) => `  - ${JSON.stringify({ ...CRON, slug: `t${at}`, ...options })}\n`);
    const yaml = await runImport(box, "k.yml", `triggers:\n${rows.join("")}`);
    assert.deepEqual([yaml.status, yaml.stdout], [2, ""]);
    for (const [at, [, cause]] of wrong.entries())
      assert.match(yaml.stderr, RegExp(`k\\.yml:${at + 2}:\\d+: error: .*${cause.source}`));

    for (const [text, message] of [
      [String(sample("kortix.toml")).replace("Europe/Paris", "Paris"), /k\.toml:31:12: error: timezone/],
      [String(sample("kortix.toml")).replace('env = ["DEPLOY_KEY"]', "env = 1"), /k\.toml:13:7: error: env/],
      [String(sample("kortix.toml")).replace('name = "deployer"', ""), /k\.toml:11:1: error: .*"name"/],
      ["a = 1\nb = \n", /k\.toml:2:5: error/],
      ["kortix_version = 2", /k\.toml:1:18: error: kite reads only/],
      ["", /no enabled trigger/],
    ]) {
      const { status, stdout, stderr } = await runImport(box, "k.toml", text);
      assert.deepEqual([status, stdout], [2, ""]);
      assert.match(stderr, message);
    }
  });
});

topic("the kortix sink", () => {
  const env = HOOK_ENV;

  scenario("it posts the signed data, with one id for all attempts; 202 is delivered", async (box) => {
    const kortix = await startKortix(box, [500]);
    const sink = kortix.sink({ api_url: `${kortix.url}/v1/`, retry: { initial_interval: 0 } });
    const events = [event("a", { data: { n: "é" } }), event("a", { source: "/other", data: [] })];
    assert.equal((await runQueued(box, { sink }, events, { env })).status, 0);
    const sent = kortix.requests.map(({ body, status }) => `${status} ${body}`);
    assert.deepEqual(sent, ['500 {"n":"é"}', '202 {"n":"é"}', "202 []"]);
    const [first, retry, other] = kortix.requests.map(({ headers }) => headers["x-kortix-delivery-id"]);
    assert.ok(first === retry && first !== other);
  });

  scenario("skipped is recorded as filtered, and a refused signature as a failure", async (box) => {
    const kortix = await startKortix(box, [{ status: 200, body: '{"status": "skipped", "reason": "paused"}' }]);
    const sink = kortix.sink({ retry: { max_attempts: 1 } });
    await runQueued(box, { sink }, [event("a")], { env });
    await runQueued(box, { sink }, [event("b")], { env: { HOOK_SECRET: WRONG_SECRET } });
    assert.deepEqual(await queue.column(box, "status"), { a: "filtered", b: "failed" });
    await queue.explains(box, "a", /nothing ran: paused/);
    await queue.explains(box, "b", /401/);
  });

  scenario("it does not start without its secret", async (box) => {
    writeManifest(box, { sink: (await startKortix(box)).sink() });
    const { status, stderr } = await kiteCommand(box, ["run", "--input", "-"]);
    assert.notEqual(status, 0);
    assert.match(stderr, /HOOK_SECRET/);
  });
});
