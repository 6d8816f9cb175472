import assert from "node:assert/strict";
import { FakeClock, HOUR } from "./support/clock.mjs";
import { event, githubEvent, idsOf, rawEvent, series } from "./support/events.mjs";
import { startApi } from "./support/inspector-api.mjs";
import { KITE, runInput, runQueued } from "./support/kite.mjs";
import { Program } from "./support/program.mjs";
import * as queue from "./support/queue.mjs";
import { formatOf, RELEASED_QUEUES, runFurnished } from "./support/released-queues.mjs";
import { assertRefused, exec, retries, startWith, steer } from "./support/runs.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { seededRandom } from "./support/seeded.mjs";
import { until } from "./support/until.mjs";

const found = async (box, search, ...flags) => idsOf(await queue.list(box, `--search=${search}`, ...flags)).reverse();

async function assertFinds(box, expected) {
  const actual = {};
  for (const search of Object.keys(expected)) actual[search] = (await found(box, search)).join(" ");
  assert.deepEqual(actual, expected);
}

/** It fails the events whose id starts with "bad", until there is a file `mended`. */
const picky = (name) => exec(`case $KITE_EVENT_ID in bad*) [ -e mended ] || { echo no good >&2; exit 65; };; esac`, { name });

const TYPES = ["com.github.push", "com.github.issues", "com.shop.order_paid", "com.shop.orderXpaid", "noise"];
const SOURCES = ["https://example.test/api", "https://example.test/web", "urn:till"];
const HOOKS = ["app", "app-two", "a_p", undefined];
const ACTORS = ["alice", "Alice-2", "o'brien", "100%", undefined];
const WORDS = ["timeout", "Zürich", 'say "hi"', "c:\\temp", "x.*y", "two words", "50%_off", "-rf"];
const REPOS = ["api", "api-secrets", "a,b", 7, true, undefined];

const MODELLED = {
  filters: { drop: [{ type: "noise" }] },
  scoring: { rules: [{ match: { where: { "data.urgent": true } }, importance: "high" }] },
  sinks: [picky("strict"), { type: "file", name: "log", path: "log.jsonl" }],
  routes: [{ match: { where: { "data.strict": true } }, to: ["strict", "log"] }, { to: ["log"] }],
};

/** Random events and searches, and what each search should find. */
class Model {
  constructor(seed, count) {
    this.below = seededRandom(seed);
    this.events = Array.from({ length: count }, (_, index) => this.#event(index + 1));
  }

  pick(items) {
    return items[this.below(items.length)];
  }

  #event(seq) {
    const [type, source, hook, actor, word, repo] = [TYPES, SOURCES, HOOKS, ACTORS, WORDS, REPOS].map((all) => this.pick(all));
    const [urgent, strict, isBad] = [3, 4, 2].map((odds) => this.below(odds) === 0);
    const action = type === "com.github.issues" ? this.pick(["opened", "closed"]) : undefined;
    const id = `${isBad ? "bad" : "e"}${seq}`;
    const data = { action, sender: { login: actor }, note: `a ${word}!`, repository: { name: repo }, urgent, strict };
    const sinks = type === "noise" ? {} : { log: "delivered", ...(strict && { strict: isBad ? "failed" : "delivered" }) };
    return {
      ...{ seq, id, type, source, hook, actor, word, repo, sinks, longType: action ? `${type}.${action}` : type },
      status: type === "noise" ? "filtered" : (sinks.strict ?? "delivered"),
      importance: type === "noise" ? undefined : urgent ? "high" : "normal",
      sent: event(id, { type, source, kitehook: hook, data }),
    };
  }

