import assert from "node:assert/strict";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { idsOf, textOf } from "./events.mjs";
import { Program, runToEnd } from "./program.mjs";

export const KITE = path.resolve(
  process.env.KITE_BIN ?? fileURLToPath(new URL("../../../build/kite", import.meta.url)),
);

/** Where the manifests written here have their queue, relative to the Sandbox. */
export const QUEUE = "data/queues/test.db";

/** An object is completed with a name and a JSON stdout sink. Text and bytes are written as they are. */
export function writeManifest(box, manifest) {
  if (typeof manifest === "string" || Buffer.isBuffer(manifest)) return box.write("kite.json", manifest);
  const sink = manifest.sinks ? undefined : { type: "stdout", json: true };
  box.write("kite.json", JSON.stringify({ name: "test", sink, ...manifest }, null, 2));
}

/** Starts `kite run`, set up for `relay`. `wrapper` is a command that runs the rest of its arguments. */
export function spawnKite(box, relay, manifest = {}, { args = [], env = {}, wrapper = [] } = {}) {
  writeManifest(box, manifest);
  return new Program(box, [...wrapper, KITE, "run", ...args], { env: { ...relay?.settings, ...env } });
}

/** The same, and waits until the sinks are open and the relay has accepted kite. */
export async function startKite(box, relay, manifest, options) {
  const kite = spawnKite(box, relay, manifest, options);
  await kite.logged(/started/);
  if (relay) await kite.logged(/\bsubscribed/);
  return kite;
}

export function kiteCommand(box, args, options) {
  return runToEnd(box, [KITE, ...args], options);
}

/** Runs `kite run --input` to its end, on a list of events or on the given text. */
export function runInput(box, manifest, input, { args = [], ...options } = {}) {
  writeManifest(box, manifest);
  box.write("input", Array.isArray(input) ? input.map((event) => `${textOf(event)}\n`).join("") : input);
  return kiteCommand(box, ["run", "--input", "input", ...args], options);
}

/** The same, and keeps the queue for a later look or another run. */
export function runQueued(box, manifest, input, options) {
  return runInput(box, manifest, input, { args: ["--queue", box.path(QUEUE)], ...options });
}

/** The ids of the events that get through a manifest, in order. */
export async function survivors(box, manifest, events) {
  const run = await runQueued(box, manifest, events);
  assert.equal(run.status, 0);
  return idsOf(run.lines);
}

/** The counts on the last log line of an `--input` run, without those that are zero. */
export function countsOf(run) {
  const lastLine = run.stderr.trimEnd().split("\n").at(-1);
  const counts = lastLine.matchAll(/(\d+) (received|delivered|filtered|failed|waiting|redelivered|unsubscribed)/g);
  return Object.fromEntries([...counts].map(([, count, name]) => [name, Number(count)]).filter(([, count]) => count));
}
