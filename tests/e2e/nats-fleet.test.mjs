import assert from "node:assert/strict";
import fs from "node:fs";
import { idsOf, series, withoutRepeats } from "./support/events.mjs";
import { hang, startHandler } from "./support/handler.mjs";
import { STREAM, anotherMachine, startCluster, startFront, startNats, startWorker } from "./support/nats.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { until } from "./support/until.mjs";

const DEADLINE = { deadlineMs: 120_000 };

const handledBy = (machines) => machines.flatMap((machine) => machine.lines("handled.jsonl"));

topic("a fleet", () => {
  scenario("one kite publishes 10,000 events, and three workers handle each once", async (box) => {
    const [nats, relay] = [await startNats(box), await startRelay(box)];
    await (await startFront(box, relay, nats.sink())).logged(/publishing to stream/);
    const machines = [anotherMachine(box), anotherMachine(box), anotherMachine(box)];
    const workers = await Promise.all(machines.map((machine) => startWorker(machine, nats.source())));

    const events = series(10_000);
    relay.publish(...events);
    await until(() => handledBy(machines).length >= events.length, DEADLINE);
    const client = await nats.client();
    await client.allAcked();
    for (const worker of workers) assert.equal(await worker.stop(), 0);
    assert.deepEqual(idsOf(handledBy(machines)).sort(), idsOf(events).sort());
    for (const machine of machines) assert.ok(handledBy([machine]).length > 0, "each has a share");
    await until(async () => (await client.streams.info(STREAM)).state.messages === 0);
  });

  scenario("killing the stream's leader, and a worker whose disk never comes back, loses nothing", async (box) => {
    const [servers, relay] = [await startCluster(box), await startRelay(box)];
    const front = await startFront(box, relay, servers[0].sink({ url: servers.map(({ url }) => url), replicas: 3 }));
    await until(() => /publishing to stream/.test(front.stderr), DEADLINE);
    const { config, cluster } = await (await servers[0].client()).streams.info(STREAM);
    assert.equal(config.num_replicas, 3);
    const leader = servers.find(({ name }) => name === cluster.leader);

    // The workers begin on the leader, so that they have to find another server too.
    const url = withoutRepeats([leader, ...servers]).map((server) => server.url);
    const source = leader.source({ url, ack_wait: "2s" });
    const [doomedMachine, ...machines] = [anotherMachine(box), anotherMachine(box), anotherMachine(box)];
    const stuck = await startHandler(box, { answer: hang });
    const doomed = await startWorker(doomedMachine, source, { sink: stuck.sink({ concurrency: 20, timeout: "1h" }) });
    const events = series(2000);
    relay.publish(...events.slice(0, 500));
    await stuck.received(20);
    await Promise.all(machines.map((machine) => startWorker(machine, source)));

    relay.publish(...events.slice(500, 1500));
    await until(() => handledBy(machines).length > 500);
    await Promise.all([leader.down(), doomed.kill()]);
    fs.rmSync(doomedMachine.path("data"), { recursive: true });
    relay.publish(...events.slice(1500));

    const handled = () => withoutRepeats(idsOf(handledBy(machines)));
    await until(() => handled().length >= events.length, DEADLINE);
    assert.deepEqual(handled().sort(), idsOf(events).sort());
    await queue.reaches(box, "delivered", events.length);
  });
});
