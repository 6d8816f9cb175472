import assert from "node:assert/strict";
import Ajv from "ajv/dist/2020.js";
import { event, githubEvent, padding, series, withoutRepeats } from "./support/events.mjs";
import { kiteCommand } from "./support/kite.mjs";
import { INITIALIZE, MODERN_META, request, spawnStdio, UNKNOWN_IDS } from "./support/mcp.mjs";
import { ANY, CODES, idsIn, startServer, SUBSCRIPTION_ID } from "./support/mcp-events.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { reload } from "./support/reload.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { until } from "./support/until.mjs";

const PING = "com.example.ping";
const eventsOf = (pages) => pages.flatMap(({ events }) => events);
const idsOfSeries = (count) => series(count).map(({ id }) => id);

for (const transport of ["stdio", "HTTP"]) {
  topic(`MCP Events over ${transport}`, () => {
    scenario("the list has every type that has come, and its schemas fit", async (box) => {
      const server = await startServer(box, transport);
      const { capabilities } = await server.peer.call("server/discover");
      assert.deepEqual(capabilities.extensions, { "io.modelcontextprotocol/events": { listChanged: true } });
      const listen = (notifications) => server.peer.start("subscriptions/listen", { notifications });
      const [told, untold] = [listen({ eventsListChanged: true }), listen({})];
      assert.deepEqual((await told.got("acknowledged"))[0].notifications, { eventsListChanged: true });
      const stream = await server.peer.stream();

      await server.publish(event("a"), event("b", { data: [1], time: "2026-01-02T03:04:05Z" }));
      await told.got("notifications/events/list_changed");
      assert.deepEqual(untold.notices("list_changed"), []);
      const occurrences = await stream.got("event", 2);
      assert.deepEqual(stream.notices("terminated"), []);

      await server.restart();
      const { events } = await server.peer.call("events/list");
      assert.deepEqual(
        events.map(({ name, delivery }) => [name, delivery]),
        [ANY, PING].map((name) => [name, ["poll", "push"]]),
      );
      const ajv = new Ajv({ validateFormats: false, allowUnionTypes: true });
      for (const { data } of occurrences) assert.ok(ajv.validate(events[0].payloadSchema, data), ajv.errorsText());
      const where = JSON.parse(events[0].inputSchema.properties.where.description.match(/{.*}/)[0]);
      assert.ok(ajv.validate(events[0].inputSchema, { type: "x", where, include_data: false }));
      await server.peer.poll({ arguments: { where } });
    });

    scenario("a poll starts now, and then gives what matches, in pages", async (box) => {
      const server = await startServer(box, transport);
      const { peer } = server;
      await server.publish(event("early"));
      const [first, absent] = [await peer.poll({ cursor: null, maxAgeMs: 60_000 }), await peer.poll()];
      assert.deepEqual(first, absent);
      assert.deepEqual([first.events, first.truncated, first.hasMore, first.nextPollMs], [[], false, false, 1000]);
      const { cursor } = first;

      await server.publish(...series(5, (n) => ({ data: { n } })), githubEvent("push", "push"));
      const pages = await peer.drain({ cursor, maxEvents: 2, name: PING });
      assert.deepEqual(idsIn(eventsOf(pages)), idsOfSeries(5));
      assert.ok(pages.every(({ events, truncated }) => events.length <= 2 && !truncated));
      assert.deepEqual((await peer.poll({ cursor: pages.at(-1).cursor })).events, []);

      const [one] = (await peer.poll({ cursor, arguments: { where: { "data.n": 4 } } })).events;
      assert.deepEqual([one.name, one.data.data, one.timestamp], [ANY, { n: 4 }, one.data.received_at]);
      assert.equal(one.eventId, eventsOf(pages)[3].eventId);
      const [bare] = (await peer.poll({ cursor, arguments: { source: "github", include_data: false } })).events;
      assert.deepEqual([bare.data.id, bare.data.data, bare.data.data_omitted], ["push", undefined, true]);
    });

    scenario("a wrong request is refused with the specification's code", async (box) => {
      const { peer } = await startServer(box, transport);
      const wrong = [
        { arguments: { typo: "x" } },
        { arguments: { where: { id: { prefix: "x" } } } },
        { arguments: { include_data: 1 } },
        { arguments: { type: "x".repeat(9000) } },
        { arguments: [] },
        { cursor: "nonsense" },
        { cursor: 5 },
        { maxAgeMs: -1 },
      ];
      for (const method of ["events/poll", "events/stream"]) {
        for (const params of wrong) {
          assert.equal((await peer.refusal(method, { name: ANY, ...params })).code, CODES.invalid, Object.keys(params));
        }
        const { code, data } = await peer.refusal(method, { name: "com.example.unseen" });
        assert.deepEqual([code, data], [CODES.notFound, { kind: "event" }]);
      }
      assert.equal((await peer.refusal("events/poll", { name: ANY, maxEvents: 0 })).code, CODES.invalid);
      assert.equal((await peer.refusal("events/list", { cursor: "nonsense" })).code, CODES.invalid);
      assert.equal((await peer.refusal("events/other")).code, -32601);
    });

    scenario("a stream is confirmed, delivers, beats and can be cancelled", async (box) => {
      const server = await startServer(box, transport);
      const { peer } = server;
      const all = await peer.stream();
      const pushes = await peer.stream({ arguments: { source: "github" }, heartbeatMs: 1 });
      const [active] = await all.got("active");
      assert.deepEqual([active.truncated, active.heartbeatMs], [false, 30_000]);
      assert.equal((await pushes.got("active"))[0].heartbeatMs, 100);

      await server.publish(githubEvent("push", "push"), event("a"));
      const occurrences = await all.got("event", 2);
      assert.deepEqual(idsIn(occurrences), ["push", "a"]);
      assert.equal(all.notices()[0].method, "notifications/events/active");
      await until(() => pushes.notices("heartbeat").at(-1)?.params.cursor === occurrences[1].cursor);
      assert.deepEqual(idsIn(await pushes.got("event")), ["push"]);

      all.cancel();
      await peer.poll();
      await server.publish(githubEvent("later", "push"));
      await pushes.got("event", 2);
      assert.equal(all.notices("event").length, 2);

      assert.equal(await server.kite.stop(), 0);
      assert.equal((await pushes.answer()).result._meta[SUBSCRIPTION_ID], pushes.id);
      assert.ok(!peer.messages.some(({ id }) => id === all.id));
    });

    for (const mode of ["poll", "stream"]) {
      scenario(`a kill loses nothing after the cursor of a ${mode}`, async (box) => {
        const server = await startServer(box, transport, { sink: { buffer_size: 2 } });
        let { cursor } = await server.peer.poll();
        const seen = [];
        const read = async (count) => {
          const stream = mode === "stream" && (await server.peer.stream({ cursor }));
          if (stream) assert.equal((await stream.got("active"))[0].truncated, false);
          const page = await until(async () => {
            if (!stream) return server.peer.poll({ cursor, maxEvents: count }).then((one) => one.events.length && one);
            const events = (await stream.got("event", count)).slice(0, count);
            return { events, cursor: events.at(-1).cursor, truncated: false };
          });
          assert.equal(page.truncated, false);
          stream?.cancel?.();
          seen.push(...idsIn(page.events));
          cursor = page.cursor;
        };
        const events = series(300);
        for (let round = 0; round < 3; round++) {
          server.relay.publish(...events.slice(100 * round, 100 * round + 100));
          await read(10);
          await server.restart();
        }
        while (seen.length < events.length) await read(Math.min(100, events.length - seen.length));
        assert.deepEqual(seen, idsOfSeries(300));
      });
    }

    scenario("what was removed, is too old or is of another queue is a gap", async (box) => {
      const server = await startServer(box, transport);
      const { peer } = server;
      const { cursor } = await peer.poll();
      await server.publish(event("removed"));
      await server.forget();
      await server.publish(event("kept"));
      const gaps = [
        [{ cursor }, ["kept"]],
        [{ cursor: "00000000-2" }, ["kept"]],
        [{ cursor: cursor.replace(/\d+$/, "99") }, ["kept"]],
        [{ cursor: cursor.replace(/\d+$/, "1"), maxAgeMs: 0 }, []],
      ];
      for (const [params, ids] of gaps) {
        const page = await peer.poll(params);
        assert.deepEqual([page.truncated, idsIn(page.events)], [true, ids]);
        assert.equal((await peer.poll({ cursor: page.cursor })).truncated, false);
        const stream = await peer.stream(params);
        assert.equal((await stream.got("active"))[0].truncated, true);
        assert.deepEqual(idsIn(await stream.got("event", ids.length)), ids);
      }
    });

    scenario("streams have a limit of their own, and leave room for other requests", async (box) => {
      const { peer } = await startServer(box, transport);
      const streams = [];
      while (streams.length < 256) streams.push(...(await Promise.all(series(32).map(() => peer.stream()))));
      await peer.poll();
      const { code, data } = await peer.refusal("events/stream", { name: ANY });
      assert.deepEqual([code, data], [CODES.exhausted, { limit: "streams", max: 256 }]);
      streams[0].cancel();
      await until(async () => {
        const another = peer.start("events/stream", { name: ANY });
        await until(() => another.notices().length > 0 || peer.messages.some(({ id }) => id === another.id));
        return another.notices().length > 0;
      });
    });

    scenario("a client that stops reading is not dropped, and misses nothing", async (box) => {
      const server = await startServer(box, transport);
      const stream = await server.peer.stream();
      const source = server.peer.responses?.[stream.id] ?? server.kite.child.stdout;
      source.pause();
      await server.publish(...series(300, () => padding(60_000)));
      source.resume();
      assert.deepEqual(idsIn(await stream.got("event", 300)), idsOfSeries(300));
    });
  });
}

