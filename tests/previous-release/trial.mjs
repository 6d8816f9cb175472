// This kite and the previous release on one queue. scripts/try-previous-release runs it.

import assert from "node:assert/strict";
import { connectConsumer } from "../e2e/support/consumer.mjs";
import { idsOf, series } from "../e2e/support/events.mjs";
import { KITE, kiteCommand, QUEUE, writeManifest } from "../e2e/support/kite.mjs";
import { INITIALIZE, mcpSink, RECENT, request, UNKNOWN_IDS } from "../e2e/support/mcp.mjs";
import { outputOf, Program, runToEnd } from "../e2e/support/program.mjs";
import * as queue from "../e2e/support/queue.mjs";
import { startRelay } from "../e2e/support/relay.mjs";
import { answerTo, eventFor, formatOf, narrowed, RELEASED_QUEUES, runFurnished } from "../e2e/support/released-queues.mjs";
import { scenario, topic } from "../e2e/support/scenario.mjs";
import { until } from "../e2e/support/until.mjs";

const PREVIOUS = process.env.KITE_PREVIOUS_BIN;
assert.ok(PREVIOUS, "KITE_PREVIOUS_BIN must name the previous release's binary");
const released = RELEASED_QUEUES.reduce((newest, one) => (one.format > newest.format ? one : newest));

/** Starts the previous release on its queue, and waits until it is at rest. */
async function runPrevious(box) {
  released.install(box);
  const running = await runFurnished(box, PREVIOUS);
  await until(async () => (await answerTo(box, "queue show ordered-1", PREVIOUS)).deliveries[0].attempts === 2);
  await queue.explains(box, "waiting-1", /unavailable/);
  return running;
}

/** Starts either kite as an MCP server on stdio. `ask` gives a whole response. */
function serveMcp(box, binary, relay, sink) {
  writeManifest(box, { sink: mcpSink(sink) });
  const kite = new Program(box, [binary, "run"], { env: relay.settings });
  let lastId = 0;
  const ask = (method, params) => {
    const id = ++lastId;
    kite.child.stdin.write(`${JSON.stringify(request(id, method, params))}\n`);
    return until(() => kite.lines.map((line) => JSON.parse(line)).find((message) => message.id === id));
  };
  const call = async (name, args) => (await ask("tools/call", { name, arguments: args })).result.structuredContent;
  return { kite, ask, call };
}

/** What a client of each older version is told, less kite's version, the cursors and `match`. */
async function transcriptOf({ ask }) {
  const answers = [];
  for (const protocolVersion of Object.keys(UNKNOWN_IDS)) {
    answers.push(await ask("initialize", { ...INITIALIZE, protocolVersion }));
    for (const kind of ["tools", "resources", "resources/templates", "prompts", "events"]) {
      answers.push(await ask(`${kind}/list`));
    }
    answers.push(await ask("resources/read", { uri: RECENT }), await ask("prompts/get", { name: "triage_events" }));
    for (const name of ["list_events", "wait_for_events"]) answers.push(await ask("tools/call", { name }));
    for (const seq of [3, 9]) answers.push(await ask("tools/call", { name: "get_event", arguments: { seq } }));
  }
  const without = (key, value) => {
    if (["version", "match"].includes(key)) return undefined;
    if (typeof value !== "string") return value;
    return value.replace(/\b[0-9a-f]{8}-\d+("|$)/, "CURSOR").replace(/(to the next call\.).*by seq\./, "$1");
  };
  return JSON.parse(JSON.stringify(answers.map(({ result, error }) => result ?? error), without));
}

topic("the previous release's MCP server", () => {
  for (const ack of [false, true]) {
    scenario(`${ack ? "with" : "without"} ack, this kite gives the same answers on its queue`, async (box) => {
      const [relay, sink] = [await startRelay(box), { ack, buffer_size: 3 }];
      relay.publish(...series(4));
      const previous = serveMcp(box, PREVIOUS, relay, sink);
      await relay.allAcked();
      if (!ack) await queue.reaches(box, "delivered", 4);
      await until(async () => (await previous.call("list_events")).count === 3);
      const before = await transcriptOf(previous);
      const { cursor, events } = await previous.call("wait_for_events");
      await previous.kite.stop();

      const current = serveMcp(box, KITE, relay, sink);
      assert.deepEqual(await transcriptOf(current), before);
      const resumed = await current.call("wait_for_events", { after: cursor });
      assert.deepEqual([resumed.events, resumed.restarted], [events, true]);
    });
  }
});

topic("the previous release", () => {
  for (const signal of ["SIGTERM", "SIGKILL"]) {
    // After a kill, the migration is only in the write-ahead log.
    scenario(`refuses a queue that was migrated before a ${signal}, and leaves it untouched`, async (box) => {
      released.install(box);
      const { kite } = await runFurnished(box);
      assert.match(kite.stderr, /migrating the queue/);
      await kite.stop(signal);
      const files = () => [box.bytes(QUEUE), box.exists(`${QUEUE}-wal`) ? box.bytes(`${QUEUE}-wal`) : Buffer.alloc(0)];
      const before = files();
      assert.equal(before[1].length > 0, signal === "SIGKILL");

      const env = (await startRelay(box)).settings;
      const onQueue = ["list", "stats", "replay", "flush 0s --force", "unpin first"].map((rest) => `queue ${rest}`);
      for (const command of ["run", "loop ls --manifest kite.json", ...onQueue]) {
        const { status, stderr } = await runToEnd(box, [PREVIOUS, ...command.split(" ")], { env });
        assert.equal(status, 1, command);
        assert.match(stderr, /test\.db has format version \d+, from a newer kite.*left untouched/, command);
        assert.ok(files().every((bytes, index) => bytes.equals(before[index])), `kite ${command} changed the queue`);
      }
      await runFurnished(box);
      assert.equal((await queue.stats(box)).total, released.answers["queue stats"].total);
    });
  }

  scenario("while it runs, this kite's reading commands answer as its own do", async (box) => {
    await runPrevious(box);
    for (const command of Object.keys(released.answers)) {
      const expected = await answerTo(box, command, PREVIOUS);
      assert.deepEqual(narrowed(await answerTo(box, command), expected), expected, command);
    }
    assert.equal((await queue.stats(box)).running.ready, true);
    assert.equal(await formatOf(box), released.format);
  });

  scenario("while it runs, this kite's replay and flush go through it", async (box) => {
    const { kite, relay } = await runPrevious(box);
    box.write("mended", "");
    assert.equal((await answerTo(box, "queue replay --sink strict")).replayed, 1);
    await until(() => box.lines("strict.out").length > 0);
    assert.deepEqual(idsOf(box.lines("strict.out")), ["dead"]);

    assert.deepEqual(await answerTo(box, "queue flush 0s --sink absent --force"), { flushed: 2, spared: 0 });
    relay.publish(eventFor("absent", "new"));
    assert.deepEqual(idsOf(await (await connectConsumer(box)).received(1)), ["new"]);

    assert.equal(await kite.stop(), 0);
    assert.equal(await formatOf(box), released.format);
    await outputOf(box, [PREVIOUS, "queue", "stats"]);
  });

  scenario("while it runs, a second kite does not migrate its queue", async (box) => {
    const { relay } = await runPrevious(box);
    const { status, stderr } = await kiteCommand(box, ["run"], { env: relay.settings });
    assert.equal(status, 1);
    assert.match(stderr, /another kite/);
    assert.equal(await formatOf(box), released.format);
  });
});