  #term() {
    const quoted = (text) => `"${text.replace(/["\\]/g, "\\$&")}"`;
    const fits = (pattern, text = "") => new RegExp(`^${pattern.replaceAll(".", "\\.").replaceAll("*", ".*")}$`, "i").test(text);
    const anyOf = (key, choices, test) => {
      const values = Array.from({ length: 1 + this.below(2) }, () => this.pick(choices));
      return { key, text: `${key}:${values}`, holds: (one, sinks) => values.some((value) => test(one, value, sinks)) };
    };
    const [word, repo] = [this.pick(WORDS), this.pick(["api", "API*", "a,b", "7", "true", "*"])];
    const [low, high, sink] = [this.below(60), 40 + this.below(200), this.pick(["strict", "log"])];
    const hasStatus = (one, status, sinks) =>
      sinks.length > 0 ? sinks.some((name) => one.sinks[name] === status) : one.status === status;
    return this.pick([
      anyOf("status", ["delivered", "failed", "filtered", "waiting"], hasStatus),
      anyOf("type", ["push", "issues.opened", "com.*.issues", "order_paid", "SHOP"], (one, text) => fits(`*${text}*`, one.longType)),
      anyOf("source", ["example.test", "/api", "till", "github"], (one, text) => `${one.source} ${one.type}`.includes(text)),
      anyOf("hook", ["app", "app*", "a_p", "APP-two"], (one, text) => fits(text, one.hook)),
      anyOf("actor", ["alice", "alice*", "o'brien", "100%", "%"], (one, text) => fits(text, one.actor)),
      anyOf("importance", ["high", "normal", "low"], (one, text) => one.importance === text),
      { sink, text: `sink:${sink}`, holds: (one) => sink in one.sinks },
      { text: `seq:${low}..${high}`, holds: ({ seq }) => seq >= low && seq <= high },
      { text: `id:e${low}`, holds: ({ id }) => id === `e${low}` },
      { text: quoted(this.pick([word, word.toUpperCase()])), holds: (one) => one.word === word },
      { text: `data.repository.name:${quoted(repo)}`, holds: (one) => one.repo !== undefined && fits(repo, String(one.repo)) },
    ]);
  }

  search() {
    const terms = Array.from({ length: 1 + this.below(3) }, () => ({ ...this.#term(), isNegated: this.below(3) === 0 }));
    const sinks = terms.filter(({ sink, isNegated }) => sink && !isNegated).map(({ sink }) => sink);
    const matches = this.events.filter((one) => terms.every(({ holds, isNegated }) => holds(one, sinks) !== isNegated));
    return { q: terms.map(({ text, isNegated }) => (isNegated ? "-" : "") + text).join(" "), seqs: matches.map(({ seq }) => seq) };
  }
}

topic("the search language", () => {
  scenario("random searches find what a plain model does, whatever the size of a page", async (box) => {
    const model = new Model("search", 150);
    await runQueued(box, MODELLED, model.events.map(({ sent }) => sent));
    const api = await startApi(box);
    for (let round = 0; round < 200; round++) {
      const { q, seqs } = model.search();
      const events = await api.search(q, model.pick([23, 500]));
      assert.deepEqual({ q, seqs: events.map(({ seq }) => seq).reverse() }, { q, seqs });
      if (round % 10 === 0) assert.equal((await api.get("count", { q })).count, seqs.length, q);
    }
  });

  scenario("pages of a long queue miss nothing and repeat nothing, while events arrive", async (box) => {
    const manifest = { sink: { type: "file", path: "out" } };
    await runQueued(box, manifest, series(2500, (n) => ({ data: { fifth: n % 5 === 0 } })));
    const api = await startApi(box);
    const first = await api.get("events", { limit: 2 });
    await runQueued(box, manifest, [event("late")]);
    const second = await api.get("events", { limit: 2, before: first.next });
    assert.deepEqual(idsOf([...first.events, ...second.events]), ["e2500", "e2499", "e2498", "e2497"]);
    const fifths = await api.search("data.fifth:true", 201);
    assert.deepEqual(fifths.map(({ seq }) => seq), Array.from({ length: 500 }, (_, index) => 2500 - 5 * index));
    assert.equal(await steer(box, "list", "--count"), "2501\n");
    assert.equal(await steer(box, "flush", "--search", "data.fifth:false"), "Flushed 2000 events.\n");
    assert.deepEqual(await api.get("events", { before: 1 }), { events: [], next: null, progress: 1 });
  });

  scenario("a range of seqs combines with a status, across the windows of a scan", async (box) => {
    const bad = [1, 1000, 1001, 1002, 1500, 2499, 2500];
    const events = series(2500, (n) => (bad.includes(n) ? { id: `bad${n}`, data: { strict: true } } : {}));
    await runQueued(box, MODELLED, events);
    await assertFinds(box, {
      "seq:..1001 status:failed": "bad1 bad1000 bad1001",
      "seq:..2499 status:failed": "bad1 bad1000 bad1001 bad1002 bad1500 bad2499",
      "seq:1002.. status:failed": "bad1002 bad1500 bad2499 bad2500",
      "seq:2..999 status:failed": "",
      "-seq:2..2499 status:failed": "bad1 bad2500",
      "seq:999..1003 -status:failed": "e999 e1003",
      "seq:..1000 sink:strict status:failed": "bad1 bad1000",
    });
  });

  scenario("words and fields are found however the JSON spells them", async (box) => {
    await runQueued(box, {}, [
      rawEvent("escaped", String.raw`{"city": "Z\u00fcrich", "url": "https:\/\/a.test\/x", "a.b": [{"n": 1}], "empty": ""}`),
      event("plain", { kitesummary: "Deploy failed", data: { city: "Bern", empty: null } }),
      '{"id": "invalid", "note": "Bern"}',
    ]);
    await assertFinds(box, {
      zürich: "escaped",
      "https://a.test/x": "escaped",
      "data.city:Zürich": "escaped",
      'data["a.b"][0].n:1': "escaped",
      "failed deploy": "plain",
      '"failed deploy"': "",
      bern: "plain invalid",
      specversion: "",
      "-data.city:*": "invalid",
      "-actor:nobody -type:nothing -source:nowhere": "escaped plain invalid",
    });
  });

  scenario("a mistake is named, and changes nothing", async (box) => {
    await runQueued(box, {}, series(1));
    for (const [search, reason] of [
      ["-staus:failed", /did you mean "status:"/],
      ["status:dead", /expected one of .*failed/],
      ["type:", /needs a value/],
      ["-type:a,", /each side of a comma/],
      ['"open', /not closed/],
      ["after:soon", /duration .* or a date/],
      ["seq:1..x", /range/],
      ["data.a[:1", /data\.a\[/],
      ["a ".repeat(65), /at most 64/],
      ["-sink:typo", /no sink named/],
      [" ", /empty/],
      ['""', /empty/],
    ]) {
      await assertRefused(box, ["flush", `--search=${search}`], reason);
    }
    await assertRefused(box, ["flush"], /required/);
    await assertRefused(box, ["cancel"], /required/);
    await assertRefused(box, ["list", "--follow", "--count"], /not both/);
    assert.equal(await steer(box, "list", "--count"), "1\n");
  });

  scenario("times are dates or durations, in flags and in terms", async (box) => {
    const clock = new FakeClock(box);
    for (const [id, hours] of [["old", 72], ["middle", 5], ["new", 0]]) {
      clock.setOffset(-hours * HOUR);
      await runQueued(box, {}, [event(id)], { env: clock.env });
    }
    const date = new Date(Date.now() - 30 * HOUR * 1000).toISOString();
    const day = date.slice(0, 10);
    await assertFinds(box, { "after:1h": "new", "before:1h after:1d": "middle", [`before:${date}`]: "old", [`-after:${day}`]: "old" });
    assert.deepEqual(idsOf(await queue.list(box, "--since", day, "--until", "1h")), ["middle"]);
    assert.equal(await steer(box, "flush", "--since", "1d", "--until", "1h"), "Flushed 1 event.\n");
    assert.deepEqual(idsOf(await queue.list(box)), ["new", "old"]);
  });

  scenario("a queue of format 1 is searched by hook, actor and action, before and after it is migrated", async (box) => {
    // The fixture has no webhooks, so two of its delivered events are given the bytes of some.
    const webhook = (id, kitehook, action, login) => githubEvent(id, "issues", { action, sender: { login } }, { kitehook });
    const donors = [webhook("limited-1", "app", "opened", "alice"), webhook("limited-2", "shop", "closed", "bob")];
    await runInput(box, {}, donors, { args: ["--queue", box.path("donor.db")] });
    RELEASED_QUEUES.find(({ format }) => format === 1).install(box);
    await queue.sql(
      box,
      `ATTACH 'donor.db' AS donor; REPLACE INTO payloads SELECT seq + 10, body FROM donor.payloads;
       UPDATE events SET type = 'com.github.issues' WHERE seq IN (11, 12)`,
    );
    const expected = {
      "hook:app": "limited-1",
      "actor:bob,carol": "limited-2",
      "type:issues.opened": "limited-1",
      "type:issues": "limited-1 limited-2",
      "seq:11..13 -type:issues.opened": "limited-2 limited-3",
      "seq:11..13 -hook:app -actor:bob": "limited-3",
      "status:failed -actor:alice": "dead invalid",
      "sink:urgent status:filtered": "below partly-below",
      "data.key:first": "first duplicate",
    };
    await assertFinds(box, expected);
    assert.equal(await formatOf(box), 1);
    await (await runFurnished(box)).kite.stop();
    assert.ok((await formatOf(box)) > 1);
    await assertFinds(box, expected);
    const [row] = await queue.list(box, "--wide", "--search", "hook:app");
    assert.deepEqual([row.hook, row.actor, row.action], ["app", "alice", "opened"]);
  });
});

topic("queue commands with a search", () => {
  scenario("--wide adds the summary and the error, as plain text", async (box) => {
    await runQueued(box, { sink: picky() }, [event("bad", { kitesummary: "red \x1b[31m\nalert" }), event("good")]);
    const lines = (await steer(box, "list", "--wide")).trimEnd().split("\n");
    assert.equal(lines.length, 3);
    assert.match(lines[0], /SUMMARY +ERROR$/);
    assert.match(lines[2], /red .*alert +exit status 65/);
    assert.ok(!lines[2].includes("\x1b"));
    assert.equal(await steer(box, "list", "--count", "--limit", 1), "2\n");
  });

  scenario("replay and flush change only what matches, and only at the sink that is named", async (box) => {
    const events = ["bad1", "bad2", "good"].map((id) => event(id, { data: { team: id === "bad2" ? "web" : "api" } }));
    const manifest = { sinks: [picky("a"), picky("b")] };
    await runQueued(box, manifest, events);
    assert.match(await steer(box, "replay", "--search", "data.team:api status:failed sink:a"), /^Replayed 1 event\./);
    assert.deepEqual(await queue.statusBySink(box, 1), { a: "ready", b: "failed" });
    await assertFinds(box, { "status:failed": "bad1 bad2", "status:waiting": "bad1", "status:failed sink:a": "bad2" });
    await assertRefused(box, ["replay", "--search", "sink:a,b"], /only one/);
    assert.match(await steer(box, "replay", "--until", "1h"), /^Replayed 0 events/);
    assert.match(await steer(box, "flush", "--search", "data.team:api"), /^Flushed 1 event\.\nSpared 1 /);
    assert.deepEqual(idsOf(await queue.list(box)), ["bad2", "bad1"]);
  });

  scenario("cancel ends what matches, running or waiting", async (box) => {
    const gate = box.gate();
    const events = series(4, (n) => ({ subject: n % 2 ? "odd" : "even" }));
    await startWith(box, { sink: exec(`echo $KITE_EVENT_ID >> ran; ${gate.wait}`, retries(1)) }, events);
    await queue.reaches(box, "ready", 4);
    await until(async () => String(await found(box, "status:running")) === "e1");
    assert.equal(await steer(box, "cancel", "--search", "odd"), "Cancelled 2 events.\n");
    await until(() => box.lines("ran").includes("e2"));
    gate.open();
    await queue.reaches(box, "delivered", 2);
    assert.deepEqual([await found(box, "status:delivered"), box.lines("ran").includes("e3")], [["e2", "e4"], false]);
  });

  scenario("--follow shows the newest matches, then each event once when it comes to match", async (box) => {
    const gate = box.gate();
    const sink = exec(`case $KITE_EVENT_ID in bad-slow) ${gate.wait}; exit 65;; bad*) exit 65;; esac`, { concurrency: 2 });
    const { relay } = await startWith(box, { sink }, ["bad1", "bad2", "bad3", "bad-slow"].map((id) => event(id)));
    await queue.reaches(box, "failed", 3);
    const follow = (...flags) => new Program(box, [KITE, "queue", "list", "--follow", "--limit", "2", ...flags]);
    const [failed, all] = [follow("--search", "status:failed", "--json"), follow()];
    await Promise.all([failed.printed(2), all.printed(3)]);
    relay.publish(event("good"), event("bad4"));
    await failed.printed(3);
    gate.open();
    assert.deepEqual(idsOf(await failed.printed(4)), ["bad2", "bad3", "bad4", "bad-slow"]);
    assert.deepEqual((await all.printed(5)).map((line) => line.split(" ")[0]), ["SEQ", "3", "4", "5", "6"]);
  });
});
