import assert from "node:assert/strict";
import { event, githubEvent, idsOf, series, textOf } from "./support/events.mjs";
import { runQueued, startKite, survivors } from "./support/kite.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { until } from "./support/until.mjs";

const hook = (run, options) => ({ match: { source: "example" }, run, ...options });

const BAD_HOOKS = {
  fails: [hook(`echo '{"bad": 1}'; exit 3`), /\b3\b/],
  "does not exist": [hook("./absent.sh"), /127|not found/],
  "times out": [hook("sleep 60", { timeout: "200ms" }), /time/],
  "prints prose": [hook("echo hello"), /JSON/],
  "prints an array": [hook("echo [1]"), /object/],
  "prints without end": [hook("yes"), /limit/],
};

topic("enrichment", () => {
  scenario("matching hooks run in order on the event, and the earlier one's keys win", async (box) => {
    const enrichment = [
      hook(`cat > seen; echo first >> order; echo '{"a": 1, "shared": "first"}'`),
      { match: { source: "github" }, run: "echo unmatched >> order" },
      hook(`echo second >> order; printf '{\\n  "b": [2],\\n  "shared": "second"\\n}'`),
    ];
    const original = event("a", { data: { n: 1 } });
    const run = await runQueued(box, { enrichment }, [original]);
    assert.deepEqual(run.lines, [textOf(original)]);
    assert.deepEqual(JSON.parse(box.read("seen")), original);
    assert.deepEqual(box.lines("order"), ["first", "second"]);
    assert.deepEqual((await queue.show(box, "a")).enrichment, { a: 1, b: [2], shared: "first" });
  });

  scenario("a filtered event runs no hook", async (box) => {
    const manifest = { filters: { drop: [{ source: "github" }] }, enrichment: [{ match: {}, run: "cat >> seen" }] };
    await survivors(box, manifest, [githubEvent("dropped", "push"), event("kept")]);
    assert.deepEqual(idsOf(box.lines("seen")), ["kept"]);
  });

  for (const [what, [bad, record]] of Object.entries(BAD_HOOKS)) {
    scenario(`a hook that ${what} is recorded, and the event goes on`, async (box) => {
      const manifest = { enrichment: [bad, hook(`echo '{"good": true}'`)] };
      assert.deepEqual(await survivors(box, manifest, [event("a")]), ["a"]);
      const { enrichment, history } = await queue.show(box, "a");
      assert.deepEqual(enrichment, { good: true });
      assert.match(history.map(({ text }) => text).join("\n"), record);
    });
  }

  for (const [concurrency, atOnce] of [
    [undefined, 4],
    [2, 2],
  ]) {
    scenario(
      `with concurrency ${concurrency ?? "unset"}, ${atOnce} hooks run side by side and order is kept`,
      async (box) => {
        const relay = await startRelay(box);
        const gate = box.gate();
        const enrichment = [hook(`echo >> begun; ${gate.wait}`, { concurrency })];
        const kite = await startKite(box, relay, { enrichment });
        const events = series(10);
        relay.publish(...events);
        await relay.allAcked();
        await until(() => box.lines("begun").length >= atOnce);
        await until(async () => (await queue.show(box, "e1")).status === "enriching");
        assert.equal(box.lines("begun").length, atOnce);

        gate.open();
        assert.deepEqual(idsOf(await kite.printed(10)), idsOf(events));
      },
    );
  }
});
