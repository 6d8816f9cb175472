// `kite run`, connected to a relay of the benchmark's, with default settings but for the given manifest keys.

import { closeSync, copyFileSync, fsyncSync, mkdirSync, openSync, readdirSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Consumer } from "../consumer.mjs";
import { Handler } from "../handler.mjs";
import { timed } from "../proc.mjs";
import { startRelay } from "../relay.mjs";
import { withRun } from "../run.mjs";
import { cloudEvent, streamOf } from "../workloads.mjs";

function sync(path) {
  const descriptor = openSync(path, "r");
  fsyncSync(descriptor);
  closeSync(descriptor);
}

/** Makes a folder that holds only a queue: a new one, or a copy of that in the folder `original`. */
export function makeQueue(run, parent, original) {
  const queue = join(run.makeFolder(parent), "queue");
  mkdirSync(queue);
  for (const file of original ? readdirSync(original) : []) {
    copyFileSync(join(original, file), join(queue, file));
    sync(join(queue, file));
  }
  // Or kite's first sync would pay for the copy, and for deleting the last run's files.
  sync(queue);
  return queue;
}

/** The sink is a socket at `socketPath`, unless `manifest` has another. */
export async function startKite(run, options, { manifest = {}, queue = makeQueue(run, options.dir) } = {}) {
  // A socket's path is limited to about 100 bytes, which a deep checkout would pass.
  const home = run.makeFolder(tmpdir());
  const socketPath = join(home, "sink.sock");
  const sink = { type: "socket", path: socketPath };
  writeFileSync(join(home, "kite.json"), JSON.stringify({ name: "bench", sink, ...manifest }));

  const relay = await startRelay(run);
  const { child, closed } = run.spawn(options.kite, ["run", "--manifest", "kite.json", "--queue", join(queue, "queue.db")], {
    cwd: home,
    env: { HOME: home, KITE_WS_URL: relay.url, KITE_API_KEY: "bench-key", KITE_TEAM_ID: "bench-team" },
  });
  const link = await relay.link;
  await link.handshake();
  const stop = () => {
    child.kill("SIGTERM");
    return closed;
  };
  return { pid: child.pid, link, socketPath, queue, stop };
}

/**
 * Also connects a consumer. `deliver(stream)` resolves when the stream is both read and acknowledged, to the
 * time at which it was read.
 */
export async function startKiteWithConsumer(run, options, setup) {
  const kite = await startKite(run, options, setup);
  const consumer = new Consumer(run);
  await consumer.connect(kite.socketPath);
  const deliver = (stream) => Promise.all([consumer.expect(stream.lines), kite.link.store(stream)]).then(([at]) => at);
  return { ...kite, deliver };
}

/** Sends `event` and then another. The consumer expects only the second. */
function confirmStopped(kite, event, seq) {
  const after = cloudEvent(seq + 1, "com.github.ping", "{}");
  return kite.deliver({ ...streamOf([event, after], seq), lines: streamOf([after], seq + 1).lines });
}

/**
 * `filled` is the folder of a queue to start from. `stops` is an event that kite must not deliver, sent
 * after the clock has stopped: it shows that the rules, keys or stored events under test were in force.
 */
export function kiteToSocket(options, stream, { manifest, filled, stops } = {}) {
  return withRun(async (run) => {
    const kite = await startKiteWithConsumer(run, options, { manifest, queue: makeQueue(run, options.dir, filled) });
    const result = await timed(kite.pid, stream.count, () => kite.deliver(stream));
    if (stops) await confirmStopped(kite, stops, stream.last + 1);
    await kite.stop();
    return result;
  });
}

export function kiteToHttp(options, events, concurrency) {
  const stream = streamOf(events, 1);
  return withRun(async (run) => {
    const handler = new Handler(run);
    const sink = { type: "proxy", target: await handler.listen(), concurrency };
    const kite = await startKite(run, options, { manifest: { sink } });
    const handled = handler.expect(events);
    const result = await timed(kite.pid, stream.count, () => Promise.all([handled, kite.link.store(stream)]));
    await kite.stop();
    return result;
  });
}
