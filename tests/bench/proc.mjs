// What Linux knows of a running process.

import { readFileSync, readdirSync } from "node:fs";

function statusMib(pid, field) {
  const [, kib] = new RegExp(`^${field}:\\s*(\\d+) kB$`, "m").exec(readFileSync(`/proc/${pid}/status`, "utf8"));
  return Number(kib) / 1024;
}

export const memoryMib = (pid) => statusMib(pid, "VmRSS");
export const peakMemoryMib = (pid) => statusMib(pid, "VmHWM");

/** Over all living threads. schedstat counts nanoseconds, where stat counts ticks of 10 ms. */
export function cpuSeconds(pid) {
  let nanoseconds = 0;
  for (const thread of readdirSync(`/proc/${pid}/task`)) {
    try {
      nanoseconds += parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, "utf8"));
    } catch (error) {
      if (error.code !== "ENOENT" && error.code !== "ESRCH") throw error;
    }
  }
  if (nanoseconds === 0) throw new Error("this kernel gives no CPU times in /proc/PID/task/*/schedstat");
  return nanoseconds / 1e9;
}

/** Times `pass`, which takes `count` events through the process `pid`. "Driver" is this process and its `helpers`. */
export async function timed(pid, count, pass, helpers = []) {
  const driverSeconds = () => [process.pid, ...helpers].reduce((sum, driver) => sum + cpuSeconds(driver), 0);
  const [cpuBefore, driverBefore] = [cpuSeconds(pid), driverSeconds()];
  const started = performance.now();
  await pass();
  const seconds = (performance.now() - started) / 1000;
  return {
    rate: count / seconds,
    cpuMicros: ((cpuSeconds(pid) - cpuBefore) / count) * 1e6,
    peakMib: peakMemoryMib(pid),
    driverPercent: ((driverSeconds() - driverBefore) / seconds) * 100,
  };
}
