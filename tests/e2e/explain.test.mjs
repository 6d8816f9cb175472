import assert from "node:assert/strict";
import fs from "node:fs";
import { fileURLToPath } from "node:url";
import { event, githubEvent, textOf } from "./support/events.mjs";
import { KITE, kiteCommand, runQueued, writeManifest } from "./support/kite.mjs";
import { Program } from "./support/program.mjs";
import * as queue from "./support/queue.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { seededRandom } from "./support/seeded.mjs";
import { explained, resultOf } from "./support/trial.mjs";
import { until } from "./support/until.mjs";

const inRepository = (name) => fileURLToPath(new URL(`../../${name}`, import.meta.url));
const fileSink = (name, options) => ({ name, type: "file", path: `${name}.jsonl`, envelope: true, ...options });
const writeEvents = (box, events) => box.write("input", events.map((one) => `${textOf(one)}\n`).join(""));

/** Runs the events for real, and holds what the sinks got, and the queue says, against `kite explain`. */
async function assertForetold(box, manifest, events) {
  assert.equal((await runQueued(box, manifest, events)).status, 0);
  const rows = new Map((await queue.list(box, "--limit", "1000")).map((row) => [row.id, row]));
  const envelopes = manifest.sinks.flatMap(({ name, path }) =>
    box.lines(path).map((line) => ({ sink: name, ...JSON.parse(line) })),
  );
  const results = await explained(box, ["input"]);
  assert.equal(results.length, events.length);
  for (const { id, outcome, reason, importance, enrichment, sinks } of results) {
    const received = envelopes.filter((envelope) => envelope.event.id === id);
    assert.deepEqual(sinks, received.map(({ sink }) => sink).sort(), id);
    assert.equal(outcome, rows.get(id).status, id);
    if (outcome === "filtered") assert.equal(reason, rows.get(id).reason, id);
    for (const got of received) {
      assert.deepEqual([importance, reason, enrichment], [got.importance, got.reason, got.enrichment], id);
    }
  }
  return results;
}

/** Lists of eight rules or more, which `kite run` looks up in an index and `kite explain` tries one by one. */
function randomCase(seed) {
  const below = seededRandom(seed);
  const oneOf = (...items) => items[below(items.length)];
  const several = (make) => Array.from({ length: 8 + below(5) }, (_, index) => make(index));
  const parts = [
    () => ({ source: oneOf("github", "stripe", "git*", "!github", "https://github.com/octo/*", "{stripe,unknown}") }),
    () => ({ type: oneOf("com.github.push", "com.github.issues", "com.github.issues.opened", "*.closed", "com.*") }),
    () => ({ actor: oneOf("ann", "bot[bot]", "!ann", "b*", "{ann,bob}", "?o?") }),
    () => ({ ref: oneOf("refs/heads/main", "refs/**", "refs/tags/*", "!refs/heads/*") }),
    () => ({ where: { "data.n": oneOf(1, "1", null, { in: [2, 3, null] }, { gt: 2 }, { ne: 1 }, { glob: "[12]" }) } }),
    () => ({ where: { "data.text": oneOf("fix", { regex: "^(?i)FIX" }, { contains: "bug" }, { exists: false }) } }),
  ];
  const rule = (size) => Object.assign({}, ...Array.from({ length: size }, () => oneOf(...parts)()));
  const manifest = {
    sinks: [fileSink("c"), fileSink("a", { importance: "high" }), fileSink("b", { importance: "normal" })],
    filters: { drop: several(() => ({ ...rule(4), ...parts[1]() })), keep_only: several(() => rule(1)) },
    scoring: {
      dedup: { window: "1h", key: ["type", "actor", "ref", "data.n"] },
      rules: several((index) => ({
        match: rule(2),
        paths: oneOf(undefined, undefined, ["src/**"]),
        importance: oneOf("low", "normal", "high", "critical"),
        reason: oneOf(`rule ${index}`, `rule ${index}`, undefined),
      })),
    },
    routes: several(() => ({ match: rule(1 + below(2)), to: ["c", "b", "a"].filter(() => below(3) > 0) })),
  };
  const events = Array.from({ length: 150 }, (_, index) =>
    event(`e${index}`, {
      source: oneOf("https://github.com/octo/repo", "/app"),
      type: oneOf("com.github.push", "com.github.issues", "com.github.issues.closed", "com.stripe.paid", "ping"),
      data: {
        action: oneOf("opened", "closed", undefined),
        sender: { login: oneOf("ann", "bob", "bot[bot]", undefined) },
        ref: oneOf("refs/heads/main", "refs/heads/a/b", "refs/tags/v1", undefined),
        n: oneOf(1, "1", 2, 3, null, undefined),
        text: oneOf("fix", "Fix a bug", ["bug"], undefined),
        commits: [{ modified: [oneOf("src/a.c", "README.md")] }],
      },
    }),
  );
  return { manifest, events };
}

