import { setTimeout as pause } from "node:timers/promises";

// A kite that is built with sanitizers is several times slower.
const DEADLINE_MS = process.env.ASAN_OPTIONS ? 100_000 : 25_000;
const LONGEST_POLL_MS = 50;

/** Resolves to the first truthy result of `condition`. The deadline only bounds a failing test. */
export async function until(condition, { deadlineMs = DEADLINE_MS, what = String(condition) } = {}) {
  const timedOut = new Error(`Timed out waiting for: ${what}`); // Made now, so that its stack names the caller.
  const end = performance.now() + deadlineMs;
  for (let pollMs = 1; ; pollMs = Math.min(pollMs * 2, LONGEST_POLL_MS)) {
    const result = await condition();
    if (result) return result;
    if (performance.now() > end) throw timedOut;
    await pause(pollMs);
  }
}