topic("MCP Events", () => {
  scenario("an eventId tells sources and replays apart, and large data is left out", async (box) => {
    const server = await startServer(box, "stdio");
    const stream = await server.peer.stream();
    await server.publish(event("same"), event("same", { source: "other", ...padding(70_000) }));
    assert.equal((await kiteCommand(box, ["queue", "replay", "--seq", "1"])).status, 0);
    const occurrences = await stream.got("event", 3);
    assert.equal(withoutRepeats(occurrences.map(({ eventId }) => eventId)).length, 3);
    assert.ok(occurrences.every(({ eventId }) => eventId.startsWith("same~")));
    assert.deepEqual([occurrences[1].data.data, occurrences[1].data.data_omitted], [undefined, true]);
  });

  scenario("the list comes in pages", async (box) => {
    const server = await startServer(box, "stdio");
    await server.publish(...series(150, (n) => ({ type: `t${n}` })), event("any", { type: ANY }));
    const first = await server.peer.call("events/list");
    const second = await server.peer.call("events/list", { cursor: first.nextCursor });
    const names = [...first.events, ...second.events].map(({ name }) => name);
    assert.deepEqual([names.length, new Set(names).size, second.nextCursor], [151, 151, undefined]);
  });

  scenario("Mcp-Name must be the event's name", async (box) => {
    const server = await startServer(box, "HTTP");
    const { peer } = server;
    await server.publish(event("a", { type: "größe" }));
    let id = 100;
    const send = async (method, name, header) => {
      peer.send(request(++id, method, { name, _meta: MODERN_META }), { "mcp-name": header });
      const { error } = await until(() => peer.messages.find((one) => one.id === id));
      return [peer.responses[id].statusCode, error?.code];
    };
    for (const method of ["poll", "stream", "subscribe", "unsubscribe"]) {
      for (const header of [undefined, "other"]) {
        assert.deepEqual(await send(`events/${method}`, ANY, header), [400, -32020]);
      }
    }
    const encoded = `=?base64?${Buffer.from("größe").toString("base64")}?=`;
    assert.deepEqual(await send("events/poll", "größe", encoded), [200, undefined]);
  });

  scenario("with ack, an event comes once, and reading it acknowledges nothing", async (box) => {
    const server = await startServer(box, "stdio", { sink: { ack: true } });
    const { cursor } = await server.peer.poll();
    const stream = await server.peer.stream();
    server.relay.publish(event("a"));
    await stream.got("event");
    await server.restart();
    server.relay.publish(event("b"));
    assert.deepEqual(idsIn(await (await server.peer.stream({ cursor })).got("event", 2)), ["a", "b"]);
    assert.ok(!(await queue.stats(box)).statuses.delivered);
  });

  for (const ack of [false, true]) {
    scenario(`reloads under load lose and repeat nothing, ${ack ? "with" : "without"} ack`, async (box) => {
      const server = await startServer(box, "HTTP", { sink: { ack, buffer_size: 1000 } });
      const { cursor } = await server.peer.poll();
      const events = series(400);
      for (let round = 0; round < 8; round++) {
        server.relay.publish(...events.slice(50 * round, 50 * round + 50));
        const sink = { ...server.manifest.sink, listen: server.listen, buffer_size: 1001 + round };
        assert.ok(await reload(box, server.kite, { sink }));
      }
      const read = async () => idsIn(eventsOf(await server.peer.drain({ cursor })));
      await until(async () => (await read()).length >= events.length);
      assert.deepEqual(await read(), idsOfSeries(400));
    });
  }

  scenario("a client of an older version is not offered the extension", async (box) => {
    const { send, answer } = spawnStdio(box, await startRelay(box));
    for (const protocolVersion of Object.keys(UNKNOWN_IDS)) {
      send(request(protocolVersion, "initialize", { ...INITIALIZE, protocolVersion }));
      assert.equal((await answer(protocolVersion)).result.capabilities.extensions, undefined);
      for (const method of ["list", "poll", "stream", "subscribe", "unsubscribe"]) {
        send(request(protocolVersion + method, `events/${method}`, { name: ANY }));
        assert.equal((await answer(protocolVersion + method)).error.code, -32601);
      }
    }
  });
});
