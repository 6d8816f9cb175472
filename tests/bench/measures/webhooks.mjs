// Signed GitHub webhooks from wrk, as fast as it goes. kite syncs and delivers them, and `webhook` drops them.

import { compare } from "../compare.mjs";
import { connectWhenListening } from "../net.mjs";
import { startKiteWithHook } from "../programs/kite.mjs";
import { webhookDrops } from "../programs/webhook.mjs";
import { CONNECTIONS, timeWebhooks } from "../programs/wrk.mjs";
import { whole } from "../report.mjs";
import { withRun } from "../run.mjs";
import { requireForgeryRefused, webhookAt } from "../webhooks.mjs";
import { WORKLOADS, numberOf } from "../workloads.mjs";

const OVER_WEBHOOK = { atLeast: 2 };
// Room for what an event has besides its payload, such as the request's headers.
const ATTRIBUTE_BYTES = 4096;
const NEWLINE = 0x0a;

/**
 * A consumer that only stores and counts lines, so that checking them takes no CPU from the timed run.
 * `complete` resolves when there is a line for each of the webhooks 1 to `count`.
 */
async function recordLines(run, path, count) {
  let capacity = 0;
  for (let number = 1; number <= count; number++) capacity += webhookAt(number).body.length + ATTRIBUTE_BYTES;
  // Filled, so that its pages are mapped before the clock starts.
  const record = Buffer.alloc(capacity, " ");
  const ends = [];
  let [filled, finish] = [0];
  const complete = new Promise((resolve) => (finish = resolve));
  const callback = (size, buffer) => {
    const bytes = buffer.subarray(0, size);
    for (let at = bytes.indexOf(NEWLINE); at !== -1; at = bytes.indexOf(NEWLINE, at + 1)) ends.push(filled + at);
    filled += size;
    if (ends.length >= count) finish();
  };
  await connectWhenListening(run, { path, onread: { buffer: () => record.subarray(filled), callback } });
  return { complete, lines: () => ends.map((end, n) => record.subarray(n === 0 ? 0 : ends[n - 1] + 1, end)) };
}

function requireEachOnce(lines, count) {
  const missing = new Set(Array.from({ length: count }, (_, n) => n + 1));
  for (const line of lines) {
    const { id } = JSON.parse(line);
    if (!missing.delete(numberOf(id)) || !line.includes(webhookAt(numberOf(id)).body)) {
      throw new Error(`the consumer got a repeated, unknown or altered event: ${id}`);
    }
  }
  if (missing.size > 0) throw new Error(`${missing.size} webhooks were accepted and not delivered`);
}

function kiteDelivers(options, count) {
  return withRun(async (run) => {
    const kite = await startKiteWithHook(run, options);
    const consumer = await recordLines(run, kite.socketPath, count);
    const result = await timeWebhooks(run, kite, count, consumer.complete);
    await requireForgeryRefused(kite.address);
    await kite.stop();
    requireEachOnce(consumer.lines(), count);
    return result;
  });
}

export async function measure(context) {
  const { options, report } = context;
  const count = options.events ?? WORKLOADS.github.count;
  report.heading(`webhooks: ${whole(count)} signed GitHub webhooks on ${CONNECTIONS} connections`);
  const programs = { webhook: () => webhookDrops(count), kite: () => kiteDelivers(options, count) };
  await compare(context, "Signed GitHub webhooks", programs, { webhook: OVER_WEBHOOK });
}
