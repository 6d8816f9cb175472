// How fast the inspector answers on a great many events, and whether its page stalls.

import { setTimeout as sleep } from "node:timers/promises";
import { longestStall, openPage, startInspector } from "../programs/inspector.mjs";
import { startKite } from "../programs/kite.mjs";
import { column, whole } from "../report.mjs";
import { cloudEvent, serialise, streamOf, WORKLOADS } from "../workloads.mjs";

const PAGE_EVENTS = 50;
const LIVE_RATE = 1000;
const LIVE_EVENTS = 10 * LIVE_RATE;
const EVENTS_AT_ONCE = 10;
const LARGE_EVENT_BYTES = 20_000_000;
const NOTHING = "matches-no-event";
const ONE_ANSWER = { atMost: 100 };
const WHOLE_SEARCH = { atMost: 300 };
const FIRST_SLICE = { atMost: 500 };
const LIVE_STALL = { atMost: 200 };
const LARGE_STALL = { atMost: 1000 };

/** Resolves to what `action` gave in each round, with its time as `ms`. */
async function timeRounds(options, action) {
  const results = [];
  for (let round = 0; round < options.rounds; round++) {
    const startedAt = performance.now();
    const result = await action();
    results.push({ ...result, ms: performance.now() - startedAt });
  }
  return results;
}

function requireSeqs(what, events, expected) {
  const seqs = column(events, "seq");
  if (String(seqs) !== String(expected)) throw new Error(`${what} gave the events [${seqs}], and not [${expected}]`);
}

/** Reads every page of a search, which must find exactly the `expected` seqs. */
async function searchToEnd(inspector, q, expected) {
  const startedAt = performance.now();
  let page = await inspector.get("events", { q });
  const firstMs = performance.now() - startedAt;
  const found = [...page.events];
  while (page.next !== null) {
    if (!(page.progress > 0 && page.progress < 1)) throw new Error(`${q} gave a progress of ${page.progress}`);
    page = await inspector.get("events", { q, before: page.next });
    found.push(...page.events);
  }
  requireSeqs(q, found, expected);
  return { firstMs };
}

async function measureApi(inspector, { options, report }) {
  const newest = Array.from({ length: Math.min(PAGE_EVENTS, options.large) }, (_, index) => options.large - index);
  const middle = Math.ceil(options.large / 2);
  const answers = {
    "The first page": async () => requireSeqs("the first page", (await inspector.get("events")).events, newest),
    "An event's story": async () => requireSeqs("the story", [await inspector.get(`events/${middle}`)], [middle]),
  };
  for (const [name, ask] of Object.entries(answers)) report.figure(name, column(await timeRounds(options, ask), "ms"), "ms", ONE_ANSWER);

  const search = (q, expected) => timeRounds(options, () => searchToEnd(inspector, q, expected));
  const byRow = [
    ["status", "failed", []],
    ["type", NOTHING, []],
    ["hook", NOTHING, []],
    ["actor", NOTHING, []],
    ["id", WORKLOADS.small.eventAt(1).id, [1]],
  ];
  for (const [key, value, expected] of byRow) {
    report.figure(`Search by ${key}, all pages`, column(await search(`${key}:${value}`, expected), "ms"), "ms", WHOLE_SEARCH);
  }
  for (const [name, q, expected] of [["a word", NOTHING, []], ["a field", "data.id:1", [1]]]) {
    const rounds = await search(q, expected);
    report.figure(`Search of payloads for ${name}, first slice`, column(rounds, "firstMs"), "ms", FIRST_SLICE);
    report.figure(`Search of payloads for ${name}, all pages`, column(rounds, "ms"), "ms");
  }
}

/** Sends events at a steady pace, which does not wait for kite. Resolves once all are stored. */
async function sendLive(run, link, first, count) {
  const startedAt = performance.now();
  let stored;
  for (let sent = 0; sent < count; sent += EVENTS_AT_ONCE) {
    await sleep(Math.max(0, startedAt + (sent * 1000) / LIVE_RATE - performance.now()), undefined, { signal: run.signal });
    stored = link.store(serialise(WORKLOADS.small, Math.min(EVENTS_AT_ONCE, count - sent), first + sent));
  }
  await stored;
}

/** Many small values cost a page more to parse than one long string does. */
function largeEvent(seq) {
  const payloads = [];
  for (let bytes = 0; bytes < LARGE_EVENT_BYTES; bytes += Buffer.byteLength(payloads.at(-1))) {
    payloads.push(WORKLOADS.github.eventAt(payloads.length + 1).data);
  }
  return cloudEvent(seq, "com.example.export", `{"exported_payloads":[${payloads}]}`);
}

async function measurePage(run, kite, inspector, { options, report }) {
  const page = await openPage(run, inspector);
  let last = options.large;
  const showsNewest = () => page.locator(`a[data-row][href^="#/events/${last}"]`).first().waitFor();
  const showList = () => page.goto(`${inspector.origin}/#/events`).then(showsNewest);

  await showList();
  const follow = async () => {
    const count = options.atMost(LIVE_EVENTS);
    await sendLive(run, kite.link, last + 1, count);
    last += count;
    await showsNewest();
  };
  const live = await timeRounds(options, async () => ({ stallMs: await longestStall(page, follow) }));
  report.figure(`Longest stall at ${whole(LIVE_RATE)} events a second`, column(live, "stallMs"), "ms", LIVE_STALL);

  last += 1;
  await kite.link.store(streamOf([largeEvent(last)], last));
  const open = async () => {
    await page.goto(`${inspector.origin}/#/events/${last}`);
    await page.getByRole("button", { name: "Load all of it" }).click();
    await page.getByRole("region", { name: "Payload" }).getByText("exported_payloads").first().waitFor();
  };
  const large = await timeRounds(options, async () => {
    // A pointer that rests on the list would hold it still.
    await page.mouse.move(0, 0);
    await showList();
    const startedAt = performance.now();
    return { stallMs: await longestStall(page, open), openMs: performance.now() - startedAt };
  });
  const size = `${LARGE_EVENT_BYTES / 1e6} MB`;
  report.figure(`Longest stall as a ${size} event opens`, column(large, "stallMs"), "ms", LARGE_STALL);
  report.figure(`Until the tree of a ${size} event shows`, column(large, "openMs"), "ms");
}

async function measureOn(run, queue, context) {
  const kite = await startKite(run, context.options, { queue });
  const inspector = await startInspector(run, context.options, kite.queueFile);
  // The first request of a Node.js process loads its HTTP client.
  await inspector.get("queues");
  await measureApi(inspector, context);
  await measurePage(run, kite, inspector, context);
  await kite.stop();
}

export async function measure({ options, report, queues }) {
  report.heading(`inspector: kite ui, with ${whole(options.large)} small events waiting`);
  await queues.withBacklog((run, queue) => measureOn(run, queue, { options, report }));
}
