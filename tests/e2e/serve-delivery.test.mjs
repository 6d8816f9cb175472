import assert from "node:assert/strict";
import { createHash, randomInt } from "node:crypto";
import { event, idsOf, padding, series, withoutRepeats } from "./support/events.mjs";
import { startHandler } from "./support/handler.mjs";
import { spawnKite, startKite } from "./support/kite.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { SERVE_QUEUE, startServe } from "./support/serve.mjs";
import { until } from "./support/until.mjs";

const KILLS = 16;
const CLIENTS = 200;

const queueCommand = (served, ...args) => served.command("queue", ...args, "--queue", SERVE_QUEUE);

function allDelivered(served, count) {
  return until(async () => JSON.parse((await queueCommand(served, "stats", "--json")).stdout).statuses.delivered === count);
}

topic("what kite serve delivers", () => {
  scenario("a kite that was away gets all that it missed, in order", async (box) => {
    const served = await startServe(box);
    assert.equal(await (await startKite(box, served)).stop(), 0);
    const events = series(700, () => padding(1000));
    await served.publish(...events.slice(0, 400));
    // So that some come from disk, and some from memory.
    await served.restart();
    await served.publish(...events.slice(400));
    const kite = await startKite(box, served);
    assert.deepEqual(idsOf(await kite.printed(events.length)), idsOf(events));
  });

  scenario("killing either kite at random loses no webhook that was answered 202", async (box, t) => {
    const seed = process.env.KITE_TEST_SEED ?? randomInt(1e9);
    t.diagnostic(`KITE_TEST_SEED=${seed} repeats these choices`);
    let draws = 0;
    const below = (limit) => createHash("sha256").update(`${seed}/${draws++}`).digest().readUInt32BE() % limit;
    const [served, handler] = [await startServe(box), await startHandler(box)];
    const manifest = { sink: handler.sink() };
    let kite = await startKite(box, served, manifest);

    // Each sender posts in turn, so its events have an order. One that got no answer is not sent again.
    const accepted = [[], [], []];
    let sending = true;
    box.defer(() => (sending = false));
    const senders = accepted.map(async (ids, sender) => {
      let n = 0;
      await until(async () => {
        const id = `${sender}-${n++}`;
        if ((await served.post(event(id, { data: { id } }))) === 202) ids.push(id);
        return !sending;
      }, { deadlineMs: Infinity });
    });
    const handled = () => withoutRepeats(handler.requests.map(({ body }) => JSON.parse(body).id));

    for (let round = 0; round < KILLS; round++) {
      const progress = below(2) ? () => accepted.flat().length : () => handled().length;
      const goal = progress() + 1 + below(12);
      await until(() => progress() >= goal);
      const victim = below(3);
      if (victim !== 0) await kite.kill();
      if (victim !== 1) await served.restart("SIGKILL");
      if (victim !== 0) kite = spawnKite(box, served, manifest);
    }
    sending = false;
    await Promise.all(senders);
    await served.publish(event("end", { data: { id: "end" } }));
    // A new process does not sit out the delay that the relay's deaths have built up.
    await kite.kill();
    spawnKite(box, served, manifest);
    await until(() => handled().includes("end"));
    for (const ids of accepted) assert.deepEqual(handled().filter((id) => ids.includes(id)), ids);
  });

  for (const [start, expected] of [["present", ["e3"]], ["oldest", ["e1", "e2", "e3"]]]) {
    scenario(`a new client starts at the ${start}, and a known one at its cursor`, async (box) => {
      const served = await startServe(box, { manifest: { sink: { type: "relay", start } } });
      await served.publish(...series(2));
      await served.published("e2");
      const client = await served.join({ client_id: "a" });
      await served.publish(event("e3"));
      assert.deepEqual(await client.through("e3"), expected);
      await client.ack("e3");
      const again = await served.join({ client_id: "a" });
      await served.publish(event("e4"));
      assert.deepEqual(await again.through("e4"), ["e4"]);
    });
  }

  for (const restarts of [true, false]) {
    scenario(`a late client gets cursor_expired until it acks, ${restarts ? "after" : "without"} a restart`, async (box) => {
      const served = await startServe(box);
      await (await served.join({ client_id: "late" })).leave();
      await served.publish(...series(3));
      await allDelivered(served, 3);
      assert.match((await queueCommand(served, "flush", "0s")).stdout, /Flushed 3/);
      if (restarts) await served.restart();
      await served.publish(event("e4"));

      const client = await served.join({ client_id: "late" });
      assert.deepEqual(await client.through("e4"), ["e4"]);
      assert.deepEqual(client.messages.map(({ type }) => type), ["connected", "cursor_expired", "event"]);
      assert.equal(client.messages[1].oldest_available_seq, 4);
      await client.ack("e4");
      const again = await served.join({ client_id: "late" });
      await served.publish(event("e5"));
      await again.through("e5");
      assert.deepEqual(again.all("cursor_expired"), []);
    });
  }

  scenario("retention does not wait for a kite that is away, which then warns", async (box) => {
    const served = await startServe(box, { manifest: { queue: { retention: "1s" } } });
    await (await startKite(box, served)).stop();
    await served.publish(event("e1"));
    await until(async () => JSON.parse((await queueCommand(served, "list", "--json")).stdout).length === 0);
    await served.restart();
    await (await startKite(box, served)).logged(/events were missed.*1 event/);
  });

  scenario("a 5 MB event arrives whole, live and from disk", async (box) => {
    const served = await startServe(box);
    const live = await served.join({ client_id: "a" });
    // Three bytes a character, so that frames end inside some.
    const data = "€".repeat(1_700_000);
    await served.publish(event("large", { data }), event("small"));
    await live.through("small");
    await served.restart();
    for (const client of [live, await served.join({ client_id: "a" })]) {
      assert.deepEqual(await client.through("small"), ["large", "small"]);
      assert.ok(client.all("event")[0].event.data === data);
    }
  });

  scenario("a replay reaches clients under a new seq", async (box) => {
    const served = await startServe(box);
    const client = await served.join({ client_id: "a" });
    await served.publish(...series(2));
    await client.through("e2");
    await client.ack("e2");
    await allDelivered(served, 2);
    assert.equal((await queueCommand(served, "replay", "--seq", "1")).status, 0);
    await until(() => client.ids.length === 3);
    assert.deepEqual(client.all("event").map(({ seq, event }) => [seq, event.id]), [[1, "e1"], [2, "e2"], [3, "e1"]]);
  });

  scenario(`of ${CLIENTS} clients, one that never reads holds up no other, and can catch up`, async (box) => {
    const served = await startServe(box);
    const stalled = await served.join({ client_id: "stalled" });
    stalled.socket.pause();
    const others = await Promise.all(
      Array.from({ length: CLIENTS - 1 }, (_, n) => served.join({ client_id: `c${n}`, scopes: ["type:ping"] })),
    );
    // For the stalled one alone: more than its socket and the relay's cache hold.
    const ballast = series(14, (n) => ({ id: `b${n}`, type: "ballast", ...padding(1_000_000) }));
    const events = series(50);
    for (const one of ballast) await served.publish(one);
    await served.publish(...events);
    for (const client of others) assert.deepEqual(await client.through("e50"), idsOf(events));
    assert.deepEqual(stalled.ids, []);
    stalled.socket.resume();
    assert.deepEqual(await stalled.through("e50"), idsOf([...ballast, ...events]));
  });
});

