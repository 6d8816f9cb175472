// The baselines: what the libraries under kite take when they do nothing else.

import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { startRelay } from "../relay.mjs";
import { withRun } from "../run.mjs";

export function bareLoop(options, stream) {
  return withRun(async (run) => {
    const relay = await startRelay(run);
    const { child, closed } = run.spawn(join(options.baselines, "bare-receiver"), [`${relay.port}`, `${stream.count}`]);
    const link = await relay.link;

    const started = performance.now();
    link.send(stream.frames);
    const [counted] = await once(createInterface({ input: child.stdout }), "line");
    const rate = stream.count / ((performance.now() - started) / 1000);

    const sent = `${stream.count} ${stream.messageBytes}`;
    if (counted !== sent) throw new Error(`the bare loop counted "${counted}" of "${sent}" messages and bytes`);
    await closed;
    return { rate };
  });
}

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
