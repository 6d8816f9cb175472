// The driver behind scripts/soak; see docs/testing.md.
import fs from "node:fs";
import { setTimeout as pause } from "node:timers/promises";
import { descriptorCount } from "../e2e/support/system.mjs";
import { plainDisk } from "./disk.mjs";
import { FAULTS } from "./faults.mjs";
import { MEASURES, judgeGrowth } from "./growth.mjs";
import { QUEUES } from "./rig.mjs";
import { readOptions, runChecked } from "./session.mjs";

const TRAFFIC = { tickMs: 100, batched: 19 };
const SAMPLE_MS = 500;
const CLOCK_TICKS_A_SECOND = 100;
const KITES = Object.keys(QUEUES);

/** One of these, in turn. The link breaks less than once in 10 s, so the wait before reconnecting stays short. */
const CHURN = ["drop link", "consumer crash", "reload agent", "reload relay", "http outage", "refused reload"];
const CHURN_MS = 4000;

function sample(rig, name) {
  const { pid } = rig.kite(name);
  const sizeOf = (suffix) => fs.statSync(rig.box.path(QUEUES[name] + suffix)).size;
  return {
    rss: 1024 * /^VmRSS:\s+(\d+)/m.exec(fs.readFileSync(`/proc/${pid}/status`, "utf8"))[1],
    descriptors: descriptorCount(pid),
    wal: sizeOf("-wal"),
    queue: sizeOf(""),
  };
}

function cpuSeconds(pid) {
  const [user, system] = fs.readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1).split(" ").slice(11, 13);
  return (Number(user) + Number(system)) / CLOCK_TICKS_A_SECOND;
}

/** Prints the table, and gives whether all is flat. */
function report(samples) {
  const print = (label, ...cells) => console.log(label.padEnd(27) + cells.map((cell) => cell.padStart(9)).join(""));
  console.log();
  print("", "Warm-up", "Middle", "Last", "Limit");
  let isFlat = true;
  for (const name of KITES) {
    for (const [key, measure] of Object.entries(MEASURES)) {
      const values = samples[name].map((one) => one[key]);
      const { levels, limit, grows } = judgeGrowth(values, measure);
      const figures = [...levels, limit].map((value) => (value / measure.unit).toFixed(measure.unit === 1 ? 0 : 1));
      print(`${name}: ${measure.title}`, ...figures, grows ? "GROWS" : "flat");
      isFlat &&= !grows;
    }
  }
  return isFlat;
}

async function soak(rig, seconds) {
  const samples = Object.fromEntries(KITES.map((name) => [name, []]));
  const sampler = setInterval(() => {
    rig.assertRunning();
    for (const name of KITES) samples[name].push(sample(rig, name));
  }, SAMPLE_MS);
  rig.box.defer(() => clearInterval(sampler));
  rig.sender.flow(TRAFFIC);

  const began = performance.now();
  const elapsed = () => (performance.now() - began) / 1000;
  for (let turn = 0; elapsed() < seconds; turn++) {
    await pause(CHURN_MS);
    await rig.linked();
    const step = { kind: CHURN[turn % CHURN.length], ms: 200, fraction: (Math.floor(turn / CHURN.length) % 10) / 10 };
    rig.journal.add("fault", step);
    const end = await FAULTS[step.kind].inflict(rig, step);
    if (end) await pause(step.ms).then(end);
  }
  clearInterval(sampler);

  const load = KITES.map((name) => `${name} ${((100 * cpuSeconds(rig.kite(name).pid)) / elapsed()).toFixed(1)}%`);
  console.log(`${Math.round(rig.sender.count / elapsed())} events a second. Share of a core: ${load.join(", ")}`);
  return report(samples);
}

function textBytes(random) {
  if (random.chance(0.001)) return random.between(50_000, 150_000);
  return random.chance(0.1) ? random.between(2000, 12_000) : random.between(0, 500);
}

const { seed, minutes } = readOptions("scripts/soak", { minutes: 30 });
console.log(`Seed ${seed}, ${minutes} minutes`);
// Short enough for the queues to fill within the warm-up, and long enough to outlast a broken link.
const retention = `${Math.min(60, Math.max(10, minutes * 2))}s`;
const settings = { seed, makeDisk: plainDisk, retention, dedupWindow: "1m", textBytes };
await runChecked(settings, (rig) => soak(rig, minutes * 60));
