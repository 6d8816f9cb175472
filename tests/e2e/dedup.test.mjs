import assert from "node:assert/strict";
import { event, githubEvent, idsOf, rawEvent } from "./support/events.mjs";
import { runQueued, startKite, survivors } from "./support/kite.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { until } from "./support/until.mjs";

const dedup = (key, options) => ({ scoring: { dedup: { window: "1h", key, ...options } } });
const withData = (data) => ({ data });
const issue = (type, action) => ({ type: `com.github.${type}`, data: { action } });

// A key's spellings, then the attributes of three events: the first, its duplicate, and a different one.
const KEYS = [
  [
    ["source"],
    { source: "https://github.com/a/one" },
    { source: "https://github.com/a/one" },
    { source: "https://github.com/a/two" },
  ],
  [["type", "event_type"], issue("issues", "opened"), issue("issues.opened", "opened"), issue("issues", "closed")],
  [
    ["ref", "git_ref"],
    withData({ ref: "a" }),
    withData({ pull_request: { head: { ref: "a" } } }),
    withData({ ref: "b" }),
  ],
  [["actor"], withData({ sender: { login: "a" } }), withData({ author: { login: "a" } }), withData({ actor: "b" })],
  [["order", "data.order"], withData({ order: 1 }), withData({ order: 1, other: 2 }), withData({ order: 2 })],
  [
    ["data.items[0].sku"],
    withData({ items: [{ sku: "a" }] }),
    withData({ items: [{ sku: "a" }, {}] }),
    withData({ items: [{ sku: "b" }] }),
  ],
];

topic("dedup", () => {
  for (const [spellings, first, same, different] of KEYS) {
    for (const key of spellings) {
      scenario(`the key ${key}`, async (box) => {
        const events = [event("first", first), event("same", same), event("different", different)];
        assert.deepEqual(await survivors(box, dedup([key]), events), ["first", "different"]);
      });
    }
  }

  for (const key of ["id", "event_id"]) {
    scenario(`the key ${key} spans sources`, async (box) => {
      const events = [event("a", { source: "urn:one" }), event("a", { source: "urn:two" }), event("b")];
      assert.deepEqual(await survivors(box, dedup([key]), events), ["a", "b"]);
    });
  }

  scenario("the fields of a key are not run together", async (box) => {
    const events = [event("1", withData({ a: "x", b: "yz" })), event("2", withData({ a: "xy", b: "z" }))];
    assert.deepEqual(await survivors(box, dedup(["a", "b"]), events), ["1", "2"]);
  });

  scenario("an event that lacks a key field is never a duplicate", async (box) => {
    assert.deepEqual(await survivors(box, dedup(["type", "ref"]), [event("a"), event("b")]), ["a", "b"]);
  });

  scenario("ids too large for a double keep their digits and stay different keys", async (box) => {
    const ids = ["9007199254740992", "9007199254740993", "18446744073709551616"];
    const events = ids.map((id) => rawEvent(id, `{"id":${id}}`));
    const run = await runQueued(box, dedup(["data.id"]), [...events, rawEvent("again", `{"id":${ids[2]}}`)]);
    assert.deepEqual(run.lines, events);
  });

  scenario("it runs before the filters, and records the duplicate", async (box) => {
    const events = [githubEvent("dropped", "push", { ref: "a" }), githubEvent("duplicate", "create", { ref: "a" })];
    assert.deepEqual(await survivors(box, { ...dedup(["ref"]), filters: { drop: [{ type: "*.push" }] } }, events), []);
    const { status, reason } = await queue.show(box, "duplicate");
    assert.equal(status, "filtered");
    assert.match(reason, /dedup|duplicate/);
  });

  scenario("a window survives a restart", async (box) => {
    assert.deepEqual(await survivors(box, dedup(["type"]), [event("before")]), ["before"]);
    assert.deepEqual(await survivors(box, dedup(["type"]), [event("after"), githubEvent("push", "push")]), ["push"]);
  });

  scenario("a steady stream reopens a keep_first window, and holds a keep_last one shut", async (box) => {
    const relay = await startRelay(box);
    const start = (name, strategy) => startKite(box, relay, { name, ...dedup(["type"], { window: "2s", strategy }) });
    const keepFirst = await start("first", "keep_first");
    const keepLast = await start("last", "keep_last");
    const byDefault = await start("default", undefined);

    let count = 0;
    await until(() => {
      relay.publish(event(`e${++count}`));
      return keepFirst.lines.length === 2;
    });
    relay.publish(event("late"), event("end", { type: "com.example.end" }));
    for (const kite of [keepLast, byDefault]) assert.deepEqual(idsOf(await kite.printed(2)), ["e1", "end"]);
    assert.equal(idsOf(keepFirst.lines)[0], "e1");
    assert.notEqual(idsOf(keepFirst.lines)[1], "e2");
  });
});
