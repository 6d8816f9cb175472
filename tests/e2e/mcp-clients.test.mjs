import assert from "node:assert/strict";
import { event, githubEvent, idsOf, series } from "./support/events.mjs";
import { connectHttp, connectStdio, mcpSink, MODERN_VERSION, RECENT, startHttp } from "./support/mcp.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";

const UPDATED = "notifications/resources/updated";

/** Each gives a function that connects a new client. On stdio that also starts a new kite. */
const TRANSPORTS = {
  stdio: (box, relay, name, { sink, ...manifest }) => {
    return () => connectStdio(box, relay, { sink: mcpSink(sink), ...manifest }, name);
  },
  HTTP: async (box, relay, name, manifest) => {
    const { url } = await startHttp(box, relay, manifest);
    return () => connectHttp(box, url, name);
  },
};

const subscribe = (name, { client }) =>
  name === "sdk" ? client.subscribeResource({ uri: RECENT }) : client.listen({ resourceSubscriptions: [RECENT] });

topic("the official MCP clients", () => {
  for (const name of ["sdk", "client"]) {
    for (const [transport, prepare] of Object.entries(TRANSPORTS)) {
      scenario(`${name} over ${transport}: tools, resources and a subscription`, async (box) => {
        const relay = await startRelay(box);
        const connect = await prepare(box, relay, name, {
          enrichment: [{ match: {}, run: `echo '{"owner": "ann"}'` }],
          scoring: { rules: [{ match: {}, importance: "high" }] },
        });
        const agent = await connect();
        const { client } = agent;
        if (name === "client") assert.equal(client.getNegotiatedProtocolVersion(), MODERN_VERSION);
        assert.equal(client.getServerVersion().name, "kite");

        const { tools } = await client.listTools();
        assert.deepEqual(
          tools.map((tool) => tool.name),
          ["list_events", "get_event", "wait_for_events", "ack_events"],
        );
        for (const { description } of tools) assert.match(description, /untrusted/);

        await subscribe(name, agent);
        const waiting = agent.call("wait_for_events");
        const time = "2026-01-02T03:04:05Z";
        relay.publish(githubEvent("a", "push", { ref: "main" }, { time, kitesummary: "ann pushed" }));
        const { events } = await waiting;
        const { received_at } = events[0];
        assert.ok(Date.parse(received_at));
        const common = { seq: 1, id: "a", source: "https://github.com/octo/repo", time, received_at };
        Object.assign(common, { summary: "ann pushed", importance: "high" });
        assert.deepEqual(events, [{ ...common, type: "com.github.push" }]);
        assert.deepEqual(await agent.call("list_events"), { count: 1, events });
        const whole = { ...common, event_type: "com.github.push", data: { ref: "main" }, enrichment: { owner: "ann" } };
        assert.deepEqual(await agent.call("get_event", { id: "a" }), whole);
        assert.equal((await agent.notified(UPDATED))[0].uri, RECENT);

        const read = async (uri) => JSON.parse((await client.readResource({ uri })).contents[0].text);
        assert.equal((await client.listResources()).resources[0].uri, RECENT);
        const [{ uriTemplate }] = (await client.listResourceTemplates()).resourceTemplates;
        assert.deepEqual(await read(RECENT), { count: 1, events });
        assert.deepEqual(await read(uriTemplate.replace("{seq}", "1")), whole);
        await assert.rejects(read("kite://events/2"), { code: name === "sdk" ? -32002 : -32602 });
        const ref = { type: "ref/resource", uri: uriTemplate };
        const { completion } = await client.complete({ ref, argument: { name: "seq", value: "" } });
        assert.deepEqual(completion.values, ["1"]);

        const [prompt] = (await client.listPrompts()).prompts;
        assert.match((await client.getPrompt({ name: prompt.name })).messages[0].content.text, /list_events/);
        await queue.reaches(box, "delivered", 1);
      });

      scenario(`${name} over ${transport}: ignored events are there on reconnecting, until acked`, async (box) => {
        const relay = await startRelay(box);
        const connect = await prepare(box, relay, name, { sink: { ack: true, buffer_size: 3 } });
        const first = await connect();
        await subscribe(name, first);
        relay.publish(...series(5));
        await relay.allAcked();
        await first.notified(UPDATED);
        await first.client.close();

        const second = await connect();
        assert.deepEqual(idsOf(await second.list()), ["e3", "e2", "e1"]);
        assert.equal((await queue.stats(box)).statuses.ready, 5);
        assert.deepEqual(await second.call("ack_events", { seqs: [1, 3, 5] }), { acked: [1, 3], unknown: [5] });
        assert.deepEqual(idsOf(await second.list()), ["e5", "e4", "e2"]);
        await second.call("ack_events", { seqs: [2, 4, 5] });
        assert.deepEqual(await second.list(), []);
        assert.equal((await queue.stats(box)).statuses.delivered, 5);
      });
    }

    scenario(`${name}: a channel is legacy, and pushes hints that settle nothing`, async (box) => {
      const relay = await startRelay(box);
      const manifest = { sink: mcpSink({ channel: true, ack: true }) };
      const agent = await connectStdio(box, relay, manifest, name);
      assert.deepEqual(agent.client.getServerCapabilities().experimental, { "claude/channel": {} });
      relay.publish(event("a", { kitesummary: `two\nlines ${"x".repeat(5000)}` }));
      const [{ content, meta }] = await agent.notified("notifications/claude/channel");
      assert.match(content, /^Event 1 \(com\.example\.ping\).*two\\nlines x{1,200}\.\.\.$/);
      assert.deepEqual(meta, { seq: "1", event_id: "a", event_type: "com.example.ping", importance: "normal" });

      relay.publish(...series(9));
      await agent.sees("e9");
      await agent.client.close();
      const later = await connectStdio(box, relay, manifest, name);
      assert.deepEqual((await later.notified("notifications/claude/channel"))[0].meta, { count: "10" });
    });
  }

  scenario("a log level turns events of that importance into log messages", async (box) => {
    const relay = await startRelay(box);
    const scoring = { rules: [{ match: { type: "com.github.push" }, importance: "high" }] };
    const agent = await connectHttp(box, (await startHttp(box, relay, { scoring })).url);
    await agent.client.setLoggingLevel("warning");
    relay.publish(event("quiet"), githubEvent("loud", "push"));
    const messages = await agent.notified("notifications/message");
    assert.deepEqual(
      messages.map(({ level, data }) => [level, data.id]),
      [["warning", "loud"]],
    );
  });
});
