// Large queues, filled through kite itself.

import { mkdtempSync, renameSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { makeQueue, startKite, startKiteWithConsumer } from "./programs/kite.mjs";
import { whole } from "./report.mjs";
import { withRun } from "./run.mjs";
import { WORKLOADS, inChunks } from "./workloads.mjs";

export const FILL_DEADLINE_MS = 20 * 60_000;
/** A kept queue is filled again after this long, so a longer dedup window has lost none of its keys. */
export const KEEP_HOURS = 12;

/** Calls `start` for each chunk while the one before is under way, so that kite never waits for the next. */
export async function overlapping(chunks, start) {
  let previous;
  for (const chunk of chunks) {
    const current = start(chunk);
    await previous;
    previous = current;
  }
  await previous;
}

function isFresh(folder) {
  const status = statSync(folder, { throwIfNoEntry: false });
  return status !== undefined && Date.now() - status.mtimeMs < KEEP_HOURS * 3_600_000;
}

/** The queues that runs start from. Each holds the events 1 to `count` of a workload, and is filled only once. */
export class FilledQueues {
  #options;
  #folder;

  constructor(options) {
    this.#options = options;
  }

  /** Resolves to the queue's folder. Its events are all delivered, or with `waiting` none is. */
  async get(name, workload, count, manifest, { waiting = false } = {}) {
    this.#folder ??= this.#options.keep ?? mkdtempSync(join(this.#options.dir, "kite-bench-"));
    const folder = join(this.#folder, `kite-${name}-${workload.name}-${count}`);
    if (isFresh(folder)) {
      console.log(`Reusing ${folder}`);
      return folder;
    }
    console.log(`Filling the queue for ${name} with ${whole(count)} events`);
    await withRun(async (run) => {
      const queue = makeQueue(run, this.#folder);
      const kite = await (waiting ? startKite : startKiteWithConsumer)(run, this.#options, { manifest, queue });
      await overlapping(inChunks(workload, count), waiting ? (chunk) => kite.link.store(chunk) : kite.deliver);
      await kite.stop();
      // Only a whole queue ever has the final name.
      rmSync(folder, { recursive: true, force: true });
      renameSync(queue, folder);
    }, FILL_DEADLINE_MS);
    return folder;
  }

  /** Resolves to `body(run, queue)`, where `queue` is a copy of one in which --large small events wait for the sink. */
  async withBacklog(body) {
    const { dir, large } = this.#options;
    const filled = await this.get("reports", WORKLOADS.small, large, {}, { waiting: true });
    return withRun((run) => body(run, makeQueue(run, dir, filled)), FILL_DEADLINE_MS);
  }

  close() {
    if (this.#folder && !this.#options.keep) rmSync(this.#folder, { recursive: true });
  }
}
