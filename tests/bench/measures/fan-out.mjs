// Posts GitHub's payloads to `kite serve` while 200 clients are connected, one of which never reads.

import { once } from "node:events";
import http from "node:http";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";
import WebSocket from "ws";
import { peakMemoryMib } from "../proc.mjs";
import { whole } from "../report.mjs";
import { withRun } from "../run.mjs";

const CLIENTS = 200;
const EVENTS = 329 * 5;
// Posted before the readers join, since sending this much to all of them would take a minute.
const BACKLOG_EVENTS = 329 * 24;
const MAX_PEAK_MIB = 64;
const SENDERS = 16;
const ACK_EVERY = 64;
// Parsing gigabytes of JSON would measure Node.js. The seq and the id are in a message's first bytes.
const HEAD_BYTES = 128;
const HEAD = /^\{"type":"event","seq":(\d+),.*?"id":"delivery-(\d+)"/;
const ENV = { KITE_API_KEY: "bench-key", KITE_HOOK_TOKEN: "bench-token" };
const MIB = 1024 * 1024;

const payloads = createRequire(import.meta.url)("@octokit/webhooks-examples").flatMap(({ name, examples }) =>
  examples.map((example) => ({ name, body: Buffer.from(JSON.stringify(example)) })),
);

function addressOf(child) {
  return new Promise((found) => {
    createInterface({ input: child.stderr }).on("line", (line) => {
      const match = /listening on http:\/\/(\S+)/.exec(line);
      if (match) found(match[1]);
    });
  });
}

async function join(run, address, id) {
  const socket = new WebSocket(`ws://${address}/ws`, { skipUTF8Validation: true });
  socket.on("error", (error) => run.fail(error));
  run.defer(() => socket.terminate());
  await once(socket, "open");
  socket.send(JSON.stringify({ type: "connect", version: 1, token: ENV.KITE_API_KEY, client_id: id }));
  const [answer] = await once(socket, "message");
  if (JSON.parse(answer).type !== "connected") throw new Error(`client ${id} was answered ${answer}`);
  return { socket, lastSeq: JSON.parse(answer).last_seq };
}

/** An event gets its seq just after its 202. */
async function published(run, address, count) {
  for (let lastSeq = 0; lastSeq < count; ) {
    const probe = await join(run, address);
    probe.socket.terminate();
    lastSeq = probe.lastSeq;
  }
}

/** The first reader to see a seq notes its event in `stream`, and the others must see the same. */
function readAll(socket, count, stream) {
  return new Promise((done, fail) => {
    let seen = 0;
    socket.on("close", (code) => fail(new Error(`a reader was dropped with ${code} after ${seen} events`)));
    socket.on("message", (message) => {
      const head = message.latin1Slice(0, Math.min(HEAD_BYTES, message.length));
      const [, seq, id] = HEAD.exec(head) ?? [];
      const expected = (stream[seen++] ??= { id, bytes: message.length });
      if (Number(seq) !== BACKLOG_EVENTS + seen || id !== expected.id || message.length !== expected.bytes) {
        fail(new Error(`a reader's message ${seen} is not the expected event: ${head}`));
      }
      if (seen % ACK_EVERY === 0) socket.send(`{"type":"ack","seq":${seq}}`);
      if (seen === count) done();
    });
  });
}

/** Sender `s` posts the numbers s, s + SENDERS and so on, each after the answer to the last. */
async function send(address, agent, prefix, sender, count) {
  for (let n = sender; n < count; n += SENDERS) {
    const { name, body } = payloads[n % payloads.length];
    const headers = {
      authorization: `Bearer ${ENV.KITE_HOOK_TOKEN}`,
      "content-type": "application/json",
      "x-github-event": name,
      "x-github-delivery": `${prefix}-${n}`,
    };
    const request = http.request(`http://${address}/hooks/github`, { method: "POST", agent, headers });
    const [response] = await once(request.end(body), "response");
    await once(response.resume(), "end");
    if (response.statusCode !== 202) throw new Error(`webhook ${n} was answered ${response.statusCode}`);
  }
}

function checkOrder(stream) {
  const next = Array.from({ length: SENDERS }, (_, sender) => sender);
  for (const { id } of stream) {
    if (Number(id) !== next[id % SENDERS]) throw new Error(`webhook ${id} came in place of ${next[id % SENDERS]}`);
    next[id % SENDERS] += SENDERS;
  }
}

async function fanOut(run, { kite, dir }, count) {
  const home = run.makeFolder(dir);
  const { child, closed } = run.spawn(kite, ["serve", "--listen", "127.0.0.1:0", "--queue", "queue.db"], {
    cwd: home,
    env: { HOME: home, ...ENV },
  });
  const address = await addressOf(child);
  (await join(run, address, "stalled")).socket.pause();
  const agent = new http.Agent({ keepAlive: true });
  run.defer(() => agent.destroy());
  const sendAll = (prefix, total) =>
    Promise.all(Array.from({ length: SENDERS }, (_, sender) => send(address, agent, prefix, sender, total)));
  await sendAll("backlog", BACKLOG_EVENTS);
  await published(run, address, BACKLOG_EVENTS);
  const readers = await Promise.all(Array.from({ length: CLIENTS - 1 }, (_, n) => join(run, address, `reader-${n}`)));

  const stream = [];
  const started = performance.now();
  const elapsed = () => (performance.now() - started) / 1000;
  const [postingSeconds] = await Promise.all([
    sendAll("delivery", count).then(elapsed),
    ...readers.map(({ socket }) => readAll(socket, count, stream)),
  ]);
  const seconds = elapsed();
  const peakMib = peakMemoryMib(child.pid);
  checkOrder(stream);
  child.kill("SIGTERM");
  await closed;
  return { seconds, postingSeconds, peakMib, streamMib: stream.reduce((sum, { bytes }) => sum + bytes, 0) / MIB };
}

export async function measure({ options, report }) {
  const count = options.atMost(EVENTS);
  const readers = CLIENTS - 1;
  report.heading(`fan-out: ${whole(count)} webhooks to ${readers} readers, and one client that never reads`);
  const { seconds, postingSeconds, peakMib, streamMib } = await withRun((run) => fanOut(run, options, count));
  report.figure("Fan-out: webhooks that reach every reader", count / seconds, "a second");
  report.figure("Fan-out: messages in all", (count * readers) / seconds, "a second");
  report.figure("Fan-out: bytes in all", (streamMib * readers) / seconds, "MiB a second");
  report.figure("Fan-out: the last reader's lag after the last 202", (seconds - postingSeconds) * 1000, "ms");
  report.figure("Fan-out: peak memory", peakMib, "MiB", { atMost: MAX_PEAK_MIB });
}
