import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { ROOT } from "./support/documented.mjs";
import { event } from "./support/events.mjs";
import { kiteCommand, startKite } from "./support/kite.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { reload } from "./support/reload.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import {
  answer,
  BLOCKING,
  callsOf,
  HANG,
  hanging,
  installAgents,
  inTurn,
  loop,
  loopJson,
  namesCalled,
  ROUTED,
  runThatIs,
  TWO_SKILLS,
  writeWorkflow,
} from "./support/skill-loop.mjs";
import { isRunning } from "./support/system.mjs";
import { until } from "./support/until.mjs";

const EXAMPLE = "examples/review-loop";

/** A running kite that has been sent the event `a`. */
async function begin(box, workflow, scripts, more = {}) {
  installAgents(box, scripts);
  const relay = await startRelay(box);
  const manifest = { sink: { type: "skill_loop", config: writeWorkflow(box, workflow) }, ...more };
  const start = () => startKite(box, relay, manifest);
  const kite = await start();
  relay.publish(event("a"));
  return { relay, manifest, start, kite };
}

const allEnd = (pids) => until(() => !pids.some(isRunning));

topic("a blocked run", () => {
  scenario("holds up no other, outlasts a restart and retention, and is resumed in a running kite", async (box) => {
    const router = inTurn(answer("ask"), answer("clean"));
    const retention = { queue: { retention: "1s", dead_letter_retention: "1s" } };
    const { relay, kite, start } = await begin(box, { ...ROUTED, max_iterations: 2 }, { router }, retention);
    const { id } = await runThatIs(box, "blocked");
    await kite.kill();
    const second = await start();
    relay.publish(event("b"));
    await second.logged(/is done/);
    await until(async () => !("b" in (await queue.column(box, "status"))));
    await queue.explains(box, "a", new RegExp(`kite loop resume ${id}`));
    assert.equal((await kiteCommand(box, ["queue", "replay", "--seq", "1"])).status, 1);
    assert.equal(callsOf(box).length, 4);

    assert.equal((await loop(box, "resume", id, "--prompt", "Go ahead.")).stdout, `Run ${id} goes on.\n`);
    // Two more skills fit only because the count was reset.
    await second.logged(new RegExp(`${id} is done`));
    assert.deepEqual(namesCalled(box).slice(4), ["work", "review", "router"]);
    assert.match(callsOf(box)[4].prompt, /Route taken: ask\n[^]*review says 1\n+A person answered:\nGo ahead\.$/);
  });

  scenario("is resumed while no kite runs, and keeps every answer", async (box) => {
    const { kite, start } = await begin(box, BLOCKING);
    const { id } = await runThatIs(box, "blocked");
    await kite.stop();
    assert.match((await loop(box, "resume", id, "--prompt", "one\ntwo")).stdout, /when kite next runs/);
    await loopJson(box, "stop", id);
    await loopJson(box, "resume", id, "--prompt", "three");
    await start();
    await runThatIs(box, "done");
    assert.deepEqual(namesCalled(box), ["plan", "work"]);
    assert.match(callsOf(box)[1].prompt, /answered:\none\ntwo\n\nA person answered:\nthree$/);
  });

  scenario("with the longest output takes the longest answer", async (box) => {
    box.write("long", "😀".repeat(20_000));
    await begin(box, BLOCKING, { plan: "cat long" });
    const { id } = await runThatIs(box, "blocked");
    const longest = "y".repeat(16 * 1024);
    assert.equal((await loop(box, "resume", id, "--prompt", `${longest}y`)).status, 2);
    await loopJson(box, "resume", id, "--prompt", longest);
    await runThatIs(box, "done");
    assert.ok(callsOf(box)[1].prompt.endsWith(`😀\n\nA person answered:\n${longest}`));
  });

  scenario("is stopped", async (box) => {
    await begin(box, BLOCKING);
    const { id } = await runThatIs(box, "blocked");
    assert.deepEqual(await loopJson(box, "stop", id), { id, status: "stopped" });
    assert.deepEqual(await queue.column(box, "status"), { a: "filtered" });
    const again = await loop(box, "stop", id);
    assert.deepEqual([again.status, again.stderr], [1, `kite: run ${id} is stopped already\n`]);
    assert.deepEqual(namesCalled(box), ["plan"]);
  });

  scenario("goes on in the workflow as a reload found it", async (box) => {
    const { kite, manifest } = await begin(box, BLOCKING);
    const { id } = await runThatIs(box, "blocked");
    const work = { ...BLOCKING.skills.work, agent: { runtime: "codex" } };
    writeWorkflow(box, { ...BLOCKING, skills: { work } });
    assert.ok(!(await reload(box, kite, manifest)), "a workflow without its entry point is refused");
    writeWorkflow(box, { ...BLOCKING, skills: { ...BLOCKING.skills, work } });
    assert.ok(await reload(box, kite, manifest));
    await loopJson(box, "resume", id);
    await runThatIs(box, "done");
    assert.deepEqual(callsOf(box).map(({ program }) => program), ["claude", "codex"]);
  });
});

