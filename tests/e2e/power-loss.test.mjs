import assert from "node:assert/strict";
import { randomInt } from "node:crypto";
import { SQLITE } from "./support/disk.mjs";
import { EVERYTHING, NOTHING, torn } from "./support/platter.mjs";
import { SENDERS, SOUND, startRig } from "./support/power.mjs";
import { Sandbox } from "./support/sandbox.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { seededRandom } from "./support/seeded.mjs";

const SEED = process.env.KITE_TEST_SEED ?? randomInt(1e9);
/** For each stage and source. */
const CUTS = Number(process.env.KITE_POWER_CUTS ?? 2);
const CUT_TIMEOUT_MS = 200_000;

/** Each takes kite through a part of its life. The power may fail from `arm()` on, or from the call that it names. */
const STAGES = {
  "the queue is created": async (rig, arm) => {
    arm();
    await rig.start();
    await rig.send(2);
  },
  "events are committed": async (rig, arm) => {
    await rig.start();
    await rig.send(2);
    arm();
    for (const count of [1, 5, 1, 8]) await rig.send(count);
  },
  "the log is checkpointed and begun again": async (rig, arm) => {
    await rig.start();
    await rig.send(2);
    const syncs = rig.disk.count("sync db");
    arm("write db");
    await rig.sendUntil(() => rig.disk.count("sync db") > syncs);
    for (const count of [1, 3]) await rig.send(count);
  },
  "retention sweeps": async (rig, arm) => {
    rig.appetite = 12;
    await rig.start();
    await rig.send(16, 4000);
    await rig.reaches("delivered", 12);
    rig.expired = new Set(rig.handler.accepted);
    assert.equal(await rig.kite.stop(), 0);
    arm();
    await rig.start({ queue: { retention: "1ms" } });
    await rig.reaches("delivered", 0);
    await rig.send(2, 4000);
  },
  "events give way to max_size": async (rig, arm) => {
    rig.appetite = 10;
    await rig.start({ queue: { max_size: 6 } });
    await rig.send(6);
    arm();
    for (let delivered = 2; delivered <= 10; delivered += 4) {
      await rig.until(() => rig.handler.accepted.length >= delivered, "there was room");
      await rig.send(2);
    }
  },
  "kite recovers from a kill between a write and its sync": async (rig, arm) => {
    await rig.start();
    await rig.send(2);
    const held = rig.disk.hold("sync wal");
    rig.offer(3);
    await rig.until(() => held.length > 0, "a sync began");
    await rig.kill();
    arm();
    await rig.start();
    await rig.allAcked();
  },
  "kite recovers from a failed sync": async (rig, arm) => {
    await rig.start();
    await rig.send(2);
    rig.disk.fail("sync wal", SQLITE.IOERR_FSYNC);
    rig.offer(1, 30_000);
    await rig.kite.logged(/intake paused/);
    await rig.kill();
    arm();
    await rig.start();
    await rig.send(2);
  },
  "kite stops": async (rig, arm) => {
    await rig.start();
    await rig.send(6);
    arm();
    rig.offer(2);
    assert.equal(await rig.kite.stop(), 0);
  },
};

/**
 * Runs a stage, and cuts the power before or after the `nth` call of a `kind`, or at the stage's end if none comes.
 * Gives the kinds of the calls that could have been chosen, and whether the cut fell on one.
 */
async function runUntilCut(rig, stage, { kind, nth, after, survival }) {
  const calls = [];
  let isCut = false;
  const arm = (firstKind) => {
    rig.disk.onCall = (call) => {
      if (isCut) return;
      if (call.operation === "read" || (firstKind && calls.length === 0 && call.kind !== firstKind)) {
        return call.proceed();
      }
      calls.push(call.kind);
      if (call.kind !== kind || --nth > 0) return call.proceed();
      isCut = true;
      if (after) call.effect();
      rig.kite.child.kill("SIGKILL");
    };
  };
  await stage(rig, arm).catch((error) => {
    if (!isCut) throw error;
  });
  await rig.cutPower(survival);
  return { calls, isCut };
}

/** One cut and its audit, in a Sandbox of their own. A failure shows their logs through `outer`. */
async function trial(outer, stage, source, { dedup, appetite, ...cut }) {
  const box = new Sandbox();
  outer.programs = box.programs;
  try {
    const rig = await startRig(box, source, { dedup });
    rig.appetite = appetite;
    const outcome = await runUntilCut(rig, stage, cut);
    assert.deepEqual(await rig.audit(), SOUND);
    return outcome;
  } finally {
    await box.close();
  }
}

/** Each kind of call takes its turn, because syncs are few among the writes. */
function* plans(calls, below) {
  const kinds = [...new Set(calls)].sort();
  const firstKind = below(kinds.length);
  for (let index = 0; index < CUTS; index++) {
    const kind = kinds[(firstKind + index) % kinds.length];
    const nth = 1 + below(calls.filter((other) => other === kind).length);
    const odds = [2, 10, 100][below(3)];
    const survivals = { nothing: NOTHING, everything: EVERYTHING, torn: torn(seededRandom(below(1e9)), odds) };
    const left = ["nothing", "everything", "torn", "torn"][below(4)];
    const [after, dedup] = [below(2) === 0, below(2) === 0];
    yield { kind, nth, after, left, survival: survivals[left], dedup, appetite: below(6) };
  }
}

topic("a power cut loses no acknowledged event", () => {
  for (const [when, stage] of Object.entries(STAGES)) {
    for (const source of Object.keys(SENDERS)) {
      scenario(`while ${when}, from a ${source}`, { timeout: (CUTS + 1) * CUT_TIMEOUT_MS }, async (box, t) => {
        t.diagnostic(`KITE_TEST_SEED=${SEED} repeats these choices`);
        // The first cut is at the end, and shows which calls the stage makes.
        const { calls } = await trial(box, stage, source, { survival: NOTHING, appetite: 0 });
        assert.ok(calls.length > 0, "the stage wrote to the disk");
        let inCalls = 0;
        for (const plan of plans(calls, seededRandom(`${SEED}/${when}/${source}`))) {
          const { isCut } = await trial(box, stage, source, plan).catch((error) => {
            t.diagnostic(`the cut: ${JSON.stringify(plan)}`);
            throw error;
          });
          if (isCut) inCalls++;
        }
        t.diagnostic(`${CUTS + 1} cuts, ${inCalls} of them in a call`);
      });
    }
  }
});
