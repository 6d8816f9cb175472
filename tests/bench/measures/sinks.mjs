// kite's CPU time for each delivery with many sinks, against that with a few.

import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Consumer } from "../consumer.mjs";
import { timed } from "../proc.mjs";
import { startKite } from "../programs/kite.mjs";
import { column, ratios, whole } from "../report.mjs";
import { withRun } from "../run.mjs";
import { cloudEvent, streamOf } from "../workloads.mjs";

const [FEW, MANY] = [5, 500];
// Time for kite to take the consumers' connections, which is not a cost of delivering.
const SETTLE_MS = 200;
const MANY_TO_FEW = { atMost: 2 };

const typeFor = (sink) => `com.example.${sink.name}`;

// `deliveries` is the same for both numbers of sinks. A `routed` event has one sink, and they take turns.
// With `singly` an event is sent only after the ack of the one before, so that no cost is spread over a batch.
const SCENARIOS = {
  sinks: { title: "a burst to every sink", deliveries: 100_000 },
  "sinks-routed": { title: "a burst routed to one sink each", deliveries: 50_000, routed: true },
  "sinks-singly": { title: "one at a time, routed to one sink each", deliveries: 500, routed: true, singly: true },
};

export const names = Object.keys(SCENARIOS);

/** Gives a function that makes one timed run. Every sink is a socket with a consumer of its own. */
function prepare(options, workload, { routed, singly }, sinkCount, deliveries) {
  const sinks = Array.from({ length: sinkCount }, (_, n) => ({ type: "socket", name: `s${n}`, path: `s${n}.sock` }));
  const routes = routed && sinks.map((sink) => ({ match: { type: typeFor(sink) }, to: [sink.name] }));
  const eventAt = (_, n) => cloudEvent(n + 1, typeFor(sinks[n % sinkCount]), workload.eventAt(n + 1).data);
  const events = Array.from({ length: routed ? deliveries : deliveries / sinkCount }, eventAt);
  const burst = streamOf(events, 1);
  const streams = singly ? events.map((event, n) => streamOf([event], n + 1)) : [burst];
  const linesOf = (sink) => streamOf(events.filter((_, n) => n % sinkCount === sink), 1).lines;
  const expected = sinks.map((_, sink) => (routed ? linesOf(sink) : burst.lines));

  return () =>
    withRun(async (run) => {
      const kite = await startKite(run, options, { manifest: { sink: undefined, sinks, routes } });
      const consumers = sinks.map(() => new Consumer(run));
      await Promise.all(consumers.map((consumer, n) => consumer.connect(join(kite.home, sinks[n].path))));
      await sleep(SETTLE_MS, undefined, { signal: run.signal });

      const read = consumers.map((consumer, n) => consumer.expect(expected[n]));
      const result = await timed(kite.pid, deliveries, async () => {
        for (const stream of streams) await kite.link.store(stream);
        await Promise.all(read);
      });
      await kite.stop();
      return result;
    });
}

async function measureScenario({ options, report }, name, workload) {
  const scenario = SCENARIOS[name];
  const deliveries = Math.ceil(options.atMost(Math.min(scenario.deliveries, workload.count)) / MANY) * MANY;
  report.heading(`${name}, ${workload.name}: ${whole(deliveries)} deliveries, which the table counts as events`);
  const runs = [FEW, MANY].map((count) => [`${count} sinks`, prepare(options, workload, scenario, count, deliveries)]);
  const results = await report.inTurn(Object.fromEntries(runs));

  const label = `${workload.title}, ${scenario.title}`;
  for (const [sinks, rounds] of Object.entries(results)) {
    report.figure(`${label}, CPU for each delivery with ${sinks}`, column(rounds, "cpuMicros"), "µs");
    report.figure(`${label}, peak memory with ${sinks}`, Math.max(...column(rounds, "peakMib")), "MiB");
  }
  const manyToFew = ratios(results[`${MANY} sinks`], results[`${FEW} sinks`], "cpuMicros");
  report.figure(`${label}, CPU for each delivery with ${MANY} sinks to ${FEW}`, manyToFew, "times", MANY_TO_FEW);
}

export async function measure(context) {
  const { only, workloads } = context.options;
  for (const name of names.filter((name) => only.includes(name))) {
    for (const workload of workloads("small")) await measureScenario(context, name, workload);
  }
}
