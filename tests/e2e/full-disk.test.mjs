import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import fs from "node:fs";
import { event, idsOf, series, withoutRepeats } from "./support/events.mjs";
import { startHandler } from "./support/handler.mjs";
import { startKite } from "./support/kite.mjs";
import { outputOf } from "./support/program.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { needsMounts, withMounts } from "./support/system.mjs";
import { until } from "./support/until.mjs";

const DISK_BYTES = 16 << 20;

// Random, so that compression cannot fit them into space the queue already has.
const bulkyEvents = () => series(40, () => ({ data_base64: randomBytes(50_000).toString("base64") }));
const limitFileSize = (box, kite, limit) => outputOf(box, ["prlimit", "--pid", String(kite.pid), `--fsize=${limit}:`]);

async function assertAllArrive(relay, handler, events) {
  await relay.allAcked();
  await until(() => handler.ids.includes(events.at(-1).id));
  assert.deepEqual(withoutRepeats(handler.ids), idsOf(events));
}

topic("a full disk", () => {
  scenario("while writes fail nothing is acknowledged, and then kite resumes unaided", async (box) => {
    const [relay, handler] = [await startRelay(box), await startHandler(box)];
    const kite = await startKite(box, relay, { sink: handler.sink() });
    relay.publish(event("before"));
    await queue.reaches(box, "delivered", 1);

    await limitFileSize(box, kite, 0);
    const events = bulkyEvents();
    relay.publish(...events);
    await kite.logged(/intake paused/);
    assert.equal((await queue.stats(box)).running.ready, false);
    assert.equal(relay.acked, 1);

    await limitFileSize(box, kite, "unlimited");
    await assertAllArrive(relay, handler, [event("before"), ...events]);
    await kite.logged(/intake resumed/);
  });

  for (const [signal, statuses] of [
    ["SIGKILL", ["SIGKILL"]],
    ["SIGTERM", [0, 1]],
  ]) {
    scenario(`${signal} while writes fail loses nothing`, async (box) => {
      const [relay, handler] = [await startRelay(box), await startHandler(box)];
      const first = await startKite(box, relay, { sink: handler.sink() });
      await limitFileSize(box, first, 1_000_000);
      const events = bulkyEvents();
      relay.publish(...events);
      await first.logged(/intake paused/);
      assert.ok(statuses.includes(await first.stop(signal)), `status ${first.status}`);

      await startKite(box, relay, { sink: handler.sink() });
      await assertAllArrive(relay, handler, events);
    });
  }

  scenario("a real file system fills, then frees", needsMounts(), async (box) => {
    const [relay, handler] = [await startRelay(box), await startHandler(box)];
    const wrapper = withMounts(`mkdir data && mount -t tmpfs -o size=${DISK_BYTES} tmpfs data`);
    const kite = await startKite(box, relay, { sink: handler.sink() }, { wrapper });
    const filler = `/proc/${kite.pid}/root${box.path("data/filler")}`;
    assert.throws(() => fs.writeFileSync(filler, Buffer.alloc(DISK_BYTES)), { code: "ENOSPC" });

    const events = bulkyEvents();
    relay.publish(...events);
    await kite.logged(/intake paused/);
    assert.ok(relay.acked < events.length);

    fs.unlinkSync(filler);
    await assertAllArrive(relay, handler, events);
    assert.equal(await kite.stop(), 0);
  });
});