topic("kite serve with a manifest", () => {
  const dropping = (type) => ({ filters: { drop: [{ type }] } });

  scenario("its sources replace the open hook, and its filters and sinks join the relay", async (box) => {
    const sources = [{ type: "webhook", name: "app", token_env: "KITE_HOOK_TOKEN" }];
    const served = await startServe(box, { manifest: { sources, sink: { type: "stdout", json: true }, ...dropping("noise") } });
    const client = await served.join();
    assert.equal(await served.post(event("stray"), { hook: "other" }), 404);
    await served.publish(event("dropped", { type: "noise" }), event("kept"));
    assert.deepEqual(await client.through("kept"), ["kept"]);
    assert.deepEqual(idsOf(await served.kite.printed(1)), ["kept"]);
    assert.deepEqual((await client.request("events.recent")).payload.events.map(({ event }) => event.id), ["kept"]);
  });

  scenario("a reload of the rules keeps clients connected", async (box) => {
    const served = await startServe(box, { manifest: {} });
    const client = await served.join({ client_id: "a" });
    await served.publish(event("e1", { type: "noise" }));
    await client.through("e1");
    await served.reload(dropping("noise"));
    await served.publish(event("e2", { type: "noise" }), event("e3"));
    assert.deepEqual(await client.through("e3"), ["e1", "e3"]);
  });

  scenario("a reload that changes the key drops clients, and keeps their cursors", async (box) => {
    const env = { KITE_API_KEY: "old-key", NEW_KEY: "new-key", KITE_HOOK_TOKEN: "token" };
    const served = await startServe(box, { env, manifest: { sink: { type: "relay" } } });
    const client = await served.join({ client_id: "a", token: "old-key" });
    await served.post(series(2), { token: "token" });
    await client.through("e2");
    await client.ack("e1");
    await served.reload({ sink: { type: "relay", api_key_env: "NEW_KEY" } });
    await client.closed();
    await served.post(event("e3"), { token: "token" });
    assert.equal(await (await served.greet({ token: "old-key" })).closed(), 4001);
    assert.deepEqual(await (await served.join({ client_id: "a", token: "new-key" })).through("e3"), ["e2", "e3"]);
    assert.equal(await served.kite.stop(), 0);
  });
});
