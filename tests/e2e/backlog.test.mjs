import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import fs from "node:fs";
import { socketSink } from "./support/consumer.mjs";
import { idsOf, series } from "./support/events.mjs";
import { QUEUE, startKite } from "./support/kite.mjs";
import { Program } from "./support/program.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { until } from "./support/until.mjs";

const RESTING_WAL_BYTES = 12 * 1024 * 1024;

const incompressible = (bytes) => () => ({ data: randomBytes(bytes / 2).toString("hex") });

topic("row 22: a large backlog", () => {
  scenario("a start on many pages of events delivers all in order, ahead of new ones", async (box) => {
    const [relay, events] = [await startRelay(box), series(5001, incompressible(1000))];
    const first = await startKite(box, relay, { sink: socketSink() });
    relay.publish(...events.slice(0, -1));
    await relay.allAcked();
    await first.kill();
    relay.publish(events.at(-1));
    const kite = await startKite(box, relay);
    await queue.reaches(box, "delivered", events.length);
    await kite.stop();
    assert.deepEqual(idsOf(kite.lines), idsOf(events));
  });

  scenario("a long read holds up no event, and the WAL shrinks after it", async (box) => {
    const relay = await startRelay(box);
    await startKite(box, relay, { sink: { type: "stdout" } });
    const walBytes = () => fs.statSync(box.path(`${QUEUE}-wal`)).size;
    // kite's own commands end their reads before they print, so sqlite3 stands in for a slow one.
    const reader = new Program(box, ["sqlite3", "-readonly", QUEUE]);
    reader.child.stdin.write("BEGIN; SELECT count(*) FROM events;\n");
    await reader.printed(1);
    relay.publish(...series(90, incompressible(200_000)));
    await queue.reaches(box, "delivered", 90);
    assert.ok(walBytes() > RESTING_WAL_BYTES);
    reader.child.stdin.end();
    await until(() => walBytes() <= RESTING_WAL_BYTES);
  });
});
