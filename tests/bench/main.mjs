// Runs the bare loop and kite in turn, and exits 1 when kite misses a target. Start it with
// scripts/bench; docs/performance.md has the method.

import { availableParallelism, cpus } from "node:os";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { measureBareLoop, measureKite } from "./receivers.mjs";
import { exitStatusOf, requireDisk } from "./run.mjs";
import { WORKLOADS, serialise } from "./workloads.mjs";

const USAGE = `Usage: scripts/bench [--rounds N] [--events N] [--workload ${Object.keys(WORKLOADS).join("|")}] [--dir DIR]`;
const MAX_PEAK_MIB = 48;
const MAX_ROUNDS = 50;
// A stream is held in memory several times over.
const MAX_COUNT_FACTOR = 5;

function wholeNumber(flag, text, max) {
  if (!/^[1-9]\d*$/.test(text) || Number(text) > max) throw new Error(`${flag} takes a number from 1 to ${max}`);
  return Number(text);
}

function readOptions() {
  const text = { type: "string" };
  const { values } = parseArgs({
    options: { kite: text, bare: text, dir: text, rounds: text, events: text, workload: text },
  });
  if (!values.kite || !values.bare || !values.dir) throw new Error("--kite, --bare and --dir are required");
  requireDisk(values.dir);
  const workloads = (values.workload ? [values.workload] : Object.keys(WORKLOADS)).map((name) => {
    if (!Object.hasOwn(WORKLOADS, name)) throw new Error(`there is no workload "${name}"`);
    const { count } = WORKLOADS[name];
    return { ...WORKLOADS[name], name, count: wholeNumber("--events", values.events ?? count, count * MAX_COUNT_FACTOR) };
  });
  return {
    kite: resolve(values.kite),
    bare: resolve(values.bare),
    dir: resolve(values.dir),
    rounds: wholeNumber("--rounds", values.rounds ?? "5", MAX_ROUNDS),
    workloads,
  };
}

function median(values) {
  const sorted = [...values].sort((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

const whole = (value) => Math.round(value).toLocaleString("en-US");
const percent = (ratio) => `${(ratio * 100).toFixed(1)}%`;
const mib = (value) => `${value.toFixed(1)} MiB`;

function printRow(label, ...cells) {
  console.log(label.padEnd(8) + cells.map((cell) => cell.padStart(16)).join(""));
}

function printResult(label, { bare, kite, ratio, peakMib }) {
  printRow(label, whole(bare), whole(kite), percent(ratio), mib(peakMib));
}

async function measureRound(stream, options, bareFirst) {
  const early = bareFirst ? await measureBareLoop(stream, options) : null;
  const kite = await measureKite(stream, options);
  const bare = early ?? (await measureBareLoop(stream, options));
  return { bare: bare.rate, kite: kite.rate, ratio: kite.rate / bare.rate, peakMib: kite.peakMib };
}

/** Returns each target of the workload, and whether kite met it. */
async function measureWorkload(workload, options) {
  const { name, count, minRatio } = workload;
  const stream = serialise(workload, count);
  console.log(`\n${name}: ${whole(count)} events, ${whole(stream.lines.length / count - 1)} bytes on average`);
  printRow("round", "bare events/s", "kite events/s", "kite / bare", "kite peak RSS");

  const results = [];
  for (let round = 1; round <= options.rounds; round++) {
    // Taking turns to go first cancels what one run leaves behind for the next.
    results.push(await measureRound(stream, options, round % 2 === 1));
    printResult(String(round), results.at(-1));
  }

  const column = (key) => results.map((result) => result[key]);
  const medians = Object.fromEntries(Object.keys(results[0]).map((key) => [key, median(column(key))]));
  printResult("median", medians);

  const peakMib = Math.max(...column("peakMib"));
  const memory = {
    met: peakMib <= MAX_PEAK_MIB,
    text: `${name}: highest peak RSS ${mib(peakMib)}, target at most ${mib(MAX_PEAK_MIB)}`,
  };
  if (minRatio === undefined) return [memory];
  const rate = {
    met: medians.ratio >= minRatio,
    text: `${name}: median ratio ${percent(medians.ratio)}, target at least ${percent(minRatio)}`,
  };
  return [rate, memory];
}

async function measureAll(options) {
  console.log(`${availableParallelism()} cores of ${cpus()[0].model}, Node.js ${process.versions.node}`);
  const targets = [];
  for (const workload of options.workloads) targets.push(...(await measureWorkload(workload, options)));
  console.log();
  for (const { met, text } of targets) console.log(`${met ? "met   " : "MISSED"}  ${text}`);
  return targets.every(({ met }) => met);
}

process.exitCode = await exitStatusOf(USAGE, readOptions, measureAll);
