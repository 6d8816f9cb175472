import assert from "node:assert/strict";
import { KITE, kiteCommand } from "./kite.mjs";
import { outputOf } from "./program.mjs";

const SHA256 = /^sha256:[0-9a-f]{64}$/;
const FIELDS = ["executor", "network", "secrets", "environment", "gate", "delivery", "budget", "resource-shape"];
const LISTS = { expansion: "expansions", narrowing: "narrowings", neutral: "neutralChanges" };

export async function printedSchema(box, resource = "manifest") {
  return JSON.parse(await outputOf(box, [KITE, "schema", "get", resource, "--json"]));
}

/** The text of an Operation file. */
export function operation(spec = {}, metadata = { name: "lookup" }) {
  const whole = { script: { command: "cat" }, ...spec };
  return JSON.stringify({ apiVersion: "kora/v1", kind: "Operation", metadata, spec: whole });
}

function assertChange({ resource, path, field, direction, summary, ...hashes }) {
  assert.doesNotMatch(resource, /(^|\/)\.{0,2}(\/|$)/);
  assert.match(path, /^\/.{0,1023}$/su);
  assert.ok(FIELDS.includes(field), field);
  assert.ok(direction in LISTS, direction);
  assert.match(summary, /^.{1,2000}$/su);
  for (const [name, hash] of Object.entries(hashes)) {
    assert.match(name, /^(base|candidate)ValueSha256$/);
    assert.match(hash, SHA256);
    assert.notEqual(field, "environment");
  }
}

function assertReport({ schema, baseRevision, candidateRevision, changes, requiresReview, ...lists }) {
  assert.equal(schema, "kxm.permission-diff.v1");
  assert.match(baseRevision, SHA256);
  assert.match(candidateRevision, SHA256);
  assert.ok(changes.length <= 4096);
  changes.forEach(assertChange);
  const having = ([direction, list]) => [list, changes.filter((change) => change.direction === direction)];
  assert.deepEqual(lists, Object.fromEntries(Object.entries(LISTS).map(having)));
  assert.equal(requiresReview, lists.expansions.length > 0);
  const order = changes.map(({ resource, path }) => Buffer.from(`${resource}\0${path}`));
  assert.deepEqual(order, [...order].sort(Buffer.compare));
}

/** The report of a `kite trust check --json`, once its form and the exit status have been checked. */
export function reportOf(run) {
  assert.ok(run.status === 0 || run.status === 1, `status ${run.status}: ${run.stderr}`);
  const report = JSON.parse(run.stdout);
  assertReport(report);
  assert.equal(run.status, report.requiresReview ? 1 : 0);
  return report;
}

/** Runs `kite trust check` on `trusted/kite.json` and `kite.json`, from objects or texts. */
export function check(box, base, candidate, args = ["--json"]) {
  const textOf = (manifest) => (typeof manifest === "string" ? manifest : JSON.stringify(manifest));
  box.write("trusted/kite.json", textOf(base));
  box.write("kite.json", textOf(candidate));
  return kiteCommand(box, ["trust", "check", "trusted/kite.json", "kite.json", ...args]);
}
