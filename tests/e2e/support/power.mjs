import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { startDisk } from "./disk.mjs";
import { event, idsOf } from "./events.mjs";
import { startHandler } from "./handler.mjs";
import { BEARER, startIntake } from "./hooks.mjs";
import { startKite } from "./kite.mjs";
import * as queue from "./queue.mjs";
import { startRelay } from "./relay.mjs";
import { until } from "./until.mjs";

const BULKY_BYTES = 200_000;
const MAX_BULKY_EVENTS = 400;
/** A checkpoint is thousands of calls, and each waits for a turn of this process. */
const DEADLINE_MS = 90_000;

/** Sends events through a relay, which sends again by itself what was not acknowledged. */
class RelaySender {
  #published = [];

  async start(box, manifest, env) {
    this.relay ??= await startRelay(box);
    // With an id from the queue, a kite that had lost its queue would be sent everything again.
    await startKite(box, this.relay, manifest, { env: { ...env, KITE_CLIENT_ID: "power" } });
  }

  get acked() {
    return new Set(this.#published.slice(0, this.relay.acked));
  }

  get idle() {
    return this.relay.acked === this.#published.length;
  }

  offer(events) {
    this.#published.push(...idsOf(events));
    this.relay.publish(...events);
  }

  retry() {}

  roundTrip() {
    this.relay.latest.socket.ping();
    return once(this.relay.latest.socket, "pong");
  }

  /** Waits for the acks that a dead kite had sent. */
  drained() {
    return until(() => this.relay.connections.every(({ socket }) => socket.readyState === socket.CLOSED));
  }
}

/** Sends events as webhooks, and keeps those without a 202, or a duplicate's 200, for `retry`. */
class WebhookSender {
  acked = new Set();
  #refused = [];
  #underWay = 0;

  async start(box, manifest, env) {
    this.intake = await startIntake(box, manifest, { env });
  }

  get idle() {
    return this.#underWay === 0 && this.#refused.length === 0;
  }

  offer(events) {
    for (const one of events) this.#post(one);
  }

  retry() {
    this.offer(this.#refused.splice(0));
  }

  roundTrip() {
    return this.intake.post("/nowhere");
  }

  drained() {
    return until(() => this.#underWay === 0, { what: "every webhook to be answered or cut off" });
  }

  async #post({ id, data }) {
    this.#underWay++;
    const headers = { ...BEARER, "idempotency-key": id };
    const answer = await this.intake.post("/hooks/app", JSON.stringify(data), headers).catch(() => {});
    if ([200, 202].includes(answer?.status)) this.acked.add(id);
    else this.#refused.push({ id, data });
    this.#underWay--;
  }
}

export const SENDERS = { relay: RelaySender, webhook: WebhookSender };

/** What `audit` gives when kite has kept its promise. */
export const SOUND = { lost: [], mistaken: [], forgotten: [], garbled: [], integrity: "ok" };

/** A sender, a kite on a Disk, and a handler, with a record of what each was told. */
class Rig {
  events = [];
  /** How many more events the handler takes before it is unavailable. An event that waits has only the queue. */
  appetite = 0;
  /** The ids that retention may have removed, after which kite need not know them. */
  expired = new Set();

  constructor(box, { disk, handler, sender, dedup }) {
    Object.assign(this, { box, disk, handler, sender });
    this.manifest = { sink: handler.sink(), scoring: dedup ? { dedup: { window: "1h", key: ["id"] } } : undefined };
    handler.answer = () => (this.appetite-- > 0 ? 200 : 503);
  }

  /** The latest kite, from the moment that it is spawned. */
  get kite() {
    return this.box.programs.findLast(({ child }) => child.spawnargs.includes("run"));
  }

  start(manifest) {
    return this.sender.start(this.box, { ...this.manifest, ...manifest }, this.disk.env);
  }

