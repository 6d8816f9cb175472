import assert from "node:assert/strict";
import { once } from "node:events";
import net from "node:net";
import { SOCKET, connectConsumer, connectStallingConsumer, socketSink } from "./support/consumer.mjs";
import { event, idsOf, padding, series, textOf } from "./support/events.mjs";
import { spawnKite, startKite } from "./support/kite.mjs";
import { Program } from "./support/program.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { until } from "./support/until.mjs";

async function start(box, options) {
  const relay = await startRelay(box);
  return { relay, kite: await startKite(box, relay, { sink: socketSink(options) }) };
}

topic("the socket sink", () => {
  scenario("events wait for the first consumer", async (box) => {
    const { relay } = await start(box);
    const lines = series(5).map(textOf);
    relay.publish(...lines);
    await queue.reaches(box, "ready", 5);
    assert.deepEqual(await (await connectConsumer(box)).received(5), lines);
    await queue.reaches(box, "delivered", 5);
  });

  scenario("every consumer gets every event, and a slow one loses nothing", async (box) => {
    const { relay } = await start(box);
    const [quick, slow] = [await connectConsumer(box), await connectConsumer(box)];
    slow.socket.pause();
    const events = series(300, () => padding(10_000));
    relay.publish(...events);
    await relay.allAcked();
    await quick.received(1);
    slow.socket.resume();
    for (const consumer of [quick, slow]) assert.deepEqual(idsOf(await consumer.received(300)), idsOf(events));
  });

  scenario("what the kernel took is not delivered until a consumer has read it", async (box) => {
    const { relay } = await start(box);
    const lines = series(20).map(textOf);
    relay.publish(...lines);
    await queue.reaches(box, "ready", 20);
    const idle = await connectStallingConsumer(box, 0);
    assert.equal((await queue.stats(box)).statuses.delivered, 0);
    await idle.kill();
    assert.deepEqual(await (await connectConsumer(box)).received(20), lines);
  });

  for (const bytes of [100, 1_000_000]) {
    scenario(
      `after a consumer leaves inside a line of ${bytes} bytes, the next starts at a whole line`,
      async (box) => {
        const { relay, kite } = await start(box);
        const lines = series(5, () => padding(bytes)).map(textOf);
        relay.publish(...lines);
        await (await connectStallingConsumer(box, Math.floor(lines[0].length * 2.5))).kill();

        const next = await connectConsumer(box);
        await until(() => next.lines.includes(lines[4]));
        // The two lines that were read whole may come again.
        assert.ok(next.lines.length >= 3);
        assert.ok(next.lines.join() === lines.slice(-next.lines.length).join(), "whole lines, in order");
        assert.equal(await kite.stop(), 0);
      },
    );
  }

  scenario("a consumer that half-closes, as nc does, goes on receiving", async (box) => {
    const { relay } = await start(box);
    const nc = new Program(box, ["nc", "-N", "-U", SOCKET]);
    nc.child.stdin.end();
    for (const [index, next] of series(3).entries()) {
      relay.publish(next);
      await queue.reaches(box, "delivered", index + 1);
    }
    assert.deepEqual(idsOf(await nc.printed(3)), ["e1", "e2", "e3"]);
  });

  scenario("the socket is private, and is removed at exit", async (box) => {
    const { kite } = await start(box);
    assert.equal(box.mode(SOCKET), 0o600);
    await kite.stop();
    assert.ok(!box.exists(SOCKET));
  });

  scenario("mode and group open it to others", async (box) => {
    await start(box, { mode: "0660", group: String(process.getgid()) });
    assert.equal(box.mode(SOCKET), 0o660);
  });

  scenario("a stale socket is replaced", async (box) => {
    await (await start(box)).kite.kill();
    assert.ok(box.exists(SOCKET));
    const { relay } = await start(box);
    relay.publish(event("a"));
    assert.deepEqual(idsOf(await (await connectConsumer(box)).received(1)), ["a"]);
  });

  scenario("a live socket is an error, and stays with its owner", async (box) => {
    const owner = net.createServer((socket) => socket.on("error", () => {}).end("owner\n"));
    await once(owner.listen(box.path(SOCKET)), "listening");
    box.defer(() => owner.close());
    const kite = spawnKite(box, await startRelay(box), { sink: socketSink() });
    assert.equal(await kite.ended(), 1);
    assert.match(kite.stderr, /events\.sock/);
    assert.deepEqual(await (await connectConsumer(box)).received(1), ["owner"]);
  });

  scenario("any other file is an error, and is kept", async (box) => {
    box.write(SOCKET, "precious");
    const kite = spawnKite(box, await startRelay(box), { sink: socketSink() });
    assert.equal(await kite.ended(), 1);
    assert.match(kite.stderr, /events\.sock/);
    assert.equal(box.read(SOCKET), "precious");
  });
});
