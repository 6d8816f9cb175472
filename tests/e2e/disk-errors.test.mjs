import assert from "node:assert/strict";
import { SQLITE } from "./support/disk.mjs";
import { EVERYTHING, NOTHING } from "./support/platter.mjs";
import { SENDERS, SOUND, startRig } from "./support/power.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { until } from "./support/until.mjs";

const IO_ERROR = /test\.db: disk I\/O error/;
const DISK_FULL = /test\.db: database or disk is full/;
const EVENTS_FOR_SEVERAL_CHECKPOINTS = 100;
const MAX_READS_AT_START = 10_000;

const COMMIT_FAULTS = [
  ["writes fail", "write wal", SQLITE.IOERR_WRITE, IO_ERROR],
  ["the disk is full", "write wal", SQLITE.FULL, DISK_FULL],
  ["syncs fail", "sync wal", SQLITE.IOERR_FSYNC, IO_ERROR],
];
const CHECKPOINT_FAULTS = [
  ["write db", SQLITE.IOERR_WRITE],
  ["write db", SQLITE.FULL],
  ["sync db", SQLITE.IOERR_FSYNC],
  ["truncate db", SQLITE.IOERR_TRUNCATE],
];

/** A kite with two acknowledged events, which wait in its queue. */
async function busyRig(box, source = "relay") {
  const rig = await startRig(box, source, { dedup: true });
  await rig.start();
  await rig.send(2);
  return rig;
}

async function assertSoundAfterCut(rig, survival = NOTHING) {
  await rig.cutPower(survival);
  assert.deepEqual(await rig.audit(), SOUND);
}

topic("a failing disk", () => {
  for (const source of Object.keys(SENDERS)) {
    for (const [what, kind, code, reason] of COMMIT_FAULTS) {
      scenario(`while ${what}, kite says so and acknowledges nothing from a ${source}, then resumes`, async (box) => {
        const rig = await busyRig(box, source);
        rig.disk.fail(kind, code);
        rig.offer(3);
        assert.match((await rig.kite.logged(/intake paused/))[0], reason);
        await rig.sender.roundTrip();
        assert.deepEqual([...rig.sender.acked].sort(), ["e1", "e2"]);

        rig.disk.mend();
        await rig.kite.logged(/intake resumed/);
        await rig.allAcked();
        await assertSoundAfterCut(rig);
      });
    }

    scenario(`after one failed sync, whose data is gone, later acks to a ${source} hold`, async (box) => {
      const rig = await busyRig(box, source);
      const failed = rig.disk.fail("sync wal", SQLITE.IOERR_FSYNC, { times: 1 });
      rig.offer(3);
      await rig.allAcked();
      assert.equal(failed.length, 1);
      await rig.send(2);
      await assertSoundAfterCut(rig);
    });
  }

  scenario("a sync that fails, yet saves its data, leaves events that are delivered once", async (box) => {
    const rig = await busyRig(box);
    rig.disk.fail("sync wal", SQLITE.IOERR_FSYNC, { survival: EVERYTHING });
    rig.offer(3);
    await rig.kite.logged(/intake paused/);
    await assertSoundAfterCut(rig, EVERYTHING);
    assert.equal(new Set(rig.handler.accepted).size, rig.handler.accepted.length);
  });

  // The cache still shows the failed commit to the next kite, although the disk will never have it.
  for (const signal of ["SIGKILL", "SIGTERM"]) {
    scenario(`after failed syncs and ${signal}, the next kite does not trust the cache`, async (box) => {
      const rig = await busyRig(box);
      rig.disk.fail("sync wal", SQLITE.IOERR_FSYNC);
      rig.offer(1);
      await rig.kite.logged(/intake paused/);
      await rig.kite.stop(signal);
      await rig.kill();

      await rig.start();
      await rig.send(2);
      await assertSoundAfterCut(rig);
    });
  }

  for (const [kind, code] of CHECKPOINT_FAULTS) {
    scenario(`"${kind}" failing with code ${code} in a stop's checkpoint loses nothing`, async (box) => {
      const rig = await busyRig(box);
      const failed = rig.disk.fail(kind, code);
      assert.equal(await rig.kite.stop(), 0);
      assert.ok(failed.length > 0);
      await assertSoundAfterCut(rig);
    });
  }

  for (const [kind, code] of CHECKPOINT_FAULTS.slice(1, 3)) {
    scenario(`after "${kind}" has failed under load, a later checkpoint writes all of it again`, async (box) => {
      const rig = await busyRig(box);
      const failed = rig.disk.fail(kind, code, { times: 1 });
      await rig.sendUntil(() => failed.length > 0);
      const syncs = rig.disk.count("sync db");
      await rig.sendUntil(() => rig.disk.count("sync db") > syncs);
      await rig.send(2);
      await assertSoundAfterCut(rig);
    });
  }

  scenario("kite says why while checkpoints keep failing", async (box) => {
    const rig = await busyRig(box);
    rig.disk.fail("write db", SQLITE.IOERR_WRITE);
    await rig.sendUntil(() => IO_ERROR.test(rig.kite.stderr) || rig.events.length > EVENTS_FOR_SEVERAL_CHECKPOINTS);
    await rig.kite.logged(IO_ERROR);
    await assertSoundAfterCut(rig);
  });

  for (const [kind, code, reason] of [
    ["write journal", SQLITE.FULL, DISK_FULL],
    ["sync journal", SQLITE.IOERR_FSYNC, IO_ERROR],
    ["write db", SQLITE.FULL, DISK_FULL],
    ["sync db", SQLITE.IOERR_FSYNC, IO_ERROR],
  ]) {
    scenario(`when "${kind}" fails in a new queue, kite says so and stops, and the next starts`, async (box) => {
      const rig = await startRig(box, "relay");
      rig.disk.fail(kind, code);
      await assert.rejects(rig.start(), /ended with 1/);
      assert.match(rig.kite.stderr, reason);
      await rig.kill();

      await rig.start();
      await rig.send(2);
      await assertSoundAfterCut(rig);
    });
  }

  scenario("when a read fails in a restart, kite carries on or stops with the reason", async (box) => {
    const rig = await busyRig(box);
    let stops = 0;
    for (let nth = 1, hasFailed = true; hasFailed; nth += Math.ceil(nth / 4)) {
      assert.ok(nth < MAX_READS_AT_START);
      await rig.cutPower(NOTHING);
      let reads = 0;
      rig.disk.onCall = (call) =>
        call.operation === "read" && ++reads === nth ? call.fail(SQLITE.IOERR_READ) : call.proceed();
      const requests = rig.handler.requests.length;
      const failure = await rig.start().catch((error) => error);
      await until(() => rig.handler.requests.length > requests || rig.kite.status !== undefined);
      hasFailed = reads >= nth;
      if (!failure && rig.kite.status === undefined) continue;
      assert.equal(await rig.kite.ended(), 1);
      assert.match(rig.kite.stderr, IO_ERROR);
      stops++;
    }
    assert.ok(stops > 0);
    await assertSoundAfterCut(rig);
  });
});
