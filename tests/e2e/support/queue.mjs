import { KITE, QUEUE } from "./kite.mjs";
import { outputOf } from "./program.mjs";
import { until } from "./until.mjs";

async function report(box, ...args) {
  return JSON.parse(await outputOf(box, [KITE, "queue", ...args, "--json"]));
}

export const list = (box, ...flags) => report(box, "list", ...flags);
export const show = (box, seqOrId) => report(box, "show", String(seqOrId));
export const stats = (box) => report(box, "stats");

/** `{id: value}` of one field, for every event in the queue. */
export async function column(box, field) {
  const rows = await list(box, "--limit", "1000");
  return Object.fromEntries(rows.map((row) => [row.id, row[field]]));
}

/** Waits until exactly `count` events have the status. */
export function reaches(box, status, count) {
  return until(async () => (await stats(box)).statuses[status] === count, { what: `${count} ${status} events` });
}

export async function sql(box, statement, file = QUEUE) {
  return (await outputOf(box, ["sqlite3", file, statement])).trim();
}

/** `{sink: status}` of one event. */
export async function statusBySink(box, seqOrId) {
  const { deliveries } = await show(box, seqOrId);
  return Object.fromEntries(deliveries.map(({ sink, status }) => [sink, status]));
}

/** Waits until an event is stored and its only delivery has a reason that matches, and gives that delivery. */
export async function explains(box, id, pattern) {
  await until(async () => id in (await column(box, "status")), { what: `${id} in the queue` });
  return until(async () => (await show(box, id)).deliveries.find(({ reason }) => pattern.test(reason)), {
    what: `${pattern} as the reason of ${id}`,
  });
}