topic("kite explain", () => {
  scenario("names each rule that was tried, with its line, and delivers nothing", async (box) => {
    writeManifest(
      box,
      `{"name": "test", "sink": {"type": "exec", "command": "touch delivered"},
        "filters": {"drop": [
          {"actor": "bot"},
          {"type": "*.star"},
          {"type": "*.fork"}]}}`,
    );
    writeEvents(box, [githubEvent("star", "star", { sender: { login: "ann" } }), githubEvent("push", "push")]);
    const { status, lines } = await kiteCommand(box, ["explain", "input"]);
    assert.equal(status, 0);
    assert.deepEqual(lines.slice(0, 4), [
      "com.github.star star from https://github.com/octo/repo",
      '  kite.json:3:11: filters.drop[0]: no match: actor "ann" does not fit "bot"',
      "  kite.json:4:11: filters.drop[1]: MATCH: it drops the event",
      '  => filtered: filters.drop[1]: {"type":"*.star"}',
    ]);
    assert.equal(lines.at(-1), "  => delivered to default as normal");
    assert.deepEqual([box.exists("delivered"), box.exists("data")], [false, false]);
  });

  scenario("reads stdin, and tells of subscriptions, failed hooks and a sink's threshold", async (box) => {
    writeManifest(box, {
      subscriptions: [{ source: "github" }],
      enrichment: [{ run: "exit 3" }, { run: `echo '{"a": 1}'` }],
      sinks: [fileSink("pager", { importance: "high" }), fileSink("log")],
    });
    const [other, push] = await explained(box, ["-"], { stdin: JSON.stringify([event("e1"), githubEvent("e2", "push")]) });
    assert.deepEqual([other.outcome, other.reason], ["filtered", "subscriptions: no entry matches"]);
    assert.deepEqual(resultOf(push), {
      outcome: "delivered",
      reason: null,
      importance: "normal",
      enrichment: { a: 1 },
      sinks: ["log"],
    });
    const step = (name) => push.steps.find(({ rule }) => rule === name);
    assert.match(step("enrichment[0]").detail, /the hook failed: .*3/);
    assert.match(step("sink pager").detail, /normal is below the sink's high/);
  });

  scenario("reports a broken event by its line, goes on, and keeps control characters off the terminal", async (box) => {
    writeManifest(box, { filters: { drop: [{ actor: "bot" }] } });
    writeEvents(box, ['{"id": "e1"}', event("e2\x1b[2J", { data: { actor: "\x1b]0;x\x07" } })]);
    const { status, stdout, stderr } = await kiteCommand(box, ["explain", "input"]);
    assert.equal(status, 1);
    assert.match(stderr, /^input:1: error: invalid event/);
    assert.match(stdout, /e2.*=> delivered/s);
    assert.ok(!stdout.includes("\x1b"));
  });

  scenario("needs events, from one place", async (box) => {
    writeManifest(box, {});
    box.write("empty", "\n");
    assert.equal((await kiteCommand(box, ["explain"])).status, 2);
    assert.equal((await kiteCommand(box, ["explain", "empty", "--seq", "1"])).status, 2);
    const { status, stderr } = await kiteCommand(box, ["explain", "empty"]);
    assert.deepEqual([status, stderr], [1, "kite: empty holds no event\n"]);
  });

  scenario("takes a running hook with it when it is interrupted", async (box) => {
    writeManifest(box, { enrichment: [{ run: `echo $$ > pid; ${box.gate().wait}` }] });
    writeEvents(box, [event("e1")]);
    const kite = new Program(box, [KITE, "explain", "input"]);
    const [pid] = await until(() => box.lines("pid").length > 0 && box.lines("pid"));
    assert.equal(await kite.stop("SIGINT"), 1);
    await until(() => !fs.existsSync(`/proc/${pid}/cwd`));
  });
});

topic("kite explain --seq", () => {
  const HOOK = { run: `echo ran >> runs; echo '{"changed_files": ["src/a.c"]}'` };
  const SCORING = { rules: [{ paths: ["src/**"], importance: "high", reason: "source" }] };

  scenario("uses the stored enrichment, and agrees with what was recorded", async (box) => {
    await runQueued(box, { enrichment: [HOOK], scoring: SCORING }, [event("e1")]);
    const [now] = await explained(box, ["--seq", "1"]);
    assert.deepEqual([now.importance, resultOf(now), box.lines("runs")], ["high", now.recorded, ["ran"]]);
    assert.doesNotMatch((await kiteCommand(box, ["explain", "--seq", "1"])).stdout, /When it arrived/);
  });

  scenario("leaves out the enrichment of a hook that is gone, and says what was different then", async (box) => {
    await runQueued(box, { enrichment: [HOOK], scoring: SCORING }, [event("e1")]);
    writeManifest(box, { scoring: SCORING });
    assert.deepEqual((await kiteCommand(box, ["explain", "--seq", "1"])).lines.slice(-2), [
      "  => delivered to default as normal",
      "  When it arrived, it was delivered to default as high: source",
    ]);
  });

  scenario("refuses an invalid event, and one that is not there", async (box) => {
    await runQueued(box, {}, ['{"id": "e1"}']);
    for (const [seq, why] of [["1", /#1 is not a valid event/], ["2", /there is no event #2/]]) {
      const { status, stderr } = await kiteCommand(box, ["explain", "--seq", seq]);
      assert.equal(status, 1);
      assert.match(stderr, why);
    }
  });
});

topic("kite explain foretells kite run", () => {
  scenario("on the example", async (box) => {
    fs.symlinkSync(inRepository("examples"), box.path("examples"));
    const example = JSON.parse(fs.readFileSync(inRepository("kite.example.json"), "utf8"));
    const manifest = { ...example, name: "test", sink: undefined, sinks: [fileSink("log")] };
    const results = await assertForetold(box, manifest, box.lines("examples/events.jsonl"));
    assert.equal(results.filter(({ outcome }) => outcome === "delivered").length, 7);
  });

  for (const seed of [1, 2, 3, 4, 5, 6]) {
    scenario(`on random rules, seed ${seed}`, async (box) => {
      const { manifest, events } = randomCase(seed);
      const results = await assertForetold(box, manifest, events);
      const byStage = new Map(results.map((result, index) => [`${result.reason}`.replace(/[[:#].*|\d/g, ""), index]));
      assert.ok(byStage.size >= 4 && results.some(({ sinks }) => sinks.length > 0), "the rules decide too little");
      for (const index of byStage.values()) {
        const [{ recorded }] = await explained(box, ["--seq", String(index + 1)]);
        assert.deepEqual(recorded, resultOf(results[index]));
      }
    });
  }
});
