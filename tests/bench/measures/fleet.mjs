// Kites on one nats-server: how the rate grows with workers, and how fast one kite publishes and consumes.

import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "nats";
import { natsServerProgram } from "../../e2e/support/nats.mjs";
import { Consumer } from "../consumer.mjs";
import { timed } from "../proc.mjs";
import { makeQueue, startKite } from "../programs/kite.mjs";
import { column, ratios, whole } from "../report.mjs";
import { logged, withRun } from "../run.mjs";
import { WORKLOADS, serialise } from "../workloads.mjs";

const HANDLER_MS = 50;
const EVENTS_FOR_EACH_WORKER = 60;
const MIN_SPEED_UP = 2.7;
const POLL_MS = 5;
const STREAM = "BENCH";

/** A server, and a kite in front of it that has made the stream. */
async function startFleet(run, options) {
  const store = run.makeFolder(options.dir);
  const { child } = run.spawn(natsServerProgram(), ["-js", "-sd", store, "-a", "127.0.0.1", "-p", "-1"]);
  const [, address] = await logged(child, /Listening for client connections on (\S+)/);
  const url = `nats://${address}`;
  const connection = await connect({ servers: url, reconnect: false });
  run.defer(() => connection.close());
  const { streams } = await connection.jetstreamManager();
  const sink = { type: "nats", url, stream: STREAM, subject: "bench.all" };
  const front = await startKite(run, options, { manifest: { sink } });

  async function holds(count) {
    const stored = () => streams.info(STREAM).then(({ state }) => state.last_seq, () => undefined);
    while ((await stored()) !== count) await sleep(POLL_MS, undefined, { signal: run.signal });
  }
  await holds(0);
  return { url, front, publish: (stream) => Promise.all([front.link.store(stream), holds(stream.count)]) };
}

async function startWorker(run, options, url, sink) {
  const home = run.makeFolder(tmpdir());
  const sources = [{ type: "nats", url, stream: STREAM, consumer: "workers" }];
  writeFileSync(join(home, "kite.json"), JSON.stringify({ name: "worker", sources, sink }));
  const queue = join(makeQueue(run, options.dir), "queue.db");
  const { child, closed } = run.spawn(options.kite, ["run", "--queue", queue], { cwd: home, env: { HOME: home } });
  await logged(child, /subscribed to stream/);
  const stop = () => {
    child.kill("SIGTERM");
    return closed;
  };
  return { pid: child.pid, stop };
}

/** `finished` resolves when it has answered `count` events. A repeat fails the run. */
async function startSlowHandler(run, count) {
  const seen = new Set();
  let answered = 0;
  let finish;
  const finished = new Promise((resolve) => (finish = resolve));
  const server = createServer(async (request, response) => {
    const id = request.resume().headers["ce-id"];
    if (seen.has(id)) run.fail(new Error(`${id} was handled twice`));
    seen.add(id);
    await sleep(HANDLER_MS);
    response.writeHead(204).end();
    if (++answered === count) finish();
  });
  run.defer(() => server.close().closeAllConnections());
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { target: `http://127.0.0.1:${server.address().port}/hook`, finished };
}

function withWorkers(options, workerCount) {
  const stream = serialise(WORKLOADS.github, options.atMost(EVENTS_FOR_EACH_WORKER) * workerCount);
  return withRun(async (run) => {
    const { url, front, publish } = await startFleet(run, options);
    const { target, finished } = await startSlowHandler(run, stream.count);
    const start = () => startWorker(run, options, url, { type: "proxy", target });
    const workers = await Promise.all(Array.from({ length: workerCount }, start));
    const { rate } = await timed(front.pid, stream.count, () => Promise.all([publish(stream), finished]));
    await Promise.all([front, ...workers].map((kite) => kite.stop()));
    return { rate };
  });
}

/** Fills a stream through one kite, and then empties it through another. */
function inAndOut(options, stream) {
  return withRun(async (run) => {
    const { url, front, publish } = await startFleet(run, options);
    const publishing = await timed(front.pid, stream.count, () => publish(stream));
    await front.stop();

    const path = join(run.makeFolder(tmpdir()), "sink.sock");
    const worker = await startWorker(run, options, url, { type: "socket", path });
    const consumer = new Consumer(run);
    const read = () => Promise.all([consumer.expect(stream.lines), consumer.connect(path)]);
    const consuming = await timed(worker.pid, stream.count, read);
    await worker.stop();
    return { ...publishing, consuming };
  });
}

export async function measure({ options, report }) {
  report.heading(`fleet: workers with a handler that takes ${HANDLER_MS} ms`);
  const { one, three } = await report.inTurn({ one: () => withWorkers(options, 1), three: () => withWorkers(options, 3) });
  report.figure("Fleet: one worker", column(one, "rate"), "a second");
  report.figure("Fleet: a worker's own time for each event", one.map(({ rate }) => 1000 / rate - HANDLER_MS), "ms");
  report.figure("Fleet: three workers", column(three, "rate"), "a second");
  report.figure("Fleet: three workers to one", ratios(three, one), "times", { atLeast: MIN_SPEED_UP });

  for (const workload of options.workloads("github", "small")) {
    const stream = serialise(workload, options.events ?? workload.count);
    report.heading(`fleet, ${workload.name}: ${whole(stream.count)} events into a stream, and out again`);
    const { publishing } = await report.inTurn({ publishing: () => inAndOut(options, stream) });
    for (const [name, results] of Object.entries({ publishing, consuming: column(publishing, "consuming") })) {
      report.figure(`Fleet: ${workload.title}, one kite ${name}`, column(results, "rate"), "a second");
      report.figure(`Fleet: ${workload.title}, peak memory ${name}`, Math.max(...column(results, "peakMib")), "MiB");
    }
  }
}
