// How much of its plain rate kite keeps with many rules, many dedup keys, or a large queue.

import { kiteToSocket } from "../programs/kite.mjs";
import { KEEP_HOURS } from "../queues.mjs";
import { column, percents, whole } from "../report.mjs";
import { dropRules, droppedEvent } from "../rules.mjs";
import { WORKLOADS, cloudEvent, serialise } from "../workloads.mjs";

const KEEPS = { atLeast: 80 };
const RULES = 1000;
const QUEUE_FACTOR = 10;
// Above the number of any event in a filled queue, so that every timed event is new.
const FIRST_TIMED_EVENT = 100_000_001;
const DEDUP = { scoring: { dedup: { window: `${2 * KEEP_HOURS}h`, key: ["type", "id"] } } };
const NO_KEYS = "dedup, no keys";

// Each gives its runs by name, as setups for `kiteToSocket` with a `title` and perhaps a `target`.
const VARIANTS = {
  rules: () => ({
    rules: {
      title: `${whole(RULES)} filter rules`,
      target: KEEPS,
      manifest: { filters: { drop: dropRules(RULES) } },
      stops: droppedEvent(RULES),
    },
  }),

  dedup: async ({ options, queues }) => ({
    [NO_KEYS]: { title: "dedup with no keys yet", manifest: DEDUP },
    dedup: {
      title: `${whole(options.large)} live dedup keys`,
      manifest: DEDUP,
      filled: await queues.get("dedup", WORKLOADS.small, options.large, DEDUP),
      // It has the oldest key. With the same source too, it would be stopped as a redelivery instead.
      stops: cloudEvent(1, WORKLOADS.small.eventAt(1).type, "{}", "https://github.com/octocat/another"),
      target: KEEPS,
    },
  }),

  "large-queue": async ({ queues, workload, count }) => ({
    "large-queue": {
      title: `${whole(count * QUEUE_FACTOR)} events in the queue`,
      target: KEEPS,
      filled: await queues.get("large-queue", workload, count * QUEUE_FACTOR),
      stops: workload.eventAt(1),
    },
  }),
};

export const names = Object.keys(VARIANTS);

async function measureWorkload(options, report, queues, workload) {
  const count = options.events ?? workload.count;
  const wanted = names.filter((name) => options.only.includes(name));
  report.heading(`${wanted.join(", ")}, ${workload.name}: ${whole(count)} events`);
  const stream = serialise(workload, count, FIRST_TIMED_EVENT);
  const setups = {};
  for (const name of wanted) Object.assign(setups, await VARIANTS[name]({ options, queues, workload, count }));

  const runs = Object.entries({ plain: {}, ...setups });
  const results = await report.inTurn(
    Object.fromEntries(runs.map(([name, setup]) => [name, () => kiteToSocket(options, stream, setup)])),
  );

  report.figure(`${workload.title}, plain rate`, column(results.plain, "rate"), "a second");
  for (const [name, { title, target }] of Object.entries(setups)) {
    const label = `${workload.title}, ${title}`;
    report.figure(`${label}, to the plain rate`, percents(results[name], results.plain), "%", target);
    if (name === "dedup") report.figure(`${label}, to no keys yet`, percents(results.dedup, results[NO_KEYS]), "%", target);
    report.figure(`${label}, peak memory`, Math.max(...column(results[name], "peakMib")), "MiB");
  }
}

export async function measure({ options, report, queues }) {
  for (const workload of options.workloads("small")) await measureWorkload(options, report, queues, workload);
}
