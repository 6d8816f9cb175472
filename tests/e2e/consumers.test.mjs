import assert from "node:assert/strict";
import { once } from "node:events";
import net from "node:net";
import { fileURLToPath } from "node:url";
import { SOCKET, socketSink } from "./support/consumer.mjs";
import { event, idsOf, padding } from "./support/events.mjs";
import { startKite } from "./support/kite.mjs";
import { Program } from "./support/program.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { until } from "./support/until.mjs";

const example = (name) => fileURLToPath(new URL(`../../examples/consumers/${name}`, import.meta.url));
const envelope = (seq, event) => JSON.stringify({ seq, event });

/** Stands in for kite, to send what kite would not. Gives the connections so far. */
async function listen(box) {
  const peers = [];
  const server = net.createServer((socket) => {
    const peer = { socket, answers: "" };
    socket.on("error", () => {}).on("data", (bytes) => (peer.answers += bytes));
    peers.push(peer);
  });
  box.defer(() => {
    for (const { socket } of peers) socket.destroy();
    server.close();
  });
  await once(server.listen(box.path(SOCKET)), "listening");
  return peers;
}

for (const [language, command] of [
  ["Python", ["python3", example("consumer.py"), SOCKET]],
  ["Node", [process.execPath, example("consumer.mjs"), SOCKET]],
]) {
  const startConsumer = (box) => new Program(box, command, { env: process.env });

  topic(`the example consumer in ${language}`, () => {
    scenario("waits for kite, acknowledges, and comes back after a restart", async (box) => {
      const consumer = startConsumer(box);
      await consumer.logged(/waiting for/);
      const relay = await startRelay(box);
      const manifest = { sink: socketSink({ ack: true }) };
      const kite = await startKite(box, relay, manifest);
      const long = "é\u2028🪁".repeat(50);
      relay.publish(event("a", padding(1 << 20)), event(long));
      await queue.reaches(box, "delivered", 2);

      await kite.kill();
      await startKite(box, relay, manifest);
      relay.publish(event("c"));
      await queue.reaches(box, "delivered", 3);
      assert.equal(await consumer.stop(), 0);
      assert.deepEqual(idsOf(consumer.lines), ["a", long, "c"]);
    });

    scenario("drops a line that a disconnect cut, even one that parses", async (box) => {
      const peers = await listen(box);
      const consumer = startConsumer(box);
      (await until(() => peers[0])).socket.end(envelope(1, event("cut")));
      (await until(() => peers[1])).socket.write(`${envelope(2, event("whole"))}\n`);
      await until(() => peers[1].answers.endsWith("\n"));
      assert.deepEqual(
        peers.map(({ answers }) => answers),
        ["", '{"ack":2}\n'],
      );
      assert.deepEqual(idsOf(await consumer.printed(1)), ["whole"]);
    });

    scenario("does not acknowledge an event that its handler fails on, and goes on", async (box) => {
      const peers = await listen(box);
      const consumer = startConsumer(box);
      const peer = await until(() => peers[0]);
      peer.socket.write(`${envelope(1, null)}\n${envelope(2, event("good"))}\n`);
      await until(() => peer.answers.endsWith("\n"));
      assert.equal(peer.answers, '{"ack":2}\n');
      await consumer.logged(/not acknowledged/);
    });
  });
}
