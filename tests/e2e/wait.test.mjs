import assert from "node:assert/strict";
import fs from "node:fs";
import { event, githubEvent, idsOf, series } from "./support/events.mjs";
import { KITE, kiteCommand, QUEUE, runQueued, startKite } from "./support/kite.mjs";
import { Program } from "./support/program.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { until } from "./support/until.mjs";

const push = (id) => githubEvent(id, "push");
const checked = (id, head_sha) => githubEvent(id, "check_suite", { action: "completed", check_suite: { head_sha } });
const RULE = '{"type": "com.github.check_suite.completed", "where": {"data.check_suite.head_sha": "abc"}}';

/** Pushes start a command that waits for one commit's checks, from another folder. All else is filtered. */
function waitingManifest(before, flags = "") {
  const wait = `(cd / && exec ${KITE} wait --match '${RULE}' ${flags})`;
  const command = `echo "$KITE_SEQ" >>began; ${before}; ${wait} >>found; echo $? >>ended`;
  return { filters: { keep_only: [{ type: "com.github.push" }] }, sink: { type: "exec", command } };
}

const lineIn = (box, name, count = 1) => until(() => box.lines(name)[count - 1], { what: `${count} lines in ${name}` });
const wait = (box, args, options) => kiteCommand(box, ["wait", "--timeout", "0s", ...args], options);

/** Whether a process has the queue open. */
function isFollowing(box, { pid }) {
  const target = (fd) => fs.existsSync(`/proc/${pid}/fd/${fd}`) && fs.readlinkSync(`/proc/${pid}/fd/${fd}`);
  try {
    return fs.readdirSync(`/proc/${pid}/fd`).some((fd) => target(fd) === box.path(QUEUE));
  } catch {
    return false; // It closed one meanwhile.
  }
}

topic("kite wait in a command that kite runs", () => {
  scenario("it finds an event that came before it asked, but none from before its own", async (box) => {
    const [relay, gate] = [await startRelay(box), box.gate()];
    await startKite(box, relay, waitingManifest(gate.wait));
    relay.publish(checked("stale", "abc"), push("push"), checked("other", "def"), checked("ours", "abc"));
    relay.publish(checked("again", "abc"));
    await queue.reaches(box, "filtered", 4);
    gate.open();
    assert.equal(await lineIn(box, "ended"), "0");
    assert.deepEqual([box.lines("began"), box.lines("found")], [["2"], [JSON.stringify(checked("ours", "abc"))]]);
  });

  scenario("it waits for a later event", async (box) => {
    const relay = await startRelay(box);
    await startKite(box, relay, waitingManifest("true"));
    relay.publish(push("push"));
    await lineIn(box, "began");
    relay.publish(checked("other", "def"));
    await queue.reaches(box, "filtered", 1);
    assert.deepEqual(box.lines("ended"), []);
    relay.publish(checked("ours", "abc"));
    assert.equal(await lineIn(box, "ended"), "0");
    assert.deepEqual(idsOf(box.lines("found")), ["ours"]);
  });

  scenario("it exits with 1 if the event never comes", async (box) => {
    const relay = await startRelay(box);
    const kite = await startKite(box, relay, waitingManifest("true", "--timeout 300ms"));
    relay.publish(push("push"), checked("other", "def"));
    assert.deepEqual([await lineIn(box, "ended"), box.read("found")], ["1", ""]);
    await kite.logged(/no such event came in time/);
  });

  for (const signal of ["SIGTERM", "SIGKILL"]) {
    scenario(`after ${signal} the next attempt finds what came since its event`, async (box) => {
      const [relay, gate] = [await startRelay(box), box.gate()];
      const kite = await startKite(box, relay, waitingManifest(`${gate.wait}; exit`));
      relay.publish(push("push"), checked("ours", "abc"));
      await Promise.all([lineIn(box, "began"), queue.reaches(box, "filtered", 1)]);
      kite.child.kill(signal);
      await until(() => kite.status !== undefined);
      await startKite(box, relay, waitingManifest("true"));
      assert.equal(await lineIn(box, "ended"), "0");
      assert.deepEqual([box.lines("began"), idsOf(box.lines("found"))], [["1", "1"], ["ours"]]);
    });
  }

  scenario("hooks, agents and skill loops get the queue and the seq", async (box) => {
    const tell = (name) => `echo "$KITE_SEQ $KITE_QUEUE" >>${box.path(name)}`;
    box.script("bin/claude", `${tell("agents")}; echo done`);
    box.write(".claude/skills/work/SKILL.md", "Work.\n");
    const skills = { work: { agent: { runtime: "claude" }, next: [{ id: "end", done: true }] } };
    box.write("loop.yml", JSON.stringify({ default_entrypoint: "work", skills }));
    box.env.PATH = `${box.path("bin")}:${box.env.PATH}`;
    const sinks = [
      { name: "agent", type: "agent", runtime: "claude", prompt: "Go", env: [] },
      { name: "loop", type: "skill_loop", config: "loop.yml", env: [] },
    ];
    const enrichment = [{ match: {}, run: `${tell("hooks")}; echo {}`, env: [] }];
    const run = await runQueued(box, { sinks, enrichment }, series(2), { args: ["--queue", QUEUE] });
    assert.equal(run.status, 0);
    const [first, second] = [1, 2].map((seq) => `${seq} ${box.path(QUEUE)}`);
    assert.deepEqual(box.lines("hooks").sort(), [first, second]);
    assert.deepEqual(box.lines("agents").sort(), [first, first, second, second]);
  });
});

