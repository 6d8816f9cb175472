import assert from "node:assert/strict";
import { CloudEvent, HTTP } from "cloudevents";
import { connectConsumer, socketSink } from "./support/consumer.mjs";
import { idsOf } from "./support/events.mjs";
import { githubSamples } from "./support/github.mjs";
import { startHandler } from "./support/handler.mjs";
import { startKite } from "./support/kite.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";

const SELECTIVE = {
  filters: {
    drop: [
      { type: "com.github.ping" },
      { actor: "*\\[bot\\]" },
      { type: "com.github.*.deleted" },
      { ref: "refs/tags/**" },
    ],
    keep_only: [
      { source: "github", type: "com.github.{push,pull_request,issues,check_*}" },
      { where: { "data.repository.owner.type": "Organization" } },
    ],
  },
  scoring: { rules: [{ match: { type: "com.github.issues.{labeled,unlabeled}" }, importance: "low" }] },
};

/** What SELECTIVE says to a sink that takes `normal` and above, in plain JavaScript. */
function isSelected({ name, payload }) {
  const dropped =
    name === "ping" ||
    payload.sender?.login.endsWith("[bot]") ||
    payload.action === "deleted" ||
    payload.ref?.startsWith("refs/tags/");
  const kept =
    ["push", "pull_request", "issues"].includes(name) ||
    name.startsWith("check_") ||
    payload.repository?.owner.type === "Organization";
  const low = name === "issues" && ["labeled", "unlabeled"].includes(payload.action);
  return !dropped && kept && !low;
}

function assertLines(lines, expected) {
  assert.deepEqual(idsOf(lines), idsOf(expected));
  expected.forEach(({ line }, index) => assert.equal(lines[index], line));
}

// Each is given `start(sink)`, which starts kite, and `settled()`, and checks what its sink received.
const SINKS = {
  async stdout(box, { start, settled }, expected) {
    const kite = await start({ type: "stdout", json: true });
    await settled();
    assertLines(await kite.printed(expected.length), expected);
  },

  async exec(box, { start, settled }, expected) {
    await start({ type: "exec", command: "cat >> handled" });
    await settled();
    assertLines(box.lines("handled"), expected);
  },

  async socket(box, { start, settled }, expected) {
    await start(socketSink());
    const consumer = await connectConsumer(box);
    await settled();
    assertLines(await consumer.received(expected.length), expected);
    for (const message of consumer.messages) assert.ok(new CloudEvent(message).validate());
  },

  async proxy(box, { start, settled }, expected) {
    const handler = await startHandler(box);
    await start(handler.sink());
    await settled();
    assert.deepEqual(handler.ids, idsOf(expected));
    expected.forEach(({ id, name, body, payload, attributes }, index) => {
      const request = handler.requests[index];
      assert.equal(String(request.body), body);
      assert.equal(request.headers["x-github-event"], name);
      const parsed = HTTP.toEvent({ headers: request.headers, body: String(request.body) });
      assert.ok(parsed.validate());
      assert.deepEqual(
        [parsed.id, parsed.source, parsed.type, parsed.time, parsed.data],
        [id, attributes.source, attributes.type, attributes.time, payload],
      );
    });
  },
};

function streaming(box, manifest, sinkOptions, expected) {
  let relay;
  return {
    async start(sink) {
      relay = await startRelay(box);
      relay.publish(...githubSamples.map(({ text }) => text));
      return startKite(box, relay, { ...manifest, sink: { ...sink, ...sinkOptions } });
    },
    async settled() {
      await relay.allAcked();
      await queue.reaches(box, "delivered", expected.length);
      await queue.reaches(box, "filtered", githubSamples.length - expected.length);
    },
  };
}

topic("GitHub's real payloads, from a relay", () => {
  for (const [sink, check] of Object.entries(SINKS)) {
    scenario(`all 329 reach the ${sink} sink in order, with their bytes`, async (box) => {
      assert.equal(githubSamples.length, 329);
      await check(box, streaming(box, {}, {}, githubSamples), githubSamples);
    });

    scenario(`those that a manifest selects reach the ${sink} sink`, async (box) => {
      const expected = githubSamples.filter(isSelected);
      assert.ok(expected.length > 50 && expected.length < 200, "the manifest both keeps and drops many");
      await check(box, streaming(box, SELECTIVE, { importance: "normal" }, expected), expected);
    });
  }
});
