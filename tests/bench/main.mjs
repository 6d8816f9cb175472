// Takes each measure, and exits 1 when kite misses a target. Start it with scripts/bench; docs/performance.md
// has the method.
//
// A measure is a file in measures/ that exports `measure({ options, report, queues })`. --only knows it by the
// file's name, or by the `names` that it exports.

import { readdirSync, writeFileSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { basename } from "node:path";
import { drawChart } from "./chart.mjs";
import { readOptions, usage } from "./options.mjs";
import { FilledQueues } from "./queues.mjs";
import { Report } from "./report.mjs";
import { Interruption } from "./run.mjs";

function loadMeasures() {
  const folder = new URL("measures/", import.meta.url);
  const files = readdirSync(folder).filter((file) => file.endsWith(".mjs"));
  const load = async (file) => ({ names: [basename(file, ".mjs")], ...(await import(new URL(file, folder))) });
  return Promise.all(files.sort().map(load));
}

async function takeMeasures(measures, context) {
  const { options, report } = context;
  for (const { names, measure } of measures) {
    const wanted = names.filter((name) => options.only.includes(name));
    try {
      if (wanted.length > 0) await measure(context);
    } catch (error) {
      report.fail(wanted.join(","), error);
      if (error instanceof Interruption) return;
    }
  }
}

async function main() {
  const measures = await loadMeasures();
  const measureNames = measures.flatMap(({ names }) => names);
  let options;
  try {
    options = readOptions(measureNames);
  } catch (error) {
    console.error(`${error.message}\n${usage(measureNames)}`);
    return 2;
  }

  const machine = `${availableParallelism()} cores of ${cpus()[0].model}, Node.js ${process.versions.node}`;
  console.log(machine);
  const report = new Report(options.rounds);
  const queues = new FilledQueues(options);
  await takeMeasures(measures, { options, report, queues });
  queues.close();
  try {
    if (options.chart) writeFileSync(options.chart, drawChart(report.figures));
  } catch (error) {
    report.fail("--chart", error);
  }
  const passed = report.summarise();

  const { figures, failures } = report;
  if (options.json) writeFileSync(options.json, `${JSON.stringify({ machine, figures, failures }, null, 2)}\n`);
  return passed ? 0 : 1;
}

process.exitCode = await main();
