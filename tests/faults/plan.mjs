import { FAULTS } from "./faults.mjs";
import { Random } from "./random.mjs";

/** The agent's wait before it reconnects doubles with each broken link, until it restarts. */
const MOST_BREAKS_IN_A_ROW = 2;
/** A full disk evicts finished events. It keeps to both ends of a long run, so the queue grows large between them. */
const FULL_DISK_MARGIN = 150;

/** Each kind once, and from then on by weight. */
function* kinds(random) {
  const names = Object.keys(FAULTS);
  yield* random.shuffled(names);
  for (;;) yield* random.shuffled(names.flatMap((name) => Array(FAULTS[name].weight).fill(name)));
}

/** The faults of a run, which depend only on the arguments. */
export function makePlan({ seed, faults, canFillDisk }) {
  const random = new Random(seed, "plan");
  const plan = [];
  let breaks = 0;
  const add = (kind) => {
    breaks = FAULTS[kind].restartsAgent ? 0 : breaks + (FAULTS[kind].breaksLink ? 1 : 0);
    plan.push({
      kind,
      burst: random.chance(0.2) ? random.between(1000, 3000) : random.between(0, 60),
      leadMs: random.between(0, 120),
      ms: random.between(100, 400),
      lastsThrough: random.between(0, 2),
      fraction: random.fraction(),
    });
  };
  for (const kind of kinds(random)) {
    if (plan.length >= faults) break;
    const isNearAnEnd = Math.min(plan.length, faults - plan.length) < FULL_DISK_MARGIN;
    if (FAULTS[kind].fillsDisk && !(canFillDisk && isNearAnEnd)) continue;
    if (FAULTS[kind].breaksLink && breaks === MOST_BREAKS_IN_A_ROW) add("kill agent at an ack");
    add(kind);
  }
  return plan.slice(0, faults);
}
