import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { connectConsumer, socketSink } from "./support/consumer.mjs";
import { event, idsOf, padding, textOf } from "./support/events.mjs";
import { runInput, startKite } from "./support/kite.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";

const EVENT_LIMIT_BYTES = 64 << 20;
const FRAGMENT_BYTES = 65_521;

const large = (id, bytes) => textOf(event(id, { data: `😀${randomBytes(bytes / 2).toString("hex")}` }));

function sendInFragments(socket, message) {
  const bytes = Buffer.from(message);
  // The first cut falls inside the emoji.
  let end = bytes.indexOf("😀") + 2;
  for (let start = 0; start < bytes.length; start = end, end += FRAGMENT_BYTES) {
    socket.send(bytes.subarray(start, end), { binary: false, fin: end >= bytes.length });
    socket.ping("between");
  }
}

topic("large events", () => {
  scenario("fragmented ones arrive, and one past the limit is reported without a reconnect", async (box) => {
    const relay = await startRelay(box);
    relay.transmit = sendInFragments;
    const kite = await startKite(box, relay, { sink: socketSink() });
    const consumer = await connectConsumer(box);
    const fitting = [large("200kB", 200_000), large("2MB", 2_000_000), large("25MB", 25_000_000)];
    relay.publish(...fitting, event("oversized", padding(EVENT_LIMIT_BYTES + (1 << 20))), event("small"));
    await relay.allAcked();

    const lines = await consumer.received(4);
    assert.deepEqual(idsOf(lines), ["200kB", "2MB", "25MB", "small"]);
    assert.ok(
      fitting.every((text, index) => lines[index] === text),
      "the bytes are unchanged",
    );
    await kite.logged(/(WARN|ERROR).*64 MiB/);
    assert.equal((await queue.list(box, "--status", "failed")).length, 1);
    assert.equal(relay.connections.length, 1);
  });

  scenario("one past the limit in a file is reported, and the next is read", async (box) => {
    const run = await runInput(box, {}, [event("oversized", padding(EVENT_LIMIT_BYTES)), event("small")]);
    assert.equal(run.status, 1);
    assert.deepEqual(idsOf(run.lines), ["small"]);
    assert.match(run.stderr, /64 MiB/);
  });
});