  /** Like `until`, but fails as soon as kite has ended. */
  until(condition, what) {
    const holds = async () => {
      const result = await condition();
      assert.ok(result || this.kite.status === undefined, `kite ended with ${this.kite.status} before ${what}`);
      return result;
    };
    return until(holds, { what, deadlineMs: DEADLINE_MS });
  }

  /** Sends new events, which do not compress, and gives their ids. */
  offer(count, bytes = 600) {
    const first = this.events.length + 1;
    const noise = () => ({ data: { noise: randomBytes(bytes).toString("base64") } });
    const events = Array.from({ length: count }, (_, index) => event(`e${first + index}`, noise()));
    this.events.push(...events);
    this.sender.offer(events);
    return idsOf(events);
  }

  /** A webhook gets 503 while the disk fails or is slow, so its sender keeps trying. */
  allAcked() {
    const isIdle = () => {
      if (this.kite.status === undefined) this.sender.retry();
      return this.sender.idle;
    };
    return this.until(isIdle, "every event was acknowledged");
  }

  async send(count, bytes) {
    const ids = this.offer(count, bytes);
    await this.allAcked();
    return ids;
  }

  /** Sends large events, which soon fill the log. */
  async sendUntil(condition) {
    while (!condition()) {
      assert.ok(this.events.length < MAX_BULKY_EVENTS, `no amount of events brought about ${condition}`);
      await this.send(4, BULKY_BYTES);
    }
  }

  /** Waits until the queue has that many events with the status. */
  reaches(status, count) {
    return this.until(async () => (await queue.stats(this.box)).statuses[status] === count, `${count} were ${status}`);
  }

  async kill() {
    await this.disk.kill(this.kite);
    await this.sender.drained();
  }

  async cutPower(survival) {
    await this.disk.cutPower(this.kite, survival);
    await this.sender.drained();
  }

  /**
   * Starts kite again, and gives the ids of the events that it has wronged:
   * - `lost`: acknowledged, and never delivered.
   * - `mistaken`: not acknowledged, so sent again, and never delivered.
   * - `forgotten`: taken for new when sent once more.
   * - `garbled`: delivered with other data.
   */
  async audit() {
    const acked = new Set(this.sender.acked);
    const events = [...this.events];
    this.appetite = Infinity;
    await this.start();
    await this.#deliverAll();
    const accepted = new Set(this.handler.accepted);
    const missing = idsOf(events).filter((id) => !accepted.has(id));

    const repeats = events.filter(({ id }) => accepted.has(id) && !this.expired.has(id));
    const requestsBefore = this.handler.requests.length;
    this.sender.offer(repeats);
    await this.#deliverAll();
    assert.equal(await this.kite.stop(), 0);
    // Dedup would hide a forgotten event from the handler.
    const filtered = await queue.list(this.box, "--status", "filtered");
    const takenForNew = new Set([...this.handler.ids.slice(requestsBefore), ...idsOf(filtered)]);

    const bodies = new Map(this.events.map(({ id, data }) => [id, JSON.stringify(data)]));
    return {
      lost: missing.filter((id) => acked.has(id)),
      mistaken: missing.filter((id) => !acked.has(id)),
      forgotten: idsOf(repeats).filter((id) => takenForNew.has(id)),
      garbled: idsOf(this.handler.requests.filter(({ id, body }) => String(body) !== bodies.get(id))),
      integrity: await queue.sql(this.box, "PRAGMA integrity_check"),
    };
  }

  /** Events are delivered in order, so once a new one has arrived no earlier one is still to come. */
  async #deliverAll() {
    await this.allAcked();
    const [last] = await this.send(1);
    await this.until(() => this.handler.accepted.includes(last), `${last} was delivered`);
  }
}

export async function startRig(box, source, { dedup = false } = {}) {
  const [disk, handler] = [await startDisk(box), await startHandler(box)];
  return new Rig(box, { disk, handler, sender: new SENDERS[source](), dedup });
}