topic("kite wait", () => {
  scenario("it goes on waiting while kite is killed and started again", async (box) => {
    const relay = await startRelay(box);
    const kite = await startKite(box, relay);
    const waiting = new Program(box, [KITE, "wait", "--after", "0", "--match", RULE]);
    await until(() => isFollowing(box, waiting));
    await kite.kill();
    relay.publish(checked("ours", "abc"));
    await startKite(box, relay);
    assert.deepEqual([await waiting.ended(), idsOf(waiting.lines)], [0, ["ours"]]);
  });

  scenario("it starts now, unless --after, --since or KITE_SEQ says otherwise", async (box) => {
    await runQueued(box, {}, series(3));
    await runQueued(box, {}, [event("elsewhere")], { args: ["--queue", "other.db"] });
    const env = { KITE_QUEUE: box.path(QUEUE), KITE_SEQ: "2" };
    for (const [args, ids, options] of [
      [[], []],
      [["--after", "0"], ["e1"]],
      [["--after", "3"], []],
      [["--since", "1h", "--match", '{"where": {"id": "e2"}}'], ["e2"]],
      [["--since", "2999-01-01"], []],
      [[], ["e3"], { env }],
      [["--queue", QUEUE], ["e3"], { env }],
      [["--after", "1"], ["e2"], { env }],
      [["--since", "1h"], ["e1"], { env }],
      [["--queue", "other.db"], [], { env: { ...env, KITE_SEQ: "0" } }],
      [["--after", "0"], ["elsewhere"], { env: { KITE_QUEUE: box.path("other.db") } }],
    ]) {
      const run = await wait(box, args, options);
      assert.deepEqual([run.status, idsOf(run.lines)], [ids.length > 0 ? 0 : 1, ids], args.join(" "));
    }
  });

  scenario("--json also gives the seq, and nulls at the time-out", async (box) => {
    await runQueued(box, {}, series(2));
    const [found, none] = [await wait(box, ["--json", "--after", "1"]), await wait(box, ["--json"])];
    assert.deepEqual([found.status, JSON.parse(found.stdout)], [0, { seq: 2, event: event("e2") }]);
    assert.deepEqual([none.status, JSON.parse(none.stdout)], [1, { seq: null, event: null }]);
  });

  scenario("a wrong flag is an error that names it", async (box) => {
    await runQueued(box, {}, series(1));
    for (const [args, pattern, status = 2] of [
      [["--match", "{"], /--match: not JSON/],
      [["--match", "[]"], /--match: expected an object/],
      [["--match", '{"typo": "x"}'], /typo: unknown key/],
      [["--match", '{"where": {"id": {"regex": "("}}}'], /--match\.where/],
      [["--after", "1", "--since", "1h"], /not both/],
      [["--after", "x"], /--after/],
      [["--since", "x"], /--since/],
      [["--timeout", "x"], /--timeout/],
      [["--queue", "none.db"], /no queue at/, 1],
    ]) {
      const run = await wait(box, args);
      assert.deepEqual([run.status, run.stdout], [status, ""], args.join(" "));
      assert.match(run.stderr, pattern);
    }
  });
});
