// The command line.

import { accessSync, constants, mkdirSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { parseArgs } from "node:util";
import { PROGRAMS } from "./compare.mjs";
import { requireDisk } from "./run.mjs";
import { WORKLOADS } from "./workloads.mjs";

const FLAGS = ["kite", "baselines", "dir", "only", "workload", "program", "rounds", "events", "large", "keep", "json", "chart"];
const MAX_ROUNDS = 50;
const MAX_LARGE = 10_000_000;
// A stream is held in memory several times over.
const MAX_COUNT_FACTOR = 5;

export function usage(measureNames) {
  return `Usage: scripts/bench [--only NAME[,NAME]] [--workload ${Object.keys(WORKLOADS).join("|")}] [--rounds N] [--events N]
                     [--program NAME] [--large N] [--dir DIR] [--keep DIR] [--json FILE] [--chart FILE]
Measures: ${measureNames.join(", ")}
Programs: ${PROGRAMS.join(", ")}`;
}

function wholeNumber(flag, text, max) {
  if (!/^[1-9]\d*$/.test(text) || Number(text) > max) throw new Error(`${flag} takes a number from 1 to ${max}`);
  return Number(text);
}

function oneOf(kind, name, names) {
  if (!names.includes(name)) throw new Error(`there is no ${kind} "${name}"`);
  return name;
}

/** Checked now, so that a long run does not end with nowhere to put its figures. */
function outputFile(path) {
  if (path !== undefined) accessSync(dirname(resolve(path)), constants.W_OK);
  return path;
}

export function readOptions(measureNames) {
  const { values } = parseArgs({ options: Object.fromEntries(FLAGS.map((flag) => [flag, { type: "string" }])) });
  if (!values.kite || !values.baselines || !values.dir) throw new Error("--kite, --baselines and --dir are required");
  requireDisk(values.dir);
  if (values.keep) mkdirSync(values.keep, { recursive: true });

  const allWorkloads = Object.keys(WORKLOADS);
  const chosen = values.workload === undefined ? undefined : [oneOf("workload", values.workload, allWorkloads)];
  const maxEvents = Math.min(...(chosen ?? allWorkloads).map((name) => WORKLOADS[name].count)) * MAX_COUNT_FACTOR;
  const events = values.events === undefined ? undefined : wholeNumber("--events", values.events, maxEvents);
  return {
    kite: resolve(values.kite),
    baselines: resolve(values.baselines),
    dir: resolve(values.dir),
    keep: values.keep && resolve(values.keep),
    json: outputFile(values.json),
    chart: outputFile(values.chart),
    only: values.only?.split(",").map((name) => oneOf("measure", name, measureNames)) ?? measureNames,
    programs: values.program === undefined ? PROGRAMS : [oneOf("program", values.program, PROGRAMS)],
    rounds: wholeNumber("--rounds", values.rounds ?? "5", MAX_ROUNDS),
    large: wholeNumber("--large", values.large ?? "1000000", MAX_LARGE),
    events,
    /** The workload that --workload names, or else the measure's own `defaults`. */
    workloads: (...defaults) => (chosen ?? defaults).map((name) => WORKLOADS[name]),
    /** The events in a run whose usual size is `count`, which --events may lower but not raise. */
    atMost: (count) => Math.min(count, events ?? count),
  };
}
