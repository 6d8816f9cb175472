// The baseline for latency: what SQLite takes for a synced commit when it does nothing else.

import { join } from "node:path";
import { createInterface } from "node:readline";
import { withRun } from "../run.mjs";

/** Resolves to the milliseconds that each of `count` synced commits took. */
export function bareCommits(options, count, intervalMs) {
  return withRun(async (run) => {
    const database = join(run.makeFolder(options.dir), "bare.db");
    const { child, closed } = run.spawn(join(options.baselines, "bare-commit"), [database, `${count}`, `${intervalMs}`]);
    const times = [];
    for await (const line of createInterface({ input: child.stdout })) times.push(Number(line) / 1e6);
    await closed;
    if (times.length !== count) throw new Error(`the bare commit was timed ${times.length} times of ${count}`);
    return times;
  });
}