topic("a failed run", () => {
  scenario("is resumed in a running kite, however much it has stored", async (box) => {
    box.write("long", '"'.repeat(100_000));
    await begin(box, ROUTED, { review: "cat long", router: inTurn("exit 1", answer("clean")) });
    await loopJson(box, "resume", (await runThatIs(box, "failed")).id);
    await runThatIs(box, "done");
    assert.deepEqual(namesCalled(box), ["review", "router", "router"]);
  });
});

topic("a run under way", () => {
  scenario("is stopped with its agent, lets the next go, and can be resumed", async (box) => {
    const { relay } = await begin(box, TWO_SKILLS, { work: inTurn(HANG, "echo ok") });
    const pids = await hanging(box);
    const { id } = await runThatIs(box, "running");
    assert.match((await loop(box, "resume", id)).stderr, /not waiting for anyone/);
    await loopJson(box, "stop", id);
    await allEnd(pids);
    relay.publish(event("b"));
    await runThatIs(box, "done");
    assert.equal((await runThatIs(box, "stopped")).id, id);
    await loopJson(box, "resume", id);
    await runThatIs(box, "done", 2);
    assert.deepEqual(namesCalled(box), ["plan", "work", "plan", "work", "work"]);
  });

  for (const [signal, status] of [
    ["SIGTERM", 0],
    ["SIGKILL", "SIGKILL"],
  ]) {
    scenario(`${signal} ends its agent too, and it goes on from the last finished step`, async (box) => {
      const { kite, start } = await begin(box, TWO_SKILLS, { work: inTurn(HANG, "echo ok") });
      const pids = await hanging(box);
      const { id } = await runThatIs(box, "running");
      assert.equal(await kite.stop(signal), status);
      await allEnd(pids);
      await start();
      assert.equal((await runThatIs(box, "done")).id, id);
      assert.deepEqual(namesCalled(box), ["plan", "work", "work"]);
      assert.equal(callsOf(box)[2].prompt, callsOf(box)[1].prompt);
      assert.equal((await queue.show(box, "a")).deliveries[0].attempts, 1);
    });
  }

  scenario("a kill while the router thinks does not repeat the skill", async (box) => {
    const { kite, start } = await begin(box, ROUTED, { router: inTurn(HANG, answer("clean")) });
    await hanging(box);
    await kite.kill();
    await start();
    await runThatIs(box, "done");
    assert.deepEqual(namesCalled(box), ["review", "router", "router"]);
  });
});

topic(EXAMPLE, () => {
  const example = path.join(ROOT, EXAMPLE);

  scenario("the guide shows its files as they are", () => {
    const guide = fs.readFileSync(path.join(ROOT, "docs/skill-loops.md"), "utf8");
    for (const name of ["kite.json", "skill-loop.yml"]) {
      assert.ok(guide.includes(fs.readFileSync(path.join(example, name), "utf8")), name);
    }
  });

  scenario("a pull request arrives, is debounced and reviewed, and waits for a person", async (box) => {
    fs.cpSync(example, box.path(EXAMPLE), { recursive: true });
    installAgents(box, {
      router: inTurn(answer("again"), answer("ask")),
      publish: 'echo "$GH_TOKEN ${GITHUB_WEBHOOK_SECRET:-hidden}"',
    });
    const manifest = { ...JSON.parse(box.read(`${EXAMPLE}/kite.json`)), http: { listen: "127.0.0.1:0" } };
    const env = { GITHUB_WEBHOOK_SECRET: "the-hooks-own-secret-for-this-test", GH_TOKEN: "granted" };
    const kite = await startKite(box, undefined, manifest, { env });
    const [url] = /http:\/\/\S+/.exec((await kite.logged(/http: listening/))[0]);
    const opened = box.read(`${EXAMPLE}/pull-request.json`);
    box.write("pushed.json", opened.replace("opened", "synchronize").replace("6dcb09b", "0f1e2d3"));
    box.write("labeled.json", opened.replace("opened", "labeled"));
    for (const file of [`${EXAMPLE}/pull-request.json`, "pushed.json", "labeled.json"]) {
      const flags = ["--manifest", "kite.json", "--url", url, "--event", "pull_request", "--file", file];
      assert.equal((await kiteCommand(box, ["send", ...flags], { env })).status, 0);
    }
    // Only now is the quiet time shortened, so that a slow machine cannot split the burst.
    manifest.sinks[0].debounce.quiet = `${Date.now() - Date.parse((await queue.show(box, 1)).created)}ms`;
    assert.ok(await reload(box, kite, manifest));

    const { id } = await runThatIs(box, "blocked");
    assert.deepEqual(namesCalled(box), ["review", "router", "review", "router"]);
    assert.equal(callsOf(box)[0].prompt, "/review\n\nContext:\nPull request 7 of octo/repo, at 0f1e2d3");
    await loopJson(box, "resume", id, "--prompt", "Leave out the second");
    await runThatIs(box, "done");
    assert.match(callsOf(box)[4].prompt, /^\/publish\n[^]*review says 2\n[^]*Leave out the second$/);
    assert.equal((await loopJson(box, "show", id)).output, "granted hidden\n");
    assert.deepEqual((await queue.list(box)).map(({ status }) => status), ["filtered", "delivered", "filtered"]);
  });
});
