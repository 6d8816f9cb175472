import assert from "node:assert/strict";
import { event, githubEvent, idsOf, padding, rawEvent, series } from "./support/events.mjs";
import { countsOf, kiteCommand, runInput, runQueued, writeManifest } from "./support/kite.mjs";
import { STREAM, startFront, startNats } from "./support/nats.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { until } from "./support/until.mjs";

const outage = (box, pattern) => until(async () => pattern.test((await queue.stats(box)).sinks[0].unavailable));

async function subjectsOf(box, options, events) {
  const nats = await startNats(box);
  const run = await runInput(box, { sink: nats.sink(options) }, events);
  assert.deepEqual(countsOf(run), { received: events.length, delivered: events.length });
  return (await (await nats.client()).messages()).map(({ subject }) => subject);
}

topic("the nats sink", () => {
  scenario("it creates the stream, and publishes each event's own bytes as a structured CloudEvent", async (box) => {
    const nats = await startNats(box);
    const text = rawEvent("a\r\nNats-Rollup: all", String.raw`{ "n": 1.50, "s": "\u00e9\/" }`);
    await runInput(box, { sink: nats.sink({ subject: "events.{type}", duplicate_window: "10m" }) }, [text]);
    const client = await nats.client();
    const [message] = await client.messages();
    assert.equal(message.string(), text);
    assert.deepEqual(message.header.keys().sort(), ["Content-Type", "Nats-Msg-Id"]);
    assert.equal(message.header.get("Content-Type"), "application/cloudevents+json");
    const { subjects, retention, storage, max_age, duplicate_window } = (await client.streams.info(STREAM)).config;
    assert.deepEqual([subjects, retention, storage, max_age, duplicate_window], [["events.>"], "workqueue", "file", 0, 600e9]);
  });

  scenario("a second kite adds no duplicate, and events that only look alike are all kept", async (box) => {
    const nats = await startNats(box);
    const events = [event("bc", { source: "a" }), event("c", { source: "ab" }), event("c", { source: "a" })];
    await runInput(box, { sink: nats.sink() }, events);
    const second = await runQueued(box, { sink: nats.sink() }, events);
    assert.deepEqual(countsOf(second), { received: 3, delivered: 3 });
    assert.equal((await queue.show(box, 2)).deliveries[0].reason, "already message 2 of stream EVENTS");
    assert.deepEqual(await (await nats.client()).ids(), ["bc", "c", "c"]);
  });

  scenario("two sinks on one stream each add their message, and a mirror takes them", async (box) => {
    const nats = await startNats(box);
    const client = await nats.client();
    await client.createStream();
    await client.streams.add({ name: "COPY", mirror: { name: STREAM } });
    const sinks = ["review", "deploy"].map((name) => ({ name, ...nats.sink({ subject: `events.${name}` }) }));
    await runInput(box, { sinks }, [event("e1")]);
    assert.deepEqual((await client.messages()).map(({ subject }) => subject).sort(), ["events.deploy", "events.review"]);
    await until(async () => (await client.streams.info("COPY")).state.messages === 2);
  });

  scenario("events wait until a stream with interest retention has a consumer", async (box) => {
    const [nats, relay] = [await startNats(box), await startRelay(box)];
    const client = await nats.client();
    await client.createStream({ retention: "interest" });
    await startFront(box, relay, nats.sink());
    relay.publish(event("e1"));
    await outage(box, /interest retention, and no consumer/);
    await client.consumers.add(STREAM, { durable_name: "late", ack_policy: "explicit" });
    await queue.reaches(box, "delivered", 1);
    assert.deepEqual(await client.ids(), ["e1"]);
  });

  for (const [config, risk] of [
    [{ max_msgs: 9 }, "max_msgs with discard: old"],
    [{ max_msgs_per_subject: 9, discard: "new" }, "max_msgs_per_subject without discard_new_per_subject"],
    [{ max_age: 3600e9 }, "max_age"],
    [{ max_bytes: 9000 }, "max_bytes with discard: old"],
    [{ max_bytes: 9000, discard: "new" }, "max_bytes, at which older servers ignore discard: new"],
    [{ max_msgs: 9, discard: "new" }, undefined],
  ]) {
    scenario(`a stream with ${JSON.stringify(config)} gives ${risk ? "a" : "no"} warning`, async (box) => {
      const nats = await startNats(box);
      await (await nats.client()).createStream(config);
      const run = await runInput(box, { sink: nats.sink() }, [event("e1")]);
      assert.equal(run.stderr.match(/can drop events that no worker has had: it has (.*)/)?.[1], risk);
    });
  }

  scenario("an event that the stream would drop for its size is a dead letter, until the limit is raised", async (box) => {
    const [nats, relay] = [await startNats(box), await startRelay(box)];
    const client = await nats.client();
    await client.createStream({ max_bytes: 5000 });
    await startFront(box, relay, nats.sink());
    relay.publish(event("small"), event("large", padding(10_000)));
    await queue.reaches(box, "failed", 1);
    await queue.explains(box, "large", /stream's max_bytes is 5000$/);
    await client.streams.update(STREAM, { max_bytes: 50_000 });
    await kiteCommand(box, ["queue", "replay"]);
    await queue.reaches(box, "delivered", 2);
    assert.deepEqual(await client.ids(), ["small", "large"]);
  });

  scenario("a subject that the stream does not take is a dead letter, unless it takes none of the sink's", async (box) => {
    const [nats, relay] = [await startNats(box), await startRelay(box)];
    const client = await nats.client();
    await client.createStream({ subjects: ["events", "events.*.deeper", "other.>"] });
    await client.streams.add({ name: "OTHER", subjects: ["events.taken"] });
    // A listener that never answers would look like a silent server.
    const overheard = client.connection.subscribe("events.bad");
    await client.connection.flush();
    await startFront(box, relay, nats.sink({ subject: "events.{id}" }));
    relay.publish(event("bad"), event("taken"), event("good"));
    await outage(box, /stream EVENTS does not take the subject events\.\*$/);
    await client.streams.update(STREAM, { subjects: ["events.good"] });
    await queue.reaches(box, "delivered", 1);
    await queue.reaches(box, "failed", 2);
    await queue.explains(box, "bad", /does not take the subject events\.bad$/);
    await queue.explains(box, "taken", /does not take the subject events\.taken$/);
    assert.deepEqual(await client.ids(), ["good"]);
    assert.deepEqual([(await client.streams.info("OTHER")).state.messages, overheard.getReceived()], [0, 0]);
  });

  scenario("a server that goes silent is noticed, and the retries add no duplicate", async (box) => {
    const [nats, relay] = [await startNats(box), await startRelay(box)];
    const kite = await startFront(box, relay, nats.sink());
    await kite.logged(/publishing to stream/);
    nats.program.child.kill("SIGSTOP");
    const events = series(20);
    relay.publish(...events);
    await outage(box, /did not answer/);
    nats.program.child.kill("SIGCONT");
    await queue.reaches(box, "delivered", events.length);
    assert.deepEqual(await (await nats.client()).ids(), idsOf(events));
  });

  scenario("a stop does not hang on a server that has stopped reading", async (box) => {
    const [nats, relay] = [await startNats(box), await startRelay(box)];
    const kite = await startFront(box, relay, nats.sink());
    await kite.logged(/publishing to stream/);
    nats.program.child.kill("SIGSTOP");
    relay.publish(...series(16, () => padding(900_000)));
    await relay.allAcked();
    kite.child.kill("SIGTERM");
    assert.equal(await kite.ended({ deadlineMs: 10_000 }), 0);
    assert.equal((await queue.stats(box)).statuses.ready, 16);
  });

  scenario("with NATS down from the start, events wait in the queue and go on afterwards", async (box) => {
    const [nats, relay] = [await startNats(box), await startRelay(box)];
    await nats.down();
    await startFront(box, relay, nats.sink());
    const events = series(300);
    relay.publish(...events);
    await relay.allAcked();
    await outage(box, /cannot connect/);
    assert.equal((await queue.stats(box)).statuses.ready, events.length);
    await nats.up();
    await queue.reaches(box, "delivered", events.length);
    assert.deepEqual(await (await nats.client()).ids(), idsOf(events));
  });

  scenario("a full stream makes events wait, and a deleted one is made again", async (box) => {
    const [nats, relay] = [await startNats(box), await startRelay(box)];
    const client = await nats.client();
    await client.createStream({ max_msgs: 2, discard: "new" });
    await startFront(box, relay, nats.sink());
    relay.publish(...series(3));
    await outage(box, /maximum messages exceeded/);
    await client.streams.purge(STREAM);
    await queue.reaches(box, "delivered", 3);
    assert.deepEqual(await client.ids(), ["e3"]);

    await client.streams.delete(STREAM);
    relay.publish(event("later"));
    await queue.reaches(box, "delivered", 4);
    assert.deepEqual(await client.ids(), ["later"]);
  });

  scenario("an event above a limit is a dead letter with both sizes, and its neighbours go on", async (box) => {
    const nats = await startNats(box, { max_payload: 5000 });
    const client = await nats.client();
    await client.createStream({ max_msg_size: 2000 });
    const events = [event("e1"), event("server", padding(6000)), event("stream", padding(3000)), event("e2")];
    assert.deepEqual(countsOf(await runQueued(box, { sink: nats.sink() }, events)), { received: 4, delivered: 2, failed: 2 });
    await queue.explains(box, "server", /too large for NATS: 6\d{3} bytes .* server's max_payload is 5000$/);
    await queue.explains(box, "stream", /too large for NATS: 3\d{3} bytes .* stream's max_msg_size is 2000$/);
    assert.deepEqual(await client.ids(), ["e1", "e2"]);
  });

  scenario("the server's limit is met to the byte", async (box) => {
    const nats = await startNats(box, { max_payload: 1000 });
    const events = series(300, (n) => padding(600 + n));
    await runQueued(box, { sink: nats.sink() }, events);
    const { header, data } = (await (await nats.client()).messages()).at(-1);
    assert.equal(header.encode().length + data.length, 1000);
  });

  scenario("a field fills one token of the subject, whatever it holds", async (box) => {
    const values = ["octo/repo", "a.b *>\r\nPUB é%", 7, "", undefined, "x".repeat(5000)];
    const events = values.map((name, n) => event(`e${n}`, { data: { repo: { name } } }));
    const subjects = await subjectsOf(box, { subject: "events.{data.repo.name}.end" }, events);
    assert.match(subjects.pop(), /^events\.~[0-9a-f]{32}\.end$/);
    const tokens = ["octo/repo", "a%2Eb%20%2A%3E%0D%0APUB%20%C3%A9%25", "7", "_", "_"];
    assert.deepEqual(subjects, tokens.map((token) => `events.${token}.end`));
  });

  scenario("events with the same key share a partition, and keys spread over all of them", async (box) => {
    const events = Array.from({ length: 60 }, (_, n) => githubEvent(`e${n}`, "push", { ref: `branch-${n % 30}` }));
    const subjects = await subjectsOf(box, { subject: "events.{partition}", partition: { key: ["ref"], count: 3 } }, events);
    assert.deepEqual(subjects.slice(0, 30), subjects.slice(30));
    assert.deepEqual([...new Set(subjects)].sort(), ["events.0", "events.1", "events.2"]);
  });

  scenario("mistakes in the manifest are explained", async (box) => {
    for (const [options, message] of [
      [{ subject: "events.>" }, /no space or wildcard/],
      [{ subject: "events.{type" }, /between dots/],
      [{ subject: "{type}.x" }, /must begin with a word/],
      [{ subject: "events.{partition}" }, /"partition" go together/],
      [{ stream: "a.b" }, /letters, digits/],
      [{ url: ["nats://localhost", "http://localhost"] }, /starts with nats:\/\/ or tls:\/\//],
      [{ url: "nats://kite:hunter2@localhost" }, /a secret is never written here/],
      [{ user: "kite" }, /"password_env" go together/],
      [{ token_env: "T", creds_file: "c" }, /only one of/],
      [{ tls: { cert_file: "c" } }, /"key_file" go together/],
    ]) {
      writeManifest(box, { sink: { type: "nats", url: "nats://localhost", stream: "S", subject: "s", ...options } });
      const { status, stderr } = await kiteCommand(box, ["validate"]);
      assert.equal(status, 2, JSON.stringify(options));
      assert.match(stderr, message);
      assert.doesNotMatch(stderr, /hunter2/);
    }
  });
});
