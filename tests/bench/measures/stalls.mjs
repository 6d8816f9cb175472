// How long a webhook waits for its answer while an operation goes through a great many waiting events.

import { Agent } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { queueCommand, startKiteWithHook } from "../programs/kite.mjs";
import { whole } from "../report.mjs";
import { post, webhookAt } from "../webhooks.mjs";

const INTERVAL_MS = 10;
// Webhooks go on for this long after an operation, to catch what it leaves behind, such as a checkpoint.
const AFTERMATH_MS = 1000;
const POLL_MS = 250;
// Cancelling is slow, so it gets only a part of the backlog.
const CANCELLED_SHARE = 0.1;
const LONGEST_ANSWER = { atMost: 250 };

// Each series runs in order on its own copy of the queue. An operation may go on after its answer, so it counts as
// over only when `until` finds the backlog in the state that it should leave.
const SERIES = {
  "stall-reads": ({ command, kite }) => ({
    "no operation": () => sleep(AFTERMATH_MS),
    "queue stats": () => command("stats"),
    "queue activity": () => command("activity"),
    "a search of payloads": () => command("list", "--search", "matches-no-event"),
    "queue check": () => command("check"),
    "queue backup": () => command("backup", join(kite.queue, "backup.db")),
  }),

  "stall-rename": ({ command, useSinks, until }) => ({
    "queue pause": () => command("pause", "--sink", "default"),
    "queue resume": () => command("resume", "--sink", "default"),
    "a reload that changes the sink": () => useSinks("default"),
    "a reload that renames the sink": () => useSinks("renamed").then(() => until("status:failed")),
    "queue replay --to": () => command("replay", "--sink", "default", "--to", "renamed").then(() => until("sink:renamed status:ready")),
  }),

  "stall-remove": ({ command, useSinks, until }) => ({
    "a reload that adds a sink": () => useSinks("default", "other"),
    "a reload that removes the sink": () => useSinks("other").then(() => until("status:failed")),
    "a reload that restores the sink": () => useSinks("default", "other"),
    "queue replay": () => command("replay").then(() => until("status:ready")),
  }),

  "stall-flush": ({ command, until, backlog }) => {
    const cancelled = Math.ceil(backlog * CANCELLED_SHARE);
    return {
      [`queue cancel of ${whole(cancelled)} events`]: () =>
        command("cancel", "--search", `seq:..${cancelled}`).then(() => until("status:filtered", cancelled)),
      "queue flush --force": () => command("flush", "0s", "--force").then(() => until("", 0)),
    };
  },
};

export const names = Object.keys(SERIES);

/** What a series can do to `kite`. */
function controlsOf(run, options, kite) {
  const backlog = options.large;
  const command = (...args) => queueCommand(run, options, kite, args);
  const useSinks = (...sinks) =>
    kite.reload({ sink: undefined, sinks: sinks.map((name) => ({ type: "socket", name, path: `${name}.sock` })) });
  /** Waits until `expected` events of the backlog match a search. */
  const until = async (search, expected = backlog) => {
    while ((await command("list", "--count", "--search", `seq:..${backlog} ${search}`)).count !== expected) {
      await sleep(POLL_MS, undefined, { signal: run.signal });
    }
  };
  return { kite, backlog, command, useSinks, until };
}

/** The pace does not wait for kite, so a stall counts against every webhook that it holds up. */
async function answersDuring(run, address, nextWebhook, operation) {
  const agent = new Agent({ keepAlive: true });
  const answers = [];
  const send = () => {
    const sentAt = performance.now();
    const status = post(address, nextWebhook(), agent).catch((error) => error.code);
    answers.push(status.then((status) => ({ status, ms: performance.now() - sentAt })));
  };
  const pace = setInterval(send, INTERVAL_MS);
  run.defer(() => {
    clearInterval(pace);
    agent.destroy();
  });

  const startedAt = performance.now();
  await operation();
  const seconds = (performance.now() - startedAt) / 1000;
  await sleep(AFTERMATH_MS, undefined, { signal: run.signal });
  clearInterval(pace);
  const settled = await Promise.all(answers);
  agent.destroy();
  return { seconds, answers: settled };
}

async function measureSeries(run, queue, series, { options, report }) {
  const kite = await startKiteWithHook(run, options, { queue });
  // With a number of the backlog's, a webhook could be taken for a redelivery.
  let last = options.large;
  const nextWebhook = () => webhookAt(++last);

  for (const [title, operation] of Object.entries(series(controlsOf(run, options, kite)))) {
    const { seconds, answers } = await answersDuring(run, kite.address, nextWebhook, operation);
    const longest = answers.reduce((most, { ms }) => Math.max(most, ms), 0);
    report.figure(`Longest answer to a webhook during ${title}`, longest, "ms", LONGEST_ANSWER);
    report.figure(`Time for ${title}`, seconds, "s");

    const refusals = answers.map(({ status }) => status).filter((status) => status !== 202);
    if (refusals.length > 0) {
      report.fail(title, new Error(`${refusals.length} of ${answers.length} webhooks got ${[...new Set(refusals)].join(" or ")}`));
    }
  }
  await kite.stop();
}

export async function measure({ options, report, queues }) {
  for (const name of names.filter((name) => options.only.includes(name))) {
    report.heading(`${name}: webhooks at ${1000 / INTERVAL_MS} a second, with ${whole(options.large)} small events waiting`);
    await queues.withBacklog((run, queue) => measureSeries(run, queue, SERIES[name], { options, report }));
  }
}
