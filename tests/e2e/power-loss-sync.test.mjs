import assert from "node:assert/strict";
import { startDisk } from "./support/disk.mjs";
import { event } from "./support/events.mjs";
import { KITE, startKite } from "./support/kite.mjs";
import { NOTHING } from "./support/platter.mjs";
import { SENDERS, SOUND, startRig } from "./support/power.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { until } from "./support/until.mjs";

/** More turns of kite's loop than an ack or a delivery that did not wait for the sync would need. */
const ROUND_TRIPS = 10;

topic("an ack waits for its sync", () => {
  for (const source of Object.keys(SENDERS)) {
    scenario(`while the sync is held, an event from a ${source} is neither acknowledged nor delivered`, async (box) => {
      const rig = await startRig(box, source);
      rig.appetite = Infinity;
      await rig.start();
      const [first] = await rig.send(1);
      await rig.reaches("delivered", 1);

      const held = rig.disk.hold("sync wal");
      const [second] = rig.offer(1);
      await rig.until(() => held.length > 0, "a sync began");
      // A repeat must not be answered from what is not yet safe, either.
      rig.sender.offer(rig.events.slice(-1));
      for (let trip = 0; trip < ROUND_TRIPS; trip++) await rig.sender.roundTrip();
      assert.deepEqual([...rig.sender.acked], [first]);
      assert.deepEqual(rig.handler.ids, [first]);

      rig.disk.mend();
      for (const call of held) call.proceed();
      await rig.allAcked();
      await rig.reaches("delivered", 2);
      assert.deepEqual(rig.handler.ids, [first, second]);
    });

    scenario(`on a disk whose syncs lie, the audit finds the lost events of a ${source}`, async (box) => {
      const rig = await startRig(box, source);
      await rig.start();
      await rig.send(2);
      rig.disk.onCall = (call) => (call.operation === "sync" ? call.lie() : call.proceed());
      const unsynced = await rig.send(3);
      await rig.cutPower(NOTHING);
      assert.deepEqual(await rig.audit(), { ...SOUND, lost: unsynced });
    });
  }

  scenario("a new queue whose first sector never reached the disk is made again", async (box) => {
    const rig = await startRig(box, "relay");
    const held = rig.disk.hold("sync db");
    const refused = assert.rejects(rig.start(), /SIGKILL/);
    await until(() => held.length > 0);
    await rig.cutPower((count, { file, sector }) => (file === "db" && sector === 0 ? 0 : count));
    await refused;
    assert.deepEqual(await rig.audit(), SOUND);
  });

  scenario("the commands that kite starts are not on the test's disk", async (box) => {
    const [disk, relay] = [await startDisk(box), await startRelay(box)];
    const command = `sqlite3 own.db 'CREATE TABLE notes(text)' && "${KITE}" queue stats && env > seen && touch done`;
    const kite = await startKite(box, relay, { sink: { type: "exec", command } }, { env: disk.env });
    const journalSyncs = disk.count("sync journal");
    relay.publish(event("a"));
    await until(() => box.exists("done"));
    assert.doesNotMatch(box.read("seen"), /LD_PRELOAD|KITE_TEST_DISK/);
    assert.equal(disk.count("sync journal"), journalSyncs);
    assert.equal(await kite.stop(), 0);
  });
});
