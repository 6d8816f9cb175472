// Memory with a great many small events waiting: as they pile up, after a restart, and as they drain.

import { setTimeout as sleep } from "node:timers/promises";
import { Consumer } from "../consumer.mjs";
import { peakMemoryMib } from "../proc.mjs";
import { startKite } from "../programs/kite.mjs";
import { FILL_DEADLINE_MS, overlapping } from "../queues.mjs";
import { whole } from "../report.mjs";
import { withRun } from "../run.mjs";
import { BUSY_MEMORY } from "../targets.mjs";
import { WORKLOADS, inChunks } from "../workloads.mjs";

// Time for a restarted kite to read whatever it reads ahead.
const SETTLE_MS = 2000;

async function drain(run, socketPath, count) {
  const consumer = new Consumer(run);
  const read = consumer.expectEach(inChunks(WORKLOADS.small, count));
  await consumer.connect(socketPath);
  await read;
}

export async function measure({ options, report }) {
  const label = `A backlog of ${whole(options.large)} events`;
  report.heading(`backlog: ${whole(options.large)} small events`);
  await withRun(async (run) => {
    const first = await startKite(run, options);
    await overlapping(inChunks(WORKLOADS.small, options.large), (chunk) => first.link.store(chunk));
    report.figure(`${label}, peak memory as it builds up`, peakMemoryMib(first.pid), "MiB", BUSY_MEMORY);
    await first.stop();

    const restarted = performance.now();
    const second = await startKite(run, options, { queue: first.queue });
    report.figure(`${label}, from a restart to the relay's handshake`, performance.now() - restarted, "ms");
    await sleep(SETTLE_MS, undefined, { signal: run.signal });
    report.figure(`${label}, peak memory after a restart`, peakMemoryMib(second.pid), "MiB", BUSY_MEMORY);

    await drain(run, second.socketPath, options.large);
    report.figure(`${label}, peak memory as it drains`, peakMemoryMib(second.pid), "MiB", BUSY_MEMORY);
    await second.stop();
  }, FILL_DEADLINE_MS);
}
