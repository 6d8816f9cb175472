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
// Further webhooks wait here, with their clocks running. In kite's listen queue they would meet TCP's back-off.
const MAX_CONNECTIONS = 64;
const POLL_MS = 1000;
// Cancelling is slow, so it gets only a part of the backlog.
const CANCELLED_SHARE = 0.1;
const LONGEST_ANSWER = { atMost: 250 };

// Each series runs in order on its own copy of the queue. An operation may go on after its answer, so it counts as
// over only when the queue's counts show that it has reached the whole backlog.
const SERIES = {
  "stall-reads": ({ command, kite }) => ({
    "no operation": () => sleep(AFTERMATH_MS),
    "queue stats": () => command("stats"),
    "queue activity": () => command("activity"),
    "a search of payloads": () => command("list", "--search", "matches-no-event"),
    "queue check": () => command("check"),
    "queue backup": () => command("backup", join(kite.queue, "backup.db")),
  }),

  "stall-rename": ({ command, useSinks, untilAll }) => ({
    "queue pause": () => command("pause", "--sink", "default"),
    "queue resume": () => command("resume", "--sink", "default"),
    "a reload that changes the sink": () => useSinks("default"),
    "a reload that renames the sink": () => useSinks("renamed").then(() => untilAll("failed", "default")),
    "queue replay --to": () =>
      command("replay", "--sink", "default", "--to", "renamed").then(() => untilAll("ready", "renamed")),
  }),

  "stall-remove": ({ command, useSinks, untilAll }) => ({
    "a reload that adds a sink": () => useSinks("default", "other"),
    "a reload that removes the sink": () => useSinks("other").then(() => untilAll("failed", "default")),
    "a reload that restores the sink": () => useSinks("default", "other"),
    "queue replay": () => command("replay").then(() => untilAll("ready", "default")),
  }),

  "stall-flush": ({ command, until, backlog, sent }) => {
    const cancelled = Math.ceil(backlog * CANCELLED_SHARE);
    return {
      [`queue cancel of ${whole(cancelled)} events`]: () =>
        command("cancel", "--search", `seq:..${cancelled}`).then(() => until(({ statuses }) => statuses.filtered >= cancelled)),
      "queue flush --force": () => command("flush", "0s", "--force").then(() => until(({ total }) => total <= sent())),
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
  const until = async (isShownBy) => {
    while (!isShownBy(await command("stats"))) await sleep(POLL_MS, undefined, { signal: run.signal });
  };
  const untilAll = (status, sink) => until(({ sinks }) => sinks.find(({ name }) => name === sink)?.[status] >= backlog);
  return { kite, backlog, command, useSinks, until, untilAll };
}

/** The pace does not wait for kite, so a stall counts against every webhook that it holds up. */
async function answersDuring(run, address, nextWebhook, operation) {
  const agent = new Agent({ keepAlive: true, maxSockets: MAX_CONNECTIONS });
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
  let sent = 0;
  // With a number of the backlog's, a webhook could be taken for a redelivery.
  const nextWebhook = () => webhookAt(options.large + ++sent);
  const operations = series({ ...controlsOf(run, options, kite), sent: () => sent });

  for (const [title, operation] of Object.entries(operations)) {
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
