import assert from "node:assert/strict";
import { event, githubEvent, idsOf, padding, rawEvent, series } from "./support/events.mjs";
import { connectHttp, RECENT, startHttp } from "./support/mcp.mjs";
import * as queue from "./support/queue.mjs";
import { startRelay } from "./support/relay.mjs";
import { scenario, topic } from "./support/scenario.mjs";
import { until } from "./support/until.mjs";

async function start(box, manifest, earlierRelay) {
  const relay = earlierRelay ?? (await startRelay(box));
  const { kite, url } = await startHttp(box, relay, manifest);
  return { relay, kite, agent: await connectHttp(box, url) };
}

topic("the MCP tools", () => {
  scenario("list_events filters and limits", async (box) => {
    const scoring = { rules: [{ match: { type: "com.github.push" }, importance: "critical" }] };
    const { relay, agent } = await start(box, { sink: { buffer_size: 200 }, scoring });
    relay.publish(githubEvent("push", "push"), githubEvent("star", "star"), ...series(120));
    await agent.sees("e120");
    assert.deepEqual(idsOf(await agent.list({ source: "github.com" })), ["star", "push"]);
    assert.deepEqual(idsOf(await agent.list({ type: "sta" })), ["star"]);
    assert.deepEqual(idsOf(await agent.list({ importance: "high" })), ["push"]);
    assert.deepEqual(idsOf(await agent.list({ limit: 2, type: null })), ["e120", "e119"]);
    assert.equal((await agent.list()).length, 20);
    assert.equal((await agent.list({ limit: 1000 })).length, 100);
  });

  scenario("a wrong call is an error that says what to change", async (box) => {
    const { relay, agent } = await start(box);
    relay.publish(event("twin"), event("twin", { source: "elsewhere" }), event("last"));
    await agent.sees("last");
    for (const [name, args, message] of [
      ["list_events", { typ: "x" }, /unknown argument "typ".*source, type/],
      ["list_events", { limit: 0 }, /limit must be a whole number/],
      ["list_events", { source: 1 }, /source must be a string/],
      ["list_events", { importance: "urgent" }, /low, normal, high or critical/],
      ["get_event", {}, /id or its seq/],
      ["get_event", { id: "nobody" }, /no visible event/],
      ["get_event", { seq: 9 }, /no visible event/],
      ["get_event", { id: "twin" }, /ambiguous.*1, 2/],
      ["get_event", { id: "twin", seq: 3 }, /does not have the id/],
      ["get_event", { seq: 1, path: "data.none" }, /nothing at "data.none"/],
      ["wait_for_events", { after: "7" }, /no cursor/],
      ["wait_for_events", { timeout_seconds: -1 }, /timeout_seconds/],
      ["ack_events", { seqs: [1] }, /"ack": true/],
    ]) {
      assert.match(await agent.refusal(name, args), message);
    }
    await assert.rejects(agent.client.callTool({ name: "other" }), { code: -32602 });
  });

  scenario("a large event is read by path and in slices", async (box) => {
    const { relay, agent } = await start(box, { enrichment: [{ match: {}, run: `echo '{"owner": "ann"}'` }] });
    const text = "é€".repeat(30_000);
    relay.publish(event("big", { data: { ...padding(3_000_000).data, text, list: [{ n: 1 }] } }));
    await agent.sees("big");
    assert.match(await agent.refusal("get_event", { seq: 1 }), /at most 1048576.*`path`.*data\.padding \(3000002/);
    await assert.rejects(agent.client.readResource({ uri: "kite://events/1" }), /`path`/);
    const get = (args) => agent.call("get_event", { seq: 1, ...args });
    assert.equal((await get({ path: "data.list[0].n" })).value, 1);
    assert.equal((await get({ path: "enrichment.owner" })).value, "ann");
    const slices = [];
    for (let offset = 0; offset !== null; ) {
      const slice = await get({ path: "data.text", offset });
      slices.push(slice.text);
      offset = slice.next_offset;
    }
    assert.equal(slices.length, 3);
    assert.equal(JSON.parse(slices.join("")), text);
  });

  scenario("data keeps its digits, and binary data its encoding", async (box) => {
    const { relay, agent } = await start(box);
    relay.publish(rawEvent("n", '{"n":\n12345678901234567890}'), event("b", { data_base64: "AAE=" }));
    await agent.sees("b");
    const { content } = await agent.client.callTool({ name: "get_event", arguments: { id: "n" } });
    assert.match(content[0].text, /"data":\{"n":12345678901234567890\}/);
    assert.equal((await agent.call("get_event", { id: "b" })).data_base64, "AAE=");
  });

  scenario("a cursor pages, times out, and counts what the buffer dropped", async (box) => {
    const { relay, agent } = await start(box, { sink: { buffer_size: 3 } });
    const empty = await agent.call("wait_for_events", { timeout_seconds: 0.01 });
    assert.deepEqual(empty.events, []);
    relay.publish(...series(5));
    await agent.sees("e5");
    const first = await agent.call("wait_for_events", { after: empty.cursor, limit: 2 });
    assert.deepEqual([idsOf(first.events), first.missed], [["e3", "e4"], 2]);
    const second = await agent.call("wait_for_events", { after: first.cursor });
    assert.deepEqual([idsOf(second.events), second.missed], [["e5"], undefined]);
    const { cursor } = second;
    assert.deepEqual(await agent.call("wait_for_events", { after: cursor, timeout_seconds: 0 }), {
      events: [],
      cursor,
    });
  });

  scenario("a cursor does not skip an event that comes after a newer one", async (box) => {
    const { relay, agent } = await start(box, { sink: { ack: true, order_by: ["subject"] } });
    relay.publish(event("a1", { subject: "a" }), event("a2", { subject: "a" }), event("b", { subject: "b" }));
    await agent.sees("b");
    const { events, cursor } = await agent.call("wait_for_events");
    assert.deepEqual(idsOf(events), ["a1", "b"]);
    await agent.call("ack_events", { seqs: [1] });
    assert.deepEqual(idsOf((await agent.call("wait_for_events", { after: cursor })).events), ["a2"]);
  });

  scenario("after a restart the newest events are visible, and a cursor goes on where it was", async (box) => {
    const manifest = { sink: { buffer_size: 4 } };
    const { relay, kite, agent } = await start(box, manifest);
    const events = series(6, () => padding(900_000));
    relay.publish(...events.slice(0, 3));
    await agent.sees("e3");
    const { cursor } = await agent.call("wait_for_events");
    relay.publish(...events.slice(3));
    await queue.reaches(box, "delivered", 6);
    await kite.kill();

    const { agent: later } = await start(box, manifest, relay);
    assert.deepEqual(idsOf(await later.list()), ["e6", "e5", "e4", "e3"]);
    const result = await later.call("wait_for_events", { after: cursor });
    assert.deepEqual([idsOf(result.events), result.restarted], [["e4", "e5", "e6"], undefined]);
    assert.deepEqual((await later.call("get_event", { id: "e3" })).data, events[2].data);
    const behind = await later.call("wait_for_events", { after: cursor.replace(/\d+$/, "1") });
    assert.deepEqual([idsOf(behind.events), behind.missed], [["e3", "e4", "e5", "e6"], 1]);
    const foreign = await later.call("wait_for_events", { after: "00000000-5" });
    assert.deepEqual([idsOf(foreign.events), foreign.restarted], [["e3", "e4", "e5", "e6"], true]);
  });

  scenario("with ack, what is unacknowledged comes again after a restart, whatever the cursor", async (box) => {
    const manifest = { sink: { ack: true } };
    const { relay, kite, agent } = await start(box, manifest);
    relay.publish(...series(2));
    await agent.sees("e2");
    const { cursor } = await agent.call("wait_for_events");
    await agent.call("ack_events", { seqs: [1] });
    await kite.kill();
    const { agent: later } = await start(box, manifest, relay);
    const result = await later.call("wait_for_events", { after: cursor });
    assert.deepEqual([idsOf(result.events), result.restarted], [["e2"], true]);
  });

  // The larger events are not kept in memory.
  for (const bytes of [10, 200_000]) {
    scenario(`match picks among events of ${bytes} bytes, for a list and for a wait`, async (box) => {
      const { relay, agent } = await start(box);
      const events = series(6, (n) => ({ data: { n, ...padding(bytes).data } }));
      relay.publish(...events.slice(0, 4));
      await agent.sees("e4");
      const match = (test) => ({ where: { "data.n": test } });
      assert.deepEqual(idsOf(await agent.list({ match: match({ lt: 4 }), limit: 2 })), ["e3", "e2"]);
      assert.deepEqual(await agent.list({ match: match(1), type: "other" }), []);
      const first = await agent.call("wait_for_events", { match: match({ gt: 1 }), limit: 2 });
      assert.deepEqual(idsOf(first.events), ["e2", "e3"]);
      const waiting = agent.call("wait_for_events", { match: match(6), after: first.cursor });
      relay.publish(...events.slice(4));
      const { events: found, cursor } = await waiting;
      assert.deepEqual(idsOf(found), ["e6"]);
      const none = await agent.call("wait_for_events", { match: match(7), timeout_seconds: 0 });
      assert.deepEqual(none, { events: [], cursor });
      for (const tool of ["list_events", "wait_for_events"]) {
        assert.match(await agent.refusal(tool, { match: { typo: "x" } }), /typo: unknown key/);
        assert.match(await agent.refusal(tool, { match: "x" }), /expected an object/);
      }
    });
  }

  scenario("an answered ack survives a crash, and a wrong one acknowledges nothing", async (box) => {
    const manifest = { sink: { ack: true } };
    const { relay, kite, agent } = await start(box, manifest);
    relay.publish(...series(3));
    await agent.sees("e3");
    assert.match(await agent.refusal("ack_events", { seqs: [1, "x"] }), /each of seqs/);
    await agent.call("ack_events", { seqs: [2] });
    await kite.kill();
    const { agent: later } = await start(box, manifest, relay);
    assert.deepEqual(idsOf(await later.list()), ["e3", "e1"]);
  });

  for (const [tool, args] of [
    ["list_events", { limit: 1 }],
    ["get_event", { id: "read" }],
    ["wait_for_events", { limit: 1 }],
  ]) {
    scenario(`a timeout counts only for the event that ${tool} has returned`, async (box) => {
      const { relay, agent } = await start(box, { sink: { ack: true, timeout: "20ms", retry: { max_attempts: 1 } } });
      const ids = tool === "wait_for_events" ? ["read", "unread"] : ["unread", "read"];
      relay.publish(...ids.map((id) => event(id)));
      const recent = async () => JSON.parse((await agent.client.readResource({ uri: RECENT })).contents[0].text);
      await until(async () => (await recent()).count === 2);
      await agent.call(tool, args);
      await queue.reaches(box, "failed", 1);
      assert.deepEqual(await queue.column(box, "status"), { read: "failed", unread: "ready" });
      const [read, unread] = ["read", "unread"].map((id) => ids.indexOf(id) + 1);
      assert.deepEqual(await agent.call("ack_events", { seqs: [1, 2] }), { acked: [unread], unknown: [read] });
    });
  }
});
