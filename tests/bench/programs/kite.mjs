// `kite run`, fed by a relay of the benchmark's or by webhooks, with default settings but for the given manifest keys.

import { closeSync, copyFileSync, fsyncSync, mkdirSync, openSync, readdirSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { Consumer } from "../consumer.mjs";
import { Handler } from "../handler.mjs";
import { timed } from "../proc.mjs";
import { startRelay } from "../relay.mjs";
import { logged, withRun } from "../run.mjs";
import { SECRET } from "../webhooks.mjs";
import { cloudEvent, streamOf } from "../workloads.mjs";

// The default limit on requests is below what kite can take.
const GITHUB_SOURCE = { type: "github", secret_env: "SECRET", max_per_second: 1_000_000 };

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

/** The sink is a socket at `socketPath`, unless `manifest` has another. `reload(keys)` lays keys over `manifest`. */
function spawnKite(run, options, { manifest = {}, queue = makeQueue(run, options.dir) }, env) {
  // A socket's path is limited to about 100 bytes, which a deep checkout would pass.
  const home = run.makeFolder(tmpdir());
  const socketPath = join(home, "sink.sock");
  const queueFile = join(queue, "queue.db");
  const sink = { type: "socket", path: socketPath };
  const writeManifest = (keys) =>
    writeFileSync(join(home, "kite.json"), JSON.stringify({ name: "bench", sink, ...manifest, ...keys }));
  writeManifest();

  const args = ["run", "--manifest", "kite.json", "--queue", queueFile];
  const { child, closed } = run.spawn(options.kite, args, { cwd: home, env: { HOME: home, ...env } });
  const reload = async (keys) => {
    writeManifest(keys);
    child.kill("SIGHUP");
    const [, isRefused] = await logged(child, /reloaded the manifest|(reload is refused)/);
    if (isRefused) throw new Error("kite refused the reload");
  };
  const stop = () => {
    child.kill("SIGTERM");
    return closed;
  };
  return { child, pid: child.pid, home, socketPath, queue, queueFile, reload, stop };
}

/** Its source is a relay, which `link` speaks for. With `secure` they use TLS. */
export async function startKite(run, options, setup = {}) {
  const relay = await startRelay(run, { secure: setup.secure });
  const env = { KITE_WS_URL: relay.url, KITE_API_KEY: "bench-key", KITE_TEAM_ID: "bench-team", SSL_CERT_FILE: relay.caFile };
  const kite = spawnKite(run, options, setup, env);
  const link = await relay.link;
  await link.handshake();
  return { ...kite, link };
}

/** Its source is a hook at `address` for signed GitHub webhooks. */
export async function startKiteWithHook(run, options, { queue } = {}) {
  const manifest = { http: { listen: "127.0.0.1:0" }, sources: [GITHUB_SOURCE] };
  const kite = spawnKite(run, options, { manifest, queue }, { SECRET });
  const [[, address]] = await Promise.all([logged(kite.child, /http:\/\/([\d.:]+)/), logged(kite.child, /started/)]);
  return { ...kite, address };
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

/** Runs `kite queue` on the queue of `kite`, and resolves to its answer. The run fails if the command does. */
export async function queueCommand(run, options, kite, args) {
  const { child, closed } = run.spawn(options.kite, ["queue", ...args, "--queue", kite.queueFile, "--json"]);
  const [answer] = await Promise.all([text(child.stdout), closed]);
  return JSON.parse(answer);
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
export function kiteToSocket(options, stream, { manifest, filled, stops, secure } = {}) {
  return withRun(async (run) => {
    const kite = await startKiteWithConsumer(run, options, { manifest, secure, queue: makeQueue(run, options.dir, filled) });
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
