// How long an ack takes while kite is asked about a great many waiting events.

import { once } from "node:events";
import { connect } from "node:net";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { freeAddress } from "../net.mjs";
import { queueCommand, startKite } from "../programs/kite.mjs";
import { column, median, quantile, whole } from "../report.mjs";
import { serialise, WORKLOADS } from "../workloads.mjs";

const INTERVAL_MS = 10;
const TIMED = 300;
// Between an answer and the next question. Without it, quick answers would keep the driver busy.
const PAUSE_MS = 20;
const NO_SOURCE = "matches-no-event";
const IDLE = "idle";
const ADDED_TO_MEDIAN = { atMost: 2 };
const WORST = { atMost: 100 };

async function scrape(admin, waiting) {
  const text = await (await fetch(`http://${admin}/metrics`)).text();
  const backlog = Number(/^kite_sink_backlog\{.*\} (\S+)$/m.exec(text)?.[1]);
  if (!(backlog >= waiting)) throw new Error(`/metrics gave a backlog of ${backlog}`);
}

async function askSocket(queueFile, request) {
  const socket = connect(`${queueFile}.sock`);
  socket.write(`${JSON.stringify(request)}\n`);
  const [line] = await once(createInterface(socket), "line");
  socket.destroy();
  return JSON.parse(line);
}

function requireEmpty(answer) {
  if (answer.length !== 0) throw new Error(`the list should be empty, and is ${JSON.stringify(answer)}`);
}

/** The pace does not wait for kite, so a stall counts against every event that it holds up. */
async function ackTimes(run, link, streams) {
  const times = [];
  let due = performance.now();
  for (const stream of streams) {
    due += INTERVAL_MS;
    await sleep(Math.max(0, due - performance.now()), undefined, { signal: run.signal });
    const sentAt = performance.now();
    times.push(link.store(stream).then(() => performance.now() - sentAt));
  }
  return Promise.all(times);
}

/** Asks `question` again and again for as long as `timeAcks` runs. */
async function whileAsking(question, timeAcks) {
  let isOver = false;
  const answerTimes = [];
  const keepAsking = async () => {
    while (question && !isOver) {
      const askedAt = performance.now();
      await question();
      answerTimes.push(performance.now() - askedAt);
      await sleep(PAUSE_MS);
    }
  };
  const [times] = await Promise.all([timeAcks().finally(() => (isOver = true)), keepAsking()]);
  return { medianMs: median(times), p99Ms: quantile(times, 0.99), worstMs: Math.max(...times), answerTimes };
}

function reportFigures(report, results) {
  for (const [name, rounds] of Object.entries(results)) {
    report.figure(`Ack, ${name}, median`, column(rounds, "medianMs"), "ms");
    report.figure(`Ack, ${name}, worst of a round`, column(rounds, "worstMs"), "ms", name === IDLE ? {} : WORST);
    if (name === IDLE) continue;
    const added = rounds.map(({ medianMs }, round) => medianMs - results[IDLE][round].medianMs);
    report.figure(`Ack, ${name}, added to the idle median`, added, "ms", ADDED_TO_MEDIAN);
    report.figure(`One answer, ${name}`, median(column(rounds, "answerTimes").flat()), "ms");
  }
}

async function measureOn(run, queue, { options, report }) {
  const admin = await freeAddress();
  const startedAt = performance.now();
  const kite = await startKite(run, options, { manifest: { admin: { listen: admin } }, queue });
  report.figure("From the start to the relay's handshake, with any migration", performance.now() - startedAt, "ms");

  const questions = {
    [IDLE]: undefined,
    "/metrics": () => scrape(admin, options.large),
    "list by the command": () => queueCommand(run, options, kite, ["list", "--source", NO_SOURCE]).then(requireEmpty),
  };
  const listBySocket = () => askSocket(kite.queueFile, { command: "queue.list", source: NO_SOURCE });
  const { error } = await listBySocket();
  if (error) report.fail("reports, list by the socket", new Error(error));
  else questions["list by the socket"] = () => listBySocket().then(requireEmpty);

  let last = options.large;
  const timeAcks = () => {
    const streams = Array.from({ length: options.atMost(TIMED) }, () => serialise(WORKLOADS.small, 1, ++last));
    return ackTimes(run, kite.link, streams);
  };
  const programs = Object.entries(questions).map(([name, question]) => [name, () => whileAsking(question, timeAcks)]);
  // The first request of a Node.js process loads its HTTP client, which would stall the driver.
  await scrape(admin, options.large);
  reportFigures(report, await report.inTurn(Object.fromEntries(programs)));
  await kite.stop();
}

export async function measure({ options, report, queues }) {
  report.heading(`reports: acks at ${1000 / INTERVAL_MS} a second, with ${whole(options.large)} small events waiting`);
  await queues.withBacklog((run, queue) => measureOn(run, queue, { options, report }));
}
