// Memory and CPU while kite is connected to a relay and a consumer, and nothing arrives.

import { setTimeout as sleep } from "node:timers/promises";
import { cpuSeconds, memoryMib } from "../proc.mjs";
import { startKiteWithConsumer } from "../programs/kite.mjs";
import { withRun } from "../run.mjs";
import { WORKLOADS, serialise } from "../workloads.mjs";

const SETTLE_MS = 1000;
const WATCH_MS = 10_000;
const BURST_EVENTS = 329 * 10;
const IDLE_CPU = { atMost: 0.1 };

async function watch(run, pid) {
  await sleep(SETTLE_MS, undefined, { signal: run.signal });
  const [cpuBefore, started] = [cpuSeconds(pid), performance.now()];
  await sleep(WATCH_MS, undefined, { signal: run.signal });
  const seconds = (performance.now() - started) / 1000;
  return { cpuPercent: ((cpuSeconds(pid) - cpuBefore) / seconds) * 100, mib: memoryMib(pid) };
}

export async function measure({ options, report }) {
  report.heading(`idle: ${WATCH_MS / 1000} s after the start, and as long after a burst`);
  const { fresh, used } = await withRun(async (run) => {
    const kite = await startKiteWithConsumer(run, options);
    const fresh = await watch(run, kite.pid);
    await kite.deliver(serialise(WORKLOADS.github, options.atMost(BURST_EVENTS)));
    const used = await watch(run, kite.pid);
    await kite.stop();
    return { fresh, used };
  });
  report.figure("Idle, memory", fresh.mib, "MiB", { atMost: 20 });
  report.figure("Idle, CPU", fresh.cpuPercent, "% of a core", IDLE_CPU);
  report.figure("Idle after a burst, memory", used.mib, "MiB");
  report.figure("Idle after a burst, CPU", used.cpuPercent, "% of a core", IDLE_CPU);
}
