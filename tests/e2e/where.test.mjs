import assert from "node:assert/strict";
import { event, rawEvent } from "./support/events.mjs";
import { survivors } from "./support/kite.mjs";
import { scenario, topic } from "./support/scenario.mjs";

// A test, the values that pass it, and those that do not. All are JSON text, since JavaScript would round some.
const CASES = [
  ['"opened"', ['"opened"', '"op\\u0065ned"'], ['"closed"', '"Opened"', '"reopened"']],
  ["5", ["5", "5.0"], ["6", '"5"']],
  ["true", ["true"], ["false", '"true"']],
  ['{"eq": 9007199254740993}', ["9007199254740993"], ["9007199254740992"]],
  ['{"ne": "a"}', ['"b"'], ['"a"']],
  ['{"in": ["a", 2]}', ['"a"', "2"], ['"b"', "3"]],
  ['{"contains": "bug"}', ['"a bug here"', '["x","bug"]'], ['"fine"', '["x"]']],
  ['{"glob": "src/*.js"}', ['"src/a.js"'], ['"src/a/b.js"']],
  ['{"regex": "^fix(ed)?:"}', ['"fix: a"', '"fixed: b"'], ['"prefix: c"']],
  ['{"gt": 18446744073709551616}', ["18446744073709551617"], ["18446744073709551616", "-18446744073709551617"]],
  ['{"gte": 1000}', ["1000", "1e4"], ["999.5", "null"]],
  ['{"gte": 100000}', ['"125000"', '"100000.0"'], ['"9"', '"lots"', '"125000 EUR"']],
  ['{"gte": "100000"}', ["125000", '"125000"'], ["9", '"9"']],
  ['{"gte": "2024-05-01"}', ['"2024-05-06"'], ['"2024-04-30"', "3000"]],
  ['{"lt": -1}', ["-2", "-1.5"], ["-1", "0"]],
  ['{"lte": 0.5}', ["0.5", "0"], ["0.51"]],
  ['{"gt": 1, "lt": 3}', ["2"], ["1", "3"]],
  ['{"exists": true}', ["0", "false", '""'], []],
];

const keepingWhere = (where) => ({ filters: { keep_only: [{ where }] } });

topic("where", () => {
  for (const [test, passing, failing] of CASES) {
    scenario(`the test ${test}`, async (box) => {
      const manifest = `{"name": "test", "sink": {"type": "stdout", "json": true},
        "filters": {"keep_only": [{"where": {"data.v": ${test}}}]}}`;
      const events = [...failing, ...passing].map((value) => rawEvent(value, `{"v":${value}}`));
      assert.deepEqual(await survivors(box, manifest, events), passing);
    });
  }

  for (const [exists, expected] of [
    [true, "has"],
    [false, "lacks"],
  ]) {
    scenario(`exists: ${exists} tells a missing field from a present one`, async (box) => {
      const events = [event("has", { data: { v: 1 } }), event("lacks", { data: { other: { v: 1 } } })];
      assert.deepEqual(await survivors(box, keepingWhere({ "data.v": { exists } }), events), [expected]);
    });
  }

  scenario("paths reach attributes, members and elements, and every test must pass", async (box) => {
    const where = { subject: "s", "$.data.user.login": "ann", "data.commits[1].id": "c2" };
    const data = { user: { login: "ann" }, commits: [{ id: "c1" }, { id: "c2" }] };
    const events = [
      event("all", { subject: "s", data }),
      event("no-subject", { data }),
      event("other-user", { subject: "s", data: { ...data, user: { login: "bob" } } }),
      event("one-commit", { subject: "s", data: { ...data, commits: [{ id: "c2" }] } }),
      event("text", { subject: "s", data: "just text" }),
    ];
    assert.deepEqual(await survivors(box, keepingWhere(where), events), ["all"]);
  });
});
