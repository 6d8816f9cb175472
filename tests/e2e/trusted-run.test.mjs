import assert from "node:assert/strict";
import { event, githubEvent, idsOf } from "./support/events.mjs";
import { kiteCommand, runInput, startKite } from "./support/kite.mjs";
import { startRelay } from "./support/relay.mjs";
import { reload } from "./support/reload.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { operation } from "./support/trust.mjs";

const args = ["--trusted", "trusted/kite.json"];
const BASE = { sink: { type: "stdout", json: true } };
const WIDER = { ...BASE, enrichment: [{ run: "touch ran" }] };
const NARROWER = { ...BASE, filters: { drop: [{ source: "github" }] } };

const trust = (box, manifest) => box.write("trusted/kite.json", JSON.stringify({ name: "test", ...manifest }));

topic("--trusted", () => {
  scenario("a start that expands is refused before anything runs", async (box) => {
    trust(box, BASE);
    const run = await runInput(box, WIDER, [event("a")], { args });
    assert.deepEqual([run.status, run.stdout, box.exists("ran"), box.exists("data")], [2, "", false, false]);
    assert.match(run.stderr, /expands on the trusted.*\n.*kite\.json#\/enrichment\/0 \(executor\)/);

    const served = await kiteCommand(box, ["serve", "--listen", "127.0.0.1:0", "--manifest", "kite.json", ...args]);
    assert.equal(served.status, 2);
    assert.match(served.stderr, /expands on the trusted/);
  });

  scenario("a start that narrows goes ahead, but not without its base", async (box) => {
    const start = () => runInput(box, NARROWER, [githubEvent("dropped", "push"), event("kept")], { args });
    assert.equal((await start()).status, 2);
    trust(box, BASE);
    assert.deepEqual(idsOf((await start()).lines), ["kept"]);
  });

  scenario("each reload is compared with the base as it was at the start", async (box) => {
    trust(box, BASE);
    const relay = await startRelay(box);
    const kite = await startKite(box, relay, BASE, { args });
    assert.ok(await reload(box, kite, NARROWER));
    assert.ok(await reload(box, kite, BASE));
    trust(box, WIDER);
    assert.ok(!(await reload(box, kite, WIDER)));
    await kite.logged(/enrichment\/0\/run.*touch ran/);
    relay.publish(githubEvent("kept", "push"));
    assert.deepEqual(idsOf(await kite.printed(1)), ["kept"]);
    assert.ok(!box.exists("ran"));
  });

  scenario("an edit of an Operation file is refused at a reload and at a start", async (box) => {
    const manifest = { ...BASE, enrichment: [{ operation: "op.json" }] };
    trust(box, manifest);
    for (const name of ["op.json", "trusted/op.json"]) box.write(name, operation());
    const kite = await startKite(box, await startRelay(box), manifest, { args });
    box.write("op.json", operation({ script: { command: "touch", args: ["ran"] } }));
    assert.ok(!(await reload(box, kite, manifest)));
    await kite.logged(/op\.json#\/spec\/script\/command/);
    await kite.stop();
    assert.equal((await runInput(box, manifest, [event("a")], { args })).status, 2);
    assert.ok(!box.exists("ran"));
  });
});
