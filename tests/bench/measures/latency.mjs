// From the relay's send to the consumer's read, at a steady pace, against one bare synced commit.

import { setTimeout as sleep } from "node:timers/promises";
import { bareCommits } from "../programs/bare.mjs";
import { startKiteWithConsumer } from "../programs/kite.mjs";
import { column, median, quantile, ratios, whole } from "../report.mjs";
import { withRun } from "../run.mjs";
import { serialise } from "../workloads.mjs";

const INTERVAL_MS = 10;
// Each GitHub payload once.
const TIMED = 329;
const WARM_UP = 10;
const BARE = "bare commit";

function summarise(timesWithWarmUp) {
  const times = timesWithWarmUp.slice(WARM_UP);
  return { times, medianMs: median(times), p99Ms: quantile(times, 0.99) };
}

/** The pace does not wait for kite, so a stall counts against every event that it holds up. */
function kiteLatencies(options, streams) {
  return withRun(async (run) => {
    const kite = await startKiteWithConsumer(run, options);
    const latencies = [];
    let due = performance.now();
    for (const stream of streams) {
      due += INTERVAL_MS;
      await sleep(Math.max(0, due - performance.now()), undefined, { signal: run.signal });
      const sentAt = performance.now();
      latencies.push(kite.deliver(stream).then((readAt) => readAt - sentAt));
    }
    const times = await Promise.all(latencies);
    await kite.stop();
    return times;
  });
}

export async function measure({ options, report }) {
  const count = WARM_UP + options.atMost(TIMED);
  const workloads = options.workloads("github", "small");
  const programs = { [BARE]: () => bareCommits(options, count, INTERVAL_MS).then(summarise) };
  for (const workload of workloads) {
    const streams = Array.from({ length: count }, (_, n) => serialise(workload, 1, n + 1));
    programs[workload.title] = () => kiteLatencies(options, streams).then(summarise);
  }

  report.heading(`latency: ${whole(count - WARM_UP)} events at ${1000 / INTERVAL_MS} a second`);
  const results = await report.inTurn(programs);
  for (const [name, rounds] of Object.entries(results)) {
    report.figure(`Latency, ${name}, median`, column(rounds, "medianMs"), "ms");
    report.figure(`Latency, ${name}, 99th percentile`, quantile(column(rounds, "times").flat(), 0.99), "ms");
  }
  for (const { title } of workloads) {
    const overBare = ratios(results[title], results[BARE], "medianMs");
    report.figure(`Latency, ${title}, median to the bare commit's`, overBare, "times", { atMost: 4 });
  }
}
