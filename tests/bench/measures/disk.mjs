// The size of the queue's files after a clean stop, as a share of the size of the events in it.

import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { startKiteWithConsumer } from "../programs/kite.mjs";
import { whole } from "../report.mjs";
import { withRun } from "../run.mjs";
import { serialise } from "../workloads.mjs";

const TARGETS = { github: { atMost: 40 } };

function queueBytes(options, stream) {
  return withRun(async (run) => {
    const kite = await startKiteWithConsumer(run, options);
    await kite.deliver(stream);
    await kite.stop();
    return readdirSync(kite.queue).reduce((sum, file) => sum + statSync(join(kite.queue, file)).size, 0);
  });
}

export async function measure({ options, report }) {
  for (const workload of options.workloads("github", "small")) {
    const stream = serialise(workload, options.events ?? workload.count);
    const eventBytes = stream.lines.length - stream.count;
    report.heading(`disk, ${workload.name}: ${whole(stream.count)} events, ${whole(eventBytes)} bytes`);
    const percent = ((await queueBytes(options, stream)) / eventBytes) * 100;
    report.figure(`${workload.title}, disk`, percent, "% of their size", TARGETS[workload.name]);
  }
}
