import { event } from "./events.mjs";
import { kiteCommand } from "./kite.mjs";

/** A Kora resource, which JSON.stringify turns into both JSON and YAML. */
export function resource(kind, name, spec) {
  return { apiVersion: "kora/v1", kind, metadata: { name }, spec };
}

export function koraTest(name, spec) {
  return resource("Test", name, { input: { inline: event("e1") }, ...spec });
}

/** One document on every other line. */
export function writeTests(box, tests, file = "tests/all.yaml") {
  box.write(file, tests.map((test) => `${JSON.stringify(test)}\n`).join("---\n"));
}

/** Runs `kite test --json`, and gives its report with the exit status. */
export async function testReport(box, ...args) {
  const { status, stdout, stderr } = await kiteCommand(box, ["test", "--json", ...args]);
  if (status === 2) throw new Error(stderr);
  return { status, ...JSON.parse(stdout) };
}

/** Runs `kite explain --json`, which has to succeed, and gives an object for each event. */
export async function explained(box, args, options) {
  const { status, lines, stderr } = await kiteCommand(box, ["explain", "--json", ...args], options);
  if (status !== 0) throw new Error(stderr);
  return lines.map((line) => JSON.parse(line));
}

export function resultOf({ outcome, reason, importance, enrichment, sinks }) {
  return { outcome, reason, importance, enrichment, sinks };
}
